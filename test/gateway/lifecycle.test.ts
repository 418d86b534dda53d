import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { configSchema } from '../../src/config/schema.js';
import { Lifecycle } from '../../src/gateway/streams/lifecycle.js';
import { BelayError, type ErrorCode } from '../../src/protocol/errors.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function lifecycleOf({ channels = 1, resumable = false, started = true } = {}) {
  const calls: string[] = [];
  const lifecycle = new Lifecycle(channels, configSchema.shape.session.parse({}), {
    resumable: () => resumable,
    takeHeldAudio: () => {},
    closeChannels: () => calls.push('close'),
    abortChannels: () => calls.push('abort'),
    giveCheckpoint: () => calls.push('checkpoint'),
    ended: (_, outcome) => calls.push(outcome),
  });
  if (started) lifecycle.started();
  return { calls, lifecycle, fail: (code: ErrorCode) => lifecycle.fail(new BelayError(code, '')) };
}

test.for([
  ['DRAINING', false, ['close', 'abort']],
  ['DRAINING', true, ['checkpoint']],
  ['SESSION_TOO_LONG', true, ['close', 'abort']],
  ['REVOKED', true, ['abort']],
  ['SUPERSEDED', true, []],
] as const)('G6: %s ends a session whose channels never answer (resumable: %s)', ([code, resumable, steps]) => {
  const { calls, fail } = lifecycleOf({ resumable });
  fail(code);
  vi.runAllTimers();
  expect(calls).toEqual([...steps, code]);
});

test('a drain lets a closing stream finish, and hands it over if that takes too long', () => {
  const [quick, slow] = [lifecycleOf({ resumable: true }), lifecycleOf({ resumable: true })];
  for (const { lifecycle, fail } of [quick, slow]) {
    lifecycle.close();
    fail('DRAINING');
  }
  quick.lifecycle.channelEnded('closed');
  vi.runAllTimers();
  expect(quick.calls.at(-1)).toBe('closed');
  expect(slow.calls.slice(-2)).toEqual(['checkpoint', 'DRAINING']);
});

test('a channel that ends unasked closes the others, and its cause stands', () => {
  const { calls, lifecycle } = lifecycleOf({ channels: 2 });
  lifecycle.channelEnded('outage');
  expect(calls).toEqual(['close']);
  lifecycle.channelEnded('closed');
  expect(calls).toEqual(['close', 'NO_BACKEND']);
});

test('a failure before the start waits for it', () => {
  const { calls, lifecycle, fail } = lifecycleOf({ started: false });
  fail('REVOKED');
  expect(calls).toEqual([]);
  lifecycle.started();
  expect(calls).toEqual(['abort']);
});
