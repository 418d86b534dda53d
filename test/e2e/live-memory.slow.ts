// A gateway's peak memory under messages that are as large, and as unfinished, as its clients can make them.
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { Live } from '../support/live.js';
import { Realtime } from '../support/realtime.js';
import { clip, silence } from '../support/speech.js';

const MIB = 1024 * 1024;
const BUDGET_MIB = 64;
/** As docs/operating.md promises. */
const BOUND_MIB = BUDGET_MIB + 400;
const SOCKETS = 100;
const PAYLOAD = Buffer.alloc(15 * MIB, ' ');
const oneTurn = clip('one-turn');

/** A text frame's header, with a mask of zeros. */
function header(length: number, { last = true, first = true } = {}) {
  const bytes = Buffer.alloc(14);
  bytes.set([(last ? 0x80 : 0) | (first ? 1 : 0), 0x80 | 127]);
  bytes.writeBigUInt64BE(BigInt(length), 2);
  return bytes;
}

const write = (tcp: Socket, ...parts: Buffer[]) =>
  Promise.all(parts.map((part) => new Promise((resolve) => tcp.write(part, resolve))));

const ABUSES: Record<string, (tcp: Socket) => Promise<unknown>> = {
  'an unfinished frame': (tcp) => write(tcp, header(16 * MIB), PAYLOAD),
  // Pongs can go between fragments.
  async 'fragments without an end'(tcp) {
    for (let sent = 0; sent < 60; sent++) {
      await write(tcp, header(MIB / 4, { last: false, first: sent === 0 }), PAYLOAD.subarray(0, MIB / 4));
    }
  },
  'a whole message': (tcp) => write(tcp, header(PAYLOAD.length), PAYLOAD),
};

const peakMiB = ({ process }: Gateway) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${process.child.pid}/status`, 'utf8'))?.[1]) / 1024;

describe.skipIf(process.platform !== 'linux')('G9: a gateway stays within its bound on memory', () => {
  let engine: Engine;
  beforeAll(async () => {
    engine = await startEngine({ limit: 1100 });
  });
  afterAll(() => engine?.kill());

  async function startCapped() {
    const limits = { maxBufferedMiB: BUDGET_MIB, default: { streams: 1000, streamsPerMinute: 2000 } };
    const pools = { p: { backends: [engine.url] } };
    const gateway = await startGateway({ pools, limits }, { NODE_OPTIONS: '--max-old-space-size=192' });
    onTestFinished(async () => {
      if (process.env.PEAKS) console.log('PEAK', peakMiB(gateway));
      await gateway.kill();
    });
    return gateway;
  }

  async function abuse(gateway: Gateway, path: string, how: string, count = SOCKETS, hangsUp = true) {
    const options = { path, token: await token('clumsy') };
    const opened = await Promise.allSettled(Array.from({ length: count }, () => Live.connect(gateway.url, options)));
    const sockets = opened.flatMap((each) =>
      each.status === 'fulfilled' ? [each.value.socket._socket as Socket] : [],
    );
    onTestFinished(() => sockets.forEach((tcp) => void tcp.destroy()));
    if (!hangsUp) for (const tcp of sockets) tcp.pause();
    await Promise.all(sockets.map(ABUSES[how]));
    return sockets.length;
  }

  /** Another tenant has one call that talks and one that is silent. The function checks that neither was harmed. */
  async function bystanders(gateway: Gateway) {
    const [talking, silent] = await Promise.all([gateway.connect(), gateway.connect()]);
    const playing = talking.play(Buffer.concat([oneTurn.pcm, silence(2)]));
    const keepAlive = setInterval(() => [talking, silent].forEach((live) => void live.control('KeepAlive')), 5000);
    onTestFinished(() => clearInterval(keepAlive));
    return async () => {
      await playing;
      expect([await talking.finish(), await silent.send(oneTurn.pcm).finish()]).toEqual([oneTurn.text, oneTurn.text]);
    };
  }

  test.for([
    ['an unfinished frame', '/v1/listen'],
    ['an unfinished frame', '/v2/listen'],
    ['an unfinished frame', '/v1/realtime'],
    ['an unfinished frame', '/v1/sherpa'],
    ['fragments without an end', '/v1/listen'],
    ['a whole message', '/v1/realtime'],
  ])('when 100 sockets each send 15 MiB of %s to %s', async ([how, path]) => {
    const gateway = await startCapped();
    const unharmed = await bystanders(gateway);
    expect(await abuse(gateway, path, how)).toBe(SOCKETS);
    await unharmed();
    expect(peakMiB(gateway)).toBeLessThan(BOUND_MIB);
  });

  test('when a thousand sockets all send unfinished frames at once', async () => {
    const gateway = await startCapped();
    const unharmed = await bystanders(gateway);
    expect(await abuse(gateway, '/v1/listen', 'an unfinished frame', 1000)).toBe(1000);
    await unharmed();
    expect(peakMiB(gateway)).toBeLessThan(BOUND_MIB);
  });

  test('when the senders keep coming back', async () => {
    const gateway = await startCapped();
    const unharmed = await bystanders(gateway);
    for (let round = 0; round < 4; round++) {
      for (const how of Object.keys(ABUSES)) await abuse(gateway, '/v1/listen', how, 30);
    }
    await unharmed();
    expect(peakMiB(gateway)).toBeLessThan(BOUND_MIB);
  });

  test('when senders of frames that are too large never hang up', async () => {
    const gateway = await startCapped();
    const unharmed = await bystanders(gateway);
    for (let round = 0; round < 30; round++) await abuse(gateway, '/v1/listen', 'a whole message', 2, false);
    await unharmed();
    expect(peakMiB(gateway)).toBeLessThan(BOUND_MIB);
  });

  test('and shows what unfinished messages hold, before it has to drop any', async () => {
    const gateway = await startCapped();
    await abuse(gateway, '/v1/listen', 'an unfinished frame', 10);
    await expect.poll(() => gateway.metric('belay_buffered_bytes')).toBeGreaterThan(90 * MIB);
    expect(await gateway.metric('belay_sessions')).toBe(10);
  });

  test.for([
    ['base64 with a space after each character', 'A '.repeat(7_500_000)],
    ['plain base64', 'A'.repeat(15_000_000)],
  ])('when an append is 15 MB of %s, which it takes', async ([, audio]) => {
    const gateway = await startCapped();
    const client = await Realtime.connect(gateway.url, await token());
    client.update({ turn_detection: null }).send({ type: 'input_audio_buffer.append', audio }).commit();
    expect([await client.transcripts(1), client.all('error')]).toEqual([[''], []]);
    expect(peakMiB(gateway)).toBeLessThan(BOUND_MIB);
  });
});
