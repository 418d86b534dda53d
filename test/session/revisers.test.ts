import { expect, test } from 'vitest';
import { HoldBack } from '../../src/session/delivery/hold-back.js';
import type { Outgoing } from '../../src/session/delivery/reviser.js';
import { Harness, word } from './harness.js';

/** Writes each segment in capitals, after waiting `delayMs` as if for a backend. */
function capitals(delayMs: number) {
  const queue: Outgoing[] = [];
  return {
    held: [],
    busy: false,
    dueAt: Infinity,
    revise(items: readonly Outgoing[], now: number) {
      queue.push(...items);
      if (!this.busy && queue.some(({ type }) => type === 'segment')) this.dueAt = now + delayMs;
      this.busy = this.dueAt < Infinity && now < this.dueAt;
      if (this.busy) return [];
      this.dueAt = Infinity;
      return queue.splice(0).map((item) => {
        if (item.type !== 'segment') return item;
        return { ...item, words: item.words.map((each) => ({ ...each, text: each.text.toUpperCase() })) };
      });
    },
  };
}

/** It has said "five", and a reviser that comes second holds that back only if it is in capitals. */
function callAfterFive(delayMs: number) {
  const revisers = (context) => [capitals(delayMs), new HoldBack(context, (words) => words.at(-1).text === 'FIVE')];
  const call = new Harness({}, {}, { revisers });
  call.speak(1000);
  call.pause(500);
  call.decode(word('five', 500));
  call.wait(delayMs);
  return call;
}

test('a cut passes through the revisers in order, and what is held back goes out if no more comes', () => {
  const call = callAfterFive(100);
  call.wait(2900);
  expect(call.texts).toEqual([]);
  call.wait(200);
  expect(call.texts).toEqual(['FIVE']);
});

test('words that are held back wait for the next ones while an earlier reviser has those', () => {
  const call = callAfterFive(4000);
  call.speak(1000);
  call.pause(500);
  call.decode(word('five', 500), word('six', 2200));
  call.wait(3500);
  call.pause(100);
  expect(call.texts).toEqual([]);
  call.wait(500);
  expect(call.texts).toEqual(['FIVE SIX']);
});
