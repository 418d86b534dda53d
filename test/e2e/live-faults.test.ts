import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { freePort, until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';
import { startScriptedBackend } from './scripted-backend.js';

const [oneWord, oneTurn, threeTurns, noPause] = (['one-word', 'one-turn', 'three-turns', 'no-pause'] as const).map(
  clip,
);
const repeat = (audio: Buffer, times: number) => Buffer.concat(Array(times).fill(audio));

/** That of a stream whose length is not known. */
function wavHeader() {
  const wav = readFileSync(noPause.path);
  const dataAt = wav.indexOf('data');
  return wav
    .subarray(0, dataAt + 8)
    .fill(0xff, 4, 8)
    .fill(0xff, dataAt + 4);
}

let engine: Engine;
let gateway: Gateway;
let scripted: Record<'floats' | 'spelling' | 'accents' | 'wordy', Awaited<ReturnType<typeof startScriptedBackend>>>;

beforeAll(async () => {
  engine = await startEngine();
  const [floats, spelling, accents, wordy] = await Promise.all([0, 1, 2, 3].map(startScriptedBackend));
  scripted = { floats, spelling, accents, wordy };
  gateway = await startGateway({
    pools: {
      english: { backends: [engine.url], languages: ['en'] },
      floats: { backends: [floats.url], languages: ['en'] },
      spelling: { backends: [spelling.url], languages: ['en'] },
      accents: { backends: [accents.url], languages: ['en'] },
      wordy: { backends: [wordy.url], languages: ['en'] },
      dead: { backends: [`ws://127.0.0.1:${await freePort()}`], languages: ['en'] },
    },
    limits: {
      tenants: {
        none: { streams: 0 },
        spent: { audioSecondsPerMonth: 0 },
        fenced: { pools: ['floats'] },
        minute: { maxSessionSeconds: 60 },
        second: { maxSessionSeconds: 1 },
        small: { maxBufferedMiB: 2 },
      },
    },
  });
});

afterAll(async () => {
  for (const backend of Object.values(scripted ?? {})) backend.close();
  await Promise.all([gateway?.kill(), engine?.kill()]);
});

const connect = async (query = {}, tenant = 'acme') => gateway.connect(query, { token: await token(tenant) });

describe.concurrent('refusals', () => {
  test.for([
    [{ redact: 'pii' }, 'BAD_OPTION', /redact/],
    [{ callback: 'https://example.com' }, 'BAD_OPTION', /callback/],
    [{ encoding: 'amr-nb' }, 'BAD_OPTION', /amr-nb/],
    [{ sample_rate: '16k' }, 'BAD_OPTION', /sample_rate/],
    [{ sample_rate: 1 }, 'BAD_OPTION', /sample_rate/],
    [{ channels: 21, multichannel: true }, 'BAD_OPTION', /at most 20 channels/],
    [{ channels: 2, multichannel: true, resumable: true }, 'BAD_OPTION', /cannot be resumed/],
    [{ endpointing: -5 }, 'BAD_OPTION', /endpointing/],
    [{ interim_results: 'maybe' }, 'BAD_OPTION', /interim_results/],
    [{ encoding: undefined, resume: 'x' }, 'BAD_OPTION', /raw encoding/],
    [{ language: 'fr' }, 'UNSUPPORTED_LANGUAGE', /\ben\b/],
    [{ resume: 'not-a-checkpoint' }, 'BAD_CHECKPOINT', /checkpoint/],
  ] as const)('400 for %o', async ([query, code, cause], { expect }) => {
    const { status, headers, body } = await gateway.refusal(query);
    expect([status, body.err_code]).toEqual([400, code]);
    expect(body.err_msg).toMatch(cause);
    expect(headers).toMatchObject({ 'dg-error': body.err_msg, 'dg-request-id': body.request_id });
  });

  test.for([
    [401, 'INVALID_AUTH', async () => undefined],
    [401, 'INVALID_AUTH', async () => `${await token()}x`],
    [401, 'INVALID_AUTH', () => token('acme', { ttlSeconds: -3600 })],
    [403, 'MISSING_SCOPE', () => token('acme', { scopes: ['stt:usage'] })],
    [403, 'POOL_NOT_ALLOWED', () => token('fenced')],
    [402, 'QUOTA_SPENT', () => token('spent')],
    [429, 'STREAM_LIMIT', () => token('none')],
  ] as const)('%i %s', async ([status, code, credential], { expect }) => {
    const refusal = await gateway.refusal({ model: 'english' }, { token: await credential() });
    expect([refusal.status, refusal.body.err_code]).toEqual([status, code]);
    expect('retry-after' in refusal.headers).toBe(status === 429);
    expect(await gateway.metric('belay_refusals_total', { reason: code })).toBeGreaterThan(0);
  });

  test('503 with Retry-After for a pool with no backend', async ({ expect }) => {
    expect(await gateway.refusal({ model: 'dead' })).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  });

  test('ignored options are listed, and cannot write a header', async ({ expect }) => {
    const live = await connect({
      punctuate: true,
      sentiment: true,
      redact: false,
      'a\r\nset-cookie: b': 1,
      interim_results: true,
    });
    await live.finish();
    expect(live.headers['belay-ignored']).toBe('sentiment, a__set-cookie__b');
    expect(live.headers['set-cookie']).toBeUndefined();
  });

  test('each port serves only its own routes', async ({ expect }) => {
    const status = async (url: string, method = 'GET') => (await fetch(url, { method })).status;
    for (const origin of [gateway.url, gateway.adminUrl]) {
      expect([await status(`${origin}/healthz`, 'HEAD'), await status(`${origin}/readyz`)]).toEqual([200, 200]);
    }
    expect(await status(`${gateway.url}/metrics`)).toBe(404);
    expect(await status(`${gateway.adminUrl}/v1/listen`)).toBe(404);
    expect(await status(`${gateway.url}/healthz`, 'DELETE')).toBe(405);
  });
});

describe.concurrent('time', () => {
  test('silence is closed with NET-0001 after the text so far, unless KeepAlives come', async ({
    expect,
    onTestFinished,
  }) => {
    const impatient = await startGateway({
      pools: { p: { backends: [engine.url] } },
      session: { idleTimeoutMs: 2000 },
    });
    const kept = await impatient.connect();
    const timer = setInterval(() => kept.open && kept.control('KeepAlive'), 100);
    onTestFinished(() => impatient.kill().then(() => clearInterval(timer)));

    const silent = await impatient.connect({ endpointing: false });
    expect(await silent.send(oneWord.pcm).closed).toEqual({ code: 1011, reason: expect.stringMatching(/^NET-0001/) });
    expect(silent.text).toBe('yes');
    expect(await kept.send(oneWord.pcm).finish()).toBe('yes');
  });

  test('a token under a subprotocol is taken, and may expire in mid-stream', async ({ expect }) => {
    let expiring = '';
    const live = await until('a stream to open before its token expires', async () => {
      expiring = await token('acme', { ttlSeconds: 1 });
      const protocols = ['token', expiring, 'x-deepgram-session-id', 'abc'];
      return gateway.connect({}, { token: undefined, protocols }).catch(() => undefined);
    });
    expect(live.socket.protocol).toBe('token');
    const headers = { authorization: `Token ${expiring}` };
    await until(
      'the token to expire',
      async () => (await fetch(`${gateway.url}/v1/models`, { headers })).status === 401,
    );
    expect(await live.send(oneWord.pcm).finish()).toBe('yes');
  });

  test('a session ends at its length in audio, or in wall time', async ({ expect }) => {
    const [talking, quiet] = await Promise.all([connect({}, 'minute'), connect({}, 'second')]);
    talking.send(Buffer.concat([oneTurn.pcm, silence(60), oneWord.pcm]), 32_000);
    for (const live of [talking, quiet]) {
      expect(await live.closed).toEqual({ code: 1008, reason: expect.stringMatching(/^SESSION_TOO_LONG/) });
    }
    expect(talking.text).toBe(oneTurn.text);
  });
});

describe.concurrent('what a backend hears and says', () => {
  test('NaN and infinity never reach it', async ({ expect }) => {
    const floats = Float32Array.from(oneTurn.samples, (sample) => sample / 32_768);
    for (let at = 0; at < floats.length; at += 1000) floats[at] = [Number.NaN, Infinity, -Infinity][at % 3];
    const [watched, real] = await Promise.all(
      ['floats', 'english'].map((model) => connect({ model, encoding: 'linear32' })),
    );
    await watched.send(Buffer.from(floats.buffer)).finish();
    expect(scripted.floats.samples).toBeGreaterThan(floats.length);
    expect(scripted.floats.notFinite).toBe(0);
    expect(await real.send(Buffer.from(floats.buffer)).finish()).toBe(oneTurn.text);
  });

  // V8 keeps a string of Latin-1 characters in one byte each, and a wider character changes that.
  test('accented words go out as UTF-8', async ({ expect }) => {
    for (const words of [
      ['café', 'señor'],
      ['œuvre', '日本'],
    ]) {
      const live = await connect({ model: 'accents' });
      scripted.accents.tokens = words.map((word) => ` ${word}`);
      expect(await live.send(oneWord.pcm).finish()).toBe(words.join(' '));
    }
  });

  test('a late full stop is no final, and a lone space starts one word', async ({ expect }) => {
    const live = await connect({ model: 'spelling', endpointing: 300 });
    for (const tokens of [[' Hello'], ['.'], [' ', 'wor', 'ld']]) {
      scripted.spelling.tokens = [...scripted.spelling.tokens, ...tokens];
      const before = live.finals.length;
      // A whole word with nothing written for it would be heard again on a fresh leg, so the stop comes with a scrap.
      live.send(tokens[0] === '.' ? oneWord.pcm.subarray(3200, 9600) : oneWord.pcm).send(silence(1));
      await until('the endpoint', () => live.finals.length > before);
    }
    await live.finish();
    expect(live.finals.map(transcript).filter(Boolean)).toEqual(['Hello', 'world']);
    expect(live.words.map(({ word }) => word)).toEqual(['hello', 'world']);
  });
});

test('five minutes at once give the whole text, and pings are answered meanwhile', async ({ expect }) => {
  const times = Math.ceil(300 / (threeTurns.seconds + 1));
  const live = await gateway.connect();
  let pongs = 0;
  live.socket.on('pong', () => pongs++);
  live.send(repeat(Buffer.concat([threeTurns.pcm, silence(1)]), times), 32_000).socket.ping();
  expect(await live.finish()).toBe(Array(times).fill(threeTurns.text).join(' '));
  expect(pongs).toBe(1);
  expect(live.finals.flatMap((final) => final.belay?.gaps)).toEqual([]);
});

describe('G10: bad input ends its own session, after the text so far, and no other', () => {
  /** The engine stands still until the gateway has read all that is sent, so the outcome does not depend on speeds. */
  async function whileEngineIsStopped(live: Live, send: () => unknown) {
    engine.process.signal('SIGSTOP');
    send();
    live.socket.ping();
    await Promise.race([once(live.socket, 'pong'), live.closed]);
    engine.process.signal('SIGCONT');
  }

  const abuses: Record<string, [number, string, (live: Live) => unknown, string?]> = {
    'a frame of 5 MiB': [1009, 'TOO_LARGE', (live) => live.socket.send(Buffer.alloc(5 * 1024 * 1024))],
    'text that is not JSON': [1008, 'DATA-0000', (live) => live.socket.send('Done')],
    'a message of an unknown type': [1008, 'DATA-0000', (live) => live.socket.send('{"type":"Reboot"}')],
    'a flood of bare Finalizes': [
      1008,
      'TOO_MANY_FINALIZES',
      (live) => Array.from({ length: 5000 }, () => live.control('Finalize')),
    ],
    'a flood of Finalizes with speech': [
      1008,
      'TOO_MANY_FINALIZES',
      (live) =>
        whileEngineIsStopped(live, () =>
          Array.from({ length: 120 }, () => live.send(oneWord.pcm, 32_000).control('Finalize')),
        ),
    ],
    'twenty minutes of audio at once': [
      1008,
      'BACKLOG_TOO_LONG',
      (live) =>
        whileEngineIsStopped(live, () => live.send(repeat(noPause.pcm, Math.ceil(1200 / noPause.seconds)), 1e6)),
    ],
    "more than the tenant's bytes": [
      1008,
      'BACKLOG_TOO_LONG',
      (live) => live.socket.send(Buffer.alloc(4e6, noPause.pcm)),
      'small',
    ],
  };

  async function besideNeighbour(tenant: string, abuse: () => Promise<void>) {
    const neighbour = await connect({ endpointing: false }, tenant);
    const half = 2 * Math.floor(oneTurn.samples.length / 2);
    neighbour.send(oneTurn.pcm.subarray(0, half));
    await abuse();
    return neighbour.send(oneTurn.pcm.subarray(half)).finish();
  }

  test.for(Object.keys(abuses))('%s', async (name, { expect }) => {
    const [code, cause, abuse, tenant = 'acme'] = abuses[name];
    const heard = await besideNeighbour(tenant, async () => {
      const live = await connect({ endpointing: false, interim_results: true }, tenant);
      live.send(oneTurn.pcm).send(silence(1));
      await until('the text so far', () => live.results.some((result) => transcript(result) === oneTurn.text));
      await abuse(live);
      expect(await live.closed).toEqual({ code, reason: expect.stringMatching(`^${cause}: `) });
      expect(live.text.slice(0, oneTurn.text.length)).toBe(oneTurn.text);
    });
    expect(heard).toBe(oneTurn.text);
  });

  test.for([
    ['raw audio', Buffer.alloc(0)],
    ['a WAV stream', wavHeader()],
  ] as const)('G1: a forced end names %s that was still queued as a gap', async ([, header], { expect }) => {
    const live = await connect({}, 'small');
    live.socket.send(Buffer.concat([header, Buffer.alloc(4e6, noPause.pcm)]));
    expect(await live.closed).toMatchObject({ reason: expect.stringMatching(/^BACKLOG_TOO_LONG/) });

    const end = expect.closeTo(4e6 / 32_000, header.length > 0 ? 0 : 6);
    const last = live.finals.at(-1);
    expect(Number(last?.start) + Number(last?.duration)).toEqual(end);
    expect(last?.belay).toMatchObject({ truncated: true, gaps: [{ end }] });
    expect((await gateway.sessionLog(live)).audioSeconds).toBeLessThan(5);
  });

  test('a client that never reads', async ({ expect }) => {
    const heard = await besideNeighbour('acme', async () => {
      const live = await connect({ model: 'wordy' });
      scripted.wordy.tokens = Array(200).fill(` ${'a'.repeat(1000)}`);
      live.socket.pause();
      for (let turn = 0; turn < 40; turn++) live.send(oneWord.pcm).control('Finalize');
      expect(await gateway.sessionLog(live)).toMatchObject({ outcome: 'SLOW_READER' });
      live.socket.terminate();
    });
    expect(heard).toBe(oneTurn.text);
  });

  test('G6, G9: nothing is left held, and nothing failed inside', async ({ expect }) => {
    await until('every session to end', async () => (await gateway.metric('belay_sessions')) === 0);
    await until('every slot to return', async () => (await gateway.metric('belay_slots', { state: 'used' })) === 0);
    expect(await gateway.metric('belay_buffered_bytes')).toBe(0);
    expect(gateway.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });
});
