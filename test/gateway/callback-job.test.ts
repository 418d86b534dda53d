// What a job does over minutes and hours, with its pauses skipped.
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { CallbackJob } from '../../src/gateway/callbacks/job.js';
import { Outbound } from '../../src/outbound/outbound.js';
import { BelayError } from '../../src/protocol/errors.js';
import { readSecrets } from '../../src/tenancy/secrets.js';
import { SECRET } from '../support/gateway.js';
import { TenantSite } from '../support/tenant-site.js';

const sleep = vi.hoisted(() => vi.fn(async (_ms: number) => {}));
vi.mock('node:timers/promises', async (original) => ({ ...(await original<object>()), setTimeout: sleep }));

const site = new TenantSite();
beforeAll(() => site.start());
afterAll(() => site.stop());

/** A link's job. Its file fails as soon as it is opened, so that no engine is needed. */
function prepare(id: string, allow: string[], ageMs = 0) {
  sleep.mockReset();
  site.answer = () => 200;
  const services = {
    config: { redis: {} },
    secrets: readSecrets({ BELAY_SECRET: SECRET }),
    outbound: new Outbound(() => allow),
    log: { child: vi.fn(), info: vi.fn(), warn: vi.fn() },
    metrics: { callbacks: { add: vi.fn() }, refusals: { add: vi.fn() } },
    tenancy: {
      rules: { refusalOf: vi.fn() },
      requests: { add: vi.fn() },
      callbacks: { finish: vi.fn(), handBack: vi.fn() },
    },
  };
  const files = { open: vi.fn().mockRejectedValue(new BelayError('UNSUPPORTED_MEDIA', 'it is not audio')) };
  const order = {
    id,
    link: site.link(Buffer.alloc(0)),
    principal: { tenant: 'acme', tokenIds: [] },
    query: `callback=${encodeURIComponent(site.hook)}`,
    acceptedAtMs: Date.now() - ageMs,
  };
  const job = new CallbackJob(services, files, { order, losses: 0, begun: false, taken: new AbortController().signal });
  return { ...services, files, run: () => job.run(() => {}) };
}

test('a reply is given up after 20 tries in about an hour, which is logged, counted and recorded', async () => {
  const { run, log, metrics, tenancy } = prepare('unheard', [site.origin]);
  site.answer = () => 500;
  await run();
  expect(site.triesOf('unheard')).toHaveLength(20);
  const pausesMs = sleep.mock.calls.map(([ms]) => ms);
  expect(pausesMs[0]).toBeLessThan(2000);
  expect(pausesMs.reduce((sum, ms) => sum + ms) / 60_000).toSatisfy((minutes: number) => minutes > 45 && minutes < 75);
  expect(metrics.callbacks.add.mock.calls.map(([, { outcome }]) => outcome)).toEqual([
    ...Array(20).fill('failed'),
    'abandoned',
  ]);
  expect(log.warn.mock.calls).toEqual([
    [{ request: 'unheard', tenant: 'acme', failures: 20 }, 'a callback was given up'],
  ]);
  expect(tenancy.requests.add.mock.lastCall).toMatchObject([{ id: 'unheard', callback: 'abandoned' }]);
  expect(tenancy.callbacks.finish).toHaveBeenCalledOnce();
});

test('a new job waits for the reload that another gateway has already had', async () => {
  const allow: string[] = [];
  const { run, files } = prepare('early', allow);
  sleep.mockImplementation(async () => {
    if (sleep.mock.calls.length === 3) allow.push(site.origin);
  });
  await run();
  expect(files.open.mock.invocationCallOrder[0]).toBeGreaterThan(sleep.mock.invocationCallOrder[2]);
  expect(site.triesOf('early')).toMatchObject([{ body: { err_code: 'UNSUPPORTED_MEDIA' } }]);
});

test('an older job whose callback is no longer allowed is not transcribed, and its record says why', async () => {
  const { run, files, tenancy } = prepare('late', [], 600_000);
  await run();
  expect(files.open).not.toHaveBeenCalled();
  expect(site.triesOf('late')).toEqual([]);
  expect(tenancy.requests.add.mock.lastCall).toMatchObject([
    { error: expect.stringMatching(/callback.*outbound\.allow/) },
  ]);
});
