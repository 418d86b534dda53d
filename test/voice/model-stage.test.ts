// A model that is slow, full or failing.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { LineDetector } from '../../src/voice/line-detector.js';
import type { VoiceModel } from '../../src/voice/model-stage.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';

const FRAME = SAMPLE_RATE / 100;
/** It starts in mid-speech, so no floor is known. */
const speech = clip('no-pause').samples.subarray(SAMPLE_RATE);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function line({ live = true, full = false } = {}) {
  const counts = { judged: 0, late: 0, busy: 0, closed: 0 };
  const asked: ((voiced: 0 | 1 | null) => void)[] = [];
  const verdicts: string[] = [];
  const model: VoiceModel = {
    count: (outcome) => void counts[outcome]++,
    listen: () =>
      full
        ? null
        : {
            hear: (samples, _, answer) =>
              void asked.push((voiced) =>
                answer(voiced === null ? null : new Uint8Array(samples.length / FRAME).fill(voiced)),
              ),
            close: () => void counts.closed++,
          },
  };
  const detector = new LineDetector({ sampleRate: SAMPLE_RATE, live, model, later: (call) => call() });
  let sent = 0;
  const send = (frames: number) =>
    detector.push(speech.subarray(sent * FRAME, (sent + frames) * FRAME), (verdict) => verdicts.push(verdict));
  return {
    counts,
    asked,
    verdicts,
    detector,
    owed: () => sent - verdicts.length,
    send(frames: number) {
      send(frames);
      sent += frames;
    },
  };
}

test('a call goes on by energy when the model is late, and asks no more until it has answered', () => {
  const call = line();
  call.send(60);
  expect(call.owed()).toBeGreaterThan(0);
  vi.advanceTimersByTime(160);
  call.send(20);
  expect([call.owed(), call.asked.length]).toEqual([0, 1]);
  expect(call.counts.late).toBeGreaterThan(20);
  expect(call.verdicts).toContain('speech');

  call.asked[0](0);
  expect(call.verdicts).toHaveLength(80);
  call.send(2);
  call.asked[1](1);
  expect([call.owed(), call.counts.judged]).toEqual([0, 2]);
});

test.each([
  ['a file', false, [60]],
  ['a burst', true, [60, 200]],
])('%s waits for a slow model, but not for ever', (_, live, blocks) => {
  const call = line({ live });
  for (const frames of blocks) call.send(frames);
  vi.advanceTimersByTime(4000);
  expect(call.counts.late).toBe(0);
  vi.advanceTimersByTime(1200);
  expect(call.owed()).toBe(0);
});

test('a line that settles lets go of a model that is late', () => {
  const call = line();
  call.send(60);
  vi.advanceTimersByTime(160);
  call.detector.push(new Int16Array(3 * SAMPLE_RATE), () => {});
  expect([call.asked.length, call.counts.closed]).toEqual([1, 1]);
});

test('a model with no room leaves the line to energy at once', () => {
  const call = line({ full: true });
  call.send(100);
  expect(call.owed()).toBe(0);
  expect(call.counts.busy).toBeGreaterThan(0);
  expect(call.verdicts).toContain('speech');
});

test('a model that fails loses no verdict', () => {
  const call = line();
  call.send(60);
  for (const answer of call.asked) answer(null);
  expect([call.verdicts.length, call.counts.closed]).toEqual([60, call.asked.length]);
});

test('a line that closes lets go of the model and its timer', () => {
  const call = line();
  call.send(60);
  call.detector.close();
  expect([call.counts.closed, vi.getTimerCount()]).toEqual([1, 0]);
});
