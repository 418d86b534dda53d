import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { Tracks } from '../../examples/twilio/tracks.js';
import { type Engine, startEngine } from '../support/engine.js';
import { admin } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { Process, ROOT, until } from '../support/processes.js';
import { clip } from '../support/speech.js';

const STREAM_URL = 'wss://calls.example.com/media';
const AUTH_TOKEN = 'the-twilio-auth-token';
const { text } = clip('one-turn');
const speech = readFileSync(`${ROOT}test/audio/fixtures/one-turn.mulaw`);
const speechMs = 20 * Math.ceil(speech.length / 160);

/** The media of one track that says the clip from `fromMs`, and sends nothing before or after. */
const said = (track: string, fromMs: number) =>
  Array.from({ length: speechMs / 20 }, (_, index) => ({
    track,
    chunk: String(index + 1),
    timestamp: String(fromMs + 20 * index),
    payload: speech.subarray(160 * index, 160 * (index + 1)).toString('base64'),
  }));

describe('the Twilio bridge', () => {
  let engine: Engine;
  let gateway: Gateway;
  let bridge: Process;
  let port: string;

  beforeAll(async () => {
    engine = await startEngine();
    gateway = await startGateway({ pools: { p: { backends: [engine.url] } } });
    const env = { BELAY_URL: gateway.url, BELAY_TOKEN: await token(), TWILIO_AUTH_TOKEN: AUTH_TOKEN, STREAM_URL };
    const options = { cwd: ROOT, env: { ...env, HOST: '127.0.0.1', PORT: '0' } };
    bridge = new Process(process.execPath, ['--import', 'tsx', 'examples/twilio/bridge.ts'], options);
    port = await until('the bridge', () => /listening on port (\d+)/.exec(bridge.stderr)?.[1]);
  });
  afterAll(() => Promise.all([bridge?.kill(), gateway?.kill(), engine?.kill()]));

  async function dial(callSid: string, authToken = AUTH_TOKEN) {
    const signature = createHmac('sha1', authToken).update(STREAM_URL).digest('base64');
    const socket = new WebSocket(`ws://127.0.0.1:${port}/media`, { headers: { 'x-twilio-signature': signature } });
    await once(socket, 'open');
    let sequence = 0;
    const send = (event: string, body: object) =>
      socket.send(JSON.stringify({ event, sequenceNumber: String(++sequence), streamSid: 'MZ1', [event]: body }));
    socket.send(JSON.stringify({ event: 'connected', protocol: 'Call', version: '1.0.0' }));
    const mediaFormat = { encoding: 'audio/x-mulaw', sampleRate: 8000, channels: 1 };
    send('start', { accountSid: 'AC1', callSid, streamSid: 'MZ1', tracks: ['inbound', 'outbound'], mediaFormat });
    return { socket, send };
  }

  function heard(callSid: string, on: string) {
    const lines = bridge.stdout.split('\n').slice(0, -1);
    const finals = lines.map((line) => JSON.parse(line)).filter(({ call, track }) => call === callSid && track === on);
    return finals.map(({ text }) => text).join(' ');
  }

  test('hears each side whole, though they talk over each other', async () => {
    const { send } = await dial('CA1');
    const media = [...said('inbound', 5), ...said('outbound', 1205), ...said('inbound', speechMs + 600_005)];
    for (const each of media.sort((a, b) => Number(a.timestamp) - Number(b.timestamp))) send('media', each);
    send('stop', { accountSid: 'AC1', callSid: 'CA1' });
    await until('the end', () => bridge.stderr.includes('CA1: ended with 1000'));
    await expect.poll(() => [heard('CA1', 'inbound'), heard('CA1', 'outbound')]).toEqual([`${text} ${text}`, text]);
  });

  test('gives the last words of a turn when both tracks stop sending', async () => {
    const { socket, send } = await dial('CA2');
    const lastWordMs = 1000 * (clip('one-turn').phrases.at(-1)?.end ?? 0);
    for (const each of said('outbound', 0)) if (Number(each.timestamp) < lastWordMs + 100) send('media', each);
    await expect.poll(() => heard('CA2', 'outbound'), { timeout: 30_000 }).toBe(text);
    socket.close();
  });

  test('refuses a wrong signature, a broken message, and a call that Belay refuses', async () => {
    await expect(dial('CA3', 'another-token')).rejects.toThrow('403');
    const { socket, send } = await dial('CA4');
    send('media', { track: 'inbound', timestamp: 'soon', payload: '' });
    expect((await once(socket, 'close'))[0]).toBe(1007);
    await admin(gateway, 'PATCH tenants/acme', { suspended: true });
    await expect(dial('CA5')).rejects.toThrow('503');
  });
});

test("tracks lose no audio and keep each side's apart, whatever the timestamps", () => {
  const media = fc.tuple(fc.constantFrom(0, 1), fc.nat(10_000), fc.uint8Array({ max: 0xfe, maxLength: 160 }));
  const property = fc.property(fc.array(media), (messages) => {
    const tracks = new Tracks();
    const parts = messages.map(([channel, timestampMs, audio]) => tracks.add(channel, timestampMs, Buffer.from(audio)));
    const stereo = Buffer.concat([...parts, tracks.flush()]);
    for (const side of [0, 1]) {
      const sent = messages.flatMap(([channel, , audio]) => (channel === side ? [...audio] : []));
      expect([...stereo.filter((byte, at) => at % 2 === side && byte !== 0xff)]).toEqual(sent);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

test('tracks are lined up by their timestamps', () => {
  const tracks = new Tracks();
  const parts = [tracks.add(0, 0, Buffer.of(1)), tracks.add(1, 1000, Buffer.of(2)), tracks.flush()];
  expect([1, 2].map((byte) => Buffer.concat(parts).indexOf(byte))).toEqual([0, 2 * 8000 + 1]);
});
