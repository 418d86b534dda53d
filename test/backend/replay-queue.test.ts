import { afterEach, expect, test, vi } from 'vitest';
import { Backend, type BackendContext } from '../../src/backend/servers/backend.js';

afterEach(() => vi.useRealTimers());

test('a few replay at a time, the urgent first, and none holds up the rest for long', async () => {
  vi.useFakeTimers();
  const backend = new Backend('ws://127.0.0.1:1', {} as BackendContext);
  const started = new Map<number, () => void>();
  const urgent = new Set<number>();
  for (let id = 0; id < 8; id++)
    void backend.replay({ reason: 'failover', urgent: () => urgent.has(id) }).then((end) => started.set(id, end));
  await vi.advanceTimersByTimeAsync(0);
  expect([...started.keys()]).toEqual([0, 1, 2, 3]);

  urgent.add(6);
  started.get(0)?.();
  started.get(0)?.();
  await vi.advanceTimersByTimeAsync(0);
  expect([...started.keys()]).toEqual([0, 1, 2, 3, 6]);

  await vi.advanceTimersByTimeAsync(400);
  expect(started.size).toBe(8);
});
