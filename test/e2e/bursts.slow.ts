import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { POISONED_HEAP } from '../support/heap.js';
import { silence } from '../support/speech.js';

/** Set it to 10000 for the full run. */
const CONNECTIONS = Number(process.env.BELAY_TEST_CONNECTIONS ?? 1000);
/** Whether a process drops connections can depend on where its heap lies, so one gateway proves little. */
const GATEWAYS = CONNECTIONS > 1000 ? 16 : 4;
const BURSTS = [8, 8, 24, 64, 200];

let engine: Engine;
beforeAll(async () => {
  engine = await startEngine({ limit: 512 });
});
afterAll(() => engine?.kill());

/** Opens streams all at once, and gives how each ended when it was asked to. */
async function burst(gateway: Gateway, size: number) {
  const streams = await Promise.all(Array.from({ length: size }, () => gateway.connect()));
  for (const live of streams.filter(({ open }) => open)) live.send(silence(0.02)).socket.send('{"type":"CloseStream"}');
  return Promise.all(streams.map(async ({ closed }) => (await closed).code));
}

test('no connection in a burst is dropped, at a new gateway or a busy one', { timeout: 900_000 }, async () => {
  const codes: number[] = [];
  for (let started = 1; started <= GATEWAYS; started++) {
    const limits = { default: { streams: 1000, streamsPerMinute: 1_000_000 } };
    const heap = started % 2 === 0 ? POISONED_HEAP : {};
    const gateway = await startGateway({ pools: { p: { backends: [engine.url] } }, limits }, heap);
    try {
      codes.push(...(await burst(gateway, 8)));
      const calls = await Promise.all(Array.from({ length: 16 }, () => gateway.connect()));
      const talking = setInterval(() => calls.map((live) => live.open && live.send(silence(0.02))), 20);
      for (let turn = started; codes.length < (CONNECTIONS * started) / GATEWAYS; turn++) {
        codes.push(...(await burst(gateway, BURSTS[turn % BURSTS.length])));
      }
      clearInterval(talking);
      expect(calls.filter(({ open }) => !open)).toHaveLength(0);
      expect(gateway.process.stderr).toBe('');
    } finally {
      await gateway.kill();
    }
  }
  expect(codes.length).toBeGreaterThanOrEqual(CONNECTIONS);
  expect(codes.filter((code) => code !== 1000)).toEqual([]);
});
