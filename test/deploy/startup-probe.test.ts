import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { admin } from '../support/fleet.js';
import { type ConfigInput, type Gateway, startGateway } from '../support/gateway.js';
import { freePort, Process, ROOT, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { clip } from '../support/speech.js';

let engine: Engine;
let redis: RedisServer;
let config: ConfigInput;
let serving: Gateway;

beforeAll(async () => {
  [engine, redis] = await Promise.all([startEngine(), startRedis()]);
  const pools = { up: { backends: [engine.url] }, down: { backends: [`ws://127.0.0.1:${await freePort()}`] } };
  config = { redis: { url: redis.url }, pools, limits: { plans: { gold: {} } } };
  serving = await startGateway(config);
  await admin(serving, 'PATCH tenants/acme', { plan: 'gold' });
});
afterAll(() => Promise.all([serving?.kill(), engine?.kill(), redis?.stop()]));

/** Starts a gateway with these changes, and gives a function that probes it beside a peer. */
async function rollOut(changes: Partial<ConfigInput>) {
  const gateway = await startGateway({ ...config, ...changes });
  onTestFinished(() => gateway.kill());
  await until('the rules', async () => (await fetch(`${gateway.adminUrl}/readyz`)).ok);
  return async (peer = serving.adminUrl) => {
    const probe = new Process(process.execPath, [`${ROOT}docker/startup-probe.mjs`, gateway.adminUrl, peer]);
    return [await probe.exited, probe.stderr.trim()];
  };
}

test('a new gateway starts although a pool is down, if it is down for the others too', async () => {
  const probe = await rollOut({});
  await expect.poll(probe, { timeout: 30_000 }).toEqual([0, '']);
});

test("a new gateway whose canary's text is wrong is held back, unless no other serves", async () => {
  const canary = { clip: clip('one-word').path, text: 'something else' };
  const probe = await rollOut({ pools: { ...config.pools, up: { backends: [engine.url], canary } } });
  expect(await probe()).toEqual([1, 'other gateways serve what this one cannot: pool up has no working backend']);
  expect(await probe(`http://127.0.0.1:${await freePort()}`)).toEqual([0, '']);
});

test('a new gateway that lacks a plan which a tenant holds is held back', async () => {
  const probe = await rollOut({ limits: { plans: { platinum: {} } } });
  expect(await probe()).toEqual([1, expect.stringContaining('tenant acme is on a plan that does not exist')]);
});
