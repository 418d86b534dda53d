import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine, startOfflineEngine } from '../support/engine.js';
import { allHealthy } from '../support/failover.js';
import { FaultyOfflineBackend } from '../support/faulty-offline-backend.js';
import { DEEPGRAM_DOOR, DOORS, listen, openUpload, repeatedWav, stereoWav } from '../support/files.js';
import { sessionsOf, slotsInUse } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { transcript } from '../support/live.js';
import { belay, until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';

const [word, turn] = [clip('one-word'), clip('one-turn')];
const turns = (count: number) =>
  Buffer.concat(
    Array(count)
      .fill([turn.pcm, silence(1)])
      .flat(),
  );
const said = (count: number) => Array(count).fill(turn.text).join(' ');
let streaming: Engine;
let offline: Engine;
let backend: FaultyOfflineBackend;
let gateway: Gateway;

beforeAll(async () => {
  [streaming, offline] = await Promise.all([startEngine({ limit: 8 }), startOfflineEngine()]);
  backend = await FaultyOfflineBackend.start(offline.url);
  gateway = await startGateway({
    pools: {
      streaming: { backends: [streaming.url] },
      offline: { backends: [backend.url], maxActiveConnections: 4 },
      twice: { backends: [streaming.url], secondPass: 'offline' },
    },
    session: { secondPassTimeoutMs: 80_000 },
    // The second has memory for one running file, so its others wait.
    limits: { tenants: { alone: { streams: 1 }, cramped: { streams: 2, maxBufferedMiB: 4 } } },
  });
  await allHealthy(gateway, 'offline', [backend]);
  for (const pool of ['streaming', 'twice']) await allHealthy(gateway, pool, [streaming]);
});

afterAll(async () => {
  backend?.stop();
  await Promise.all([gateway?.kill(), streaming?.kill(), offline?.kill()]);
});

afterEach(async () => {
  backend.spoil = (reply) => reply;
  streaming.thaw();
  for (const pool of ['streaming', 'twice']) await allHealthy(gateway, pool, [streaming]);
  await until('every slot to be free', async () => (await slotsInUse(gateway)).every((used) => used === 0));
});

/** The transcripts of a file that has the same audio in each channel. */
async function channelsOf(pcm: Buffer, channels: number, model: string, tenant: string) {
  const mono = new Int16Array(Uint8Array.from(pcm).buffer);
  const body = new Int16Array(mono.length * channels).map((_, at) => mono[Math.floor(at / channels)]);
  const options = { model, encoding: 'linear16', sample_rate: '16000', channels: `${channels}`, multichannel: 'true' };
  const { results } = await (await listen(gateway, new Uint8Array(body.buffer), options, tenant)).json();
  return results.channels.map(({ alternatives }) => alternatives[0].transcript);
}

describe.for(['streaming', 'offline'])('G10: on a small %s pool', (pool) => {
  test.for([
    { files: 1, channels: 6, count: 1 },
    { files: 1, channels: 3, count: 12 },
    { files: 6, channels: 2, count: 1 },
  ])('$files files of $channels channels and $count turns are all transcribed', async ({ files, channels, count }) => {
    const texts = Array.from({ length: files }, (_, n) => channelsOf(turns(count), channels, pool, `tenant-${n}`));
    expect(await Promise.all(texts)).toEqual(Array(files).fill(Array(channels).fill(said(count))));
  });
});

describe('an upload whose client hangs up', () => {
  const long = repeatedWav(turn.pcm, Math.ceil(18e6 / turn.pcm.length));

  async function send(door: (typeof DOORS)[number], tenant: string) {
    const { body } = await openUpload(gateway, door, tenant);
    body.end(Buffer.concat([long, Buffer.from(door.after)]));
    return body;
  }

  test("G7: ends before the rest of it is decoded, and frees its tenant's stream", async () => {
    streaming.freeze();
    const upload = await send(DEEPGRAM_DOOR, 'alone');
    await until('its session', async () => (await sessionsOf(gateway, 'alone')).length > 0);
    upload.destroy();
    await until('the session to end', async () => (await sessionsOf(gateway, 'alone')).length === 0, 25_000);
    streaming.thaw();
    expect(await (await gateway.connect({}, { token: await token('alone') })).send(word.pcm).finish()).toBe('yes');
  });

  test.for(DOORS)('gives up its place in the queue for $path', async (door) => {
    streaming.freeze();
    const running = await send(DEEPGRAM_DOOR, 'cramped');
    await until('its session', async () => (await sessionsOf(gateway, 'cramped')).length > 0);
    const waiting = await send(door, 'cramped');
    await until('the whole file to be taken', () => waiting.writableFinished, 25_000);
    expect((await listen(gateway, 'text', {}, 'cramped')).status).toBe(429);
    waiting.destroy();
    const isQueued = async () => {
      const { body, reply } = await openUpload(gateway, DEEPGRAM_DOOR, 'cramped');
      const refused = await Promise.race([reply, sleep(2000)]);
      body.destroy();
      return !refused;
    };
    await until('another upload to be queued', isQueued, 25_000);
    running.destroy();
    await until('the session to end', async () => (await sessionsOf(gateway, 'cramped')).length === 0);
  });
});

describe("G10: a call keeps its second pass beside another tenant's", () => {
  const isTurn = ({ samples }: { samples: number }) => samples > 2 * word.samples.length;

  async function expectSecondPass(greedy: Awaited<ReturnType<Gateway['connect']>>[], release: () => void) {
    await until('the streaming engine to catch up', async () => {
      const before = await streaming.metric('belay_engine_audio_seconds_total');
      await sleep(500);
      return backend.open > 0 && before === (await streaming.metric('belay_engine_audio_seconds_total'));
    });
    const call = await gateway.connect({ model: 'twice', endpointing: false }, { token: await token('modest') });
    const answer = await call.send(word.pcm).finalize();
    expect([transcript(answer), answer.belay?.source]).toEqual(['yes', 'second-pass']);
    release();
    await Promise.all([call, ...greedy].map((live) => live.finish()));
  }

  test('stream that is far ahead of the clock', async () => {
    const release = backend.hold(isTurn);
    const fast = (await gateway.connect({ model: 'twice' })).send(turns(8));
    await expectSecondPass([fast], release);
    expect(fast.text).toBe(said(8));
    expect(backend.jobs.findLast(isTurn)?.options.priority).toBe('file');
  });

  test('many streams', async () => {
    const release = backend.hold(isTurn);
    const streams = await Promise.all(Array.from({ length: 6 }, () => gateway.connect({ model: 'twice' })));
    for (const live of streams) live.send(turns(1));
    await expectSecondPass(streams, release);
    expect(streams.map(({ text }) => text)).toEqual(Array(6).fill(turn.text));
  });
});

describe('G1: an offline engine that is busy, and healthy,', () => {
  let impatient: Gateway;
  beforeAll(async () => {
    impatient = await startGateway({ pools: { p: { backends: [backend.url] } }, session: { finalizeTimeoutMs: 300 } });
    await allHealthy(impatient, 'p', [backend]);
  });
  afterAll(() => impatient.kill());

  /** The jobs so far have been quick, and then one waits in the engine's queue. */
  function delayReply(nth: number) {
    let replies = 0;
    backend.spoil = (reply, { options }) =>
      options.priority !== 'interim' && ++replies === nth ? sleep(3000, reply) : reply;
  }

  test('is waited for by `belay transcribe --multichannel`', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'belay-stereo-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, 'call.wav'), stereoWav(turns(12), turns(12)));
    delayReply(2);
    const flags = ['--multichannel', '--url', impatient.url, '--token', await token()];
    const run = belay(['transcribe', join(folder, 'call.wav'), ...flags]);
    expect(await run.exited, run.stderr).toBe(0);
    expect(run.stdout.toLowerCase().split(turn.text)).toHaveLength(2 * 12 + 1);
  });

  test('is waited for by a Finalize behind a backlog', async () => {
    delayReply(2);
    const live = (await impatient.connect({ endpointing: false, interim_results: false })).send(turns(12));
    await live.finalize();
    expect(await live.finish()).toBe(said(12));
  });
});
