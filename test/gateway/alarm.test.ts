import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Alarm } from '../../src/gateway/streams/alarm.js';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

test.for([
  ['later', [100, 500], 500],
  ['earlier', [500, 100], 100],
  ['past what one timer can wait', [2 ** 32], 2 ** 32],
] as const)('an alarm that is moved %s rings once, then', ([, times, dueAt]) => {
  const ring = vi.fn();
  const alarm = new Alarm(ring);
  for (const time of times) alarm.set(performance.now() + time);
  vi.advanceTimersByTime(dueAt - 1);
  expect(ring).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1000);
  expect(ring).toHaveBeenCalledOnce();
});

test('a cancelled alarm does not ring', () => {
  const ring = vi.fn();
  const alarm = new Alarm(ring);
  alarm.set(performance.now() + 100);
  alarm.cancel();
  vi.runAllTimers();
  expect(ring).not.toHaveBeenCalled();
});
