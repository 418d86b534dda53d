import { pino } from 'pino';
import { afterEach, expect, test, vi } from 'vitest';
import { configSchema } from '../../src/config/schema.js';
import { Gateway } from '../../src/gateway/gateway.js';
import { readSecrets } from '../../src/tenancy/secrets.js';
import { SECRET } from '../support/gateway.js';
import { freePort } from '../support/processes.js';

const HOUR_MS = 3_600_000;
afterEach(() => vi.useRealTimers());

/** Starts a drain with one call open, on a clock that the test can move on. */
async function drainWithCall(session: object) {
  const config = configSchema.parse({ pools: { p: { backends: [`ws://127.0.0.1:${await freePort()}`] } }, session });
  const secrets = readSecrets({ BELAY_SECRET: SECRET });
  const gateway = await Gateway.start({ config, secrets, log: pino({ enabled: false }), dev: false, voiceModel: null });
  const call = { pool: 'p', fail: vi.fn(() => hangUp()) };
  const hangUp = () => gateway.streams.delete(call);
  gateway.streams.add(call);
  vi.useFakeTimers({ toFake: ['performance'] });
  return { call, hangUp, drained: gateway.drain(new AbortController().signal) };
}

test.each([
  ['serves a call of four hours to its end by default', {}, 0],
  ['cuts a call at drainTimeoutMs', { drainTimeoutMs: HOUR_MS }, 1],
])('a drain %s', async (_, session, cuts) => {
  const { call, hangUp, drained } = await drainWithCall(session);
  vi.advanceTimersByTime(4 * HOUR_MS);
  // Timers fire in order, so the drain has looked at the clock again by the end of this one.
  await new Promise((resolve) => setTimeout(resolve, 200));
  hangUp();
  await drained;
  expect(call.fail).toHaveBeenCalledTimes(cuts);
});
