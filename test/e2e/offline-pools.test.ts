import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Engine, modelAlone, startEngine, startOfflineEngine } from '../support/engine.js';
import { allHealthy, healthOf, NO_PAUSE } from '../support/failover.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { until } from '../support/processes.js';
import { clip, SAMPLE_RATE, silence } from '../support/speech.js';

const oneTurn = clip('one-turn');
const threeTurns = clip('three-turns');
const phrases = threeTurns.phrases.map(({ text }) => text);
const byteAt = (seconds: number) => 2 * Math.round(seconds * SAMPLE_RATE);

let engines: Record<'offline' | 'doomedOffline' | 'frozenOffline' | 'stream' | 'doomedStream', Engine>;
let gateway: Gateway;

beforeAll(async () => {
  const [offline, doomedOffline, frozenOffline, stream, doomedStream] = await Promise.all([
    ...[1, 2, 3].map(() => startOfflineEngine()),
    ...[1, 2].map(() => startEngine()),
  ]);
  engines = { offline, doomedOffline, frozenOffline, stream, doomedStream };
  const backends = (...list: Engine[]) => ({ backends: list.map(({ url }) => url) });
  gateway = await startGateway({
    pools: {
      offline: backends(offline),
      pair: backends(doomedOffline, offline),
      frozen: backends(frozenOffline),
      twice: { ...backends(stream), secondPass: 'offline', files: 'offline' },
      late: { ...backends(stream), secondPass: 'frozen' },
      guarded: { ...backends(doomedStream), fallback: 'offline' },
    },
    session: { secondPassTimeoutMs: 5000 },
  });
  await allHealthy(gateway, 'pair', [doomedOffline, offline]);
  for (const [pool, engine] of Object.entries({ offline, frozen: frozenOffline, twice: stream, late: stream })) {
    await allHealthy(gateway, pool, [engine]);
  }
  await allHealthy(gateway, 'guarded', [doomedStream]);
});

afterAll(() => Promise.all([gateway?.kill(), ...Object.values(engines ?? {}).map((engine) => engine.kill())]));

const spoken = (live: Live) => live.finals.filter(transcript);
const sources = (live: Live) => [...new Set(spoken(live).map(({ belay }) => belay?.source))];
const gaps = (live: Live) => live.finals.flatMap(({ belay }) => belay?.gaps ?? []);

describe('a call on an offline pool', () => {
  test('G1, G3: each turn is ended by its endpoint, and finals tile', async () => {
    const live = (await gateway.connect({ model: 'offline', endpointing: 500 })).send(threeTurns.pcm).send(silence(1));
    await until('three turns', () => spoken(live).length === 3);
    await live.finish();
    expect(spoken(live).map(transcript)).toEqual(phrases);
    expect(spoken(live).every(({ speech_final }) => speech_final)).toBe(true);
    expect(sources(live)).toEqual(['buffered']);
    for (const [index, { start }] of live.finals.entries()) {
      const before = live.finals[index - 1];
      expect(start).toBeCloseTo(before ? before.start + before.duration : 0, 6);
    }
  });

  test('G2: a Finalize is answered with its words, after interims', async () => {
    const live = await gateway.connect({ model: 'offline', endpointing: false, interim_results: true });
    live.send(oneTurn.pcm.subarray(0, byteAt(oneTurn.phrases[0].end)));
    await until('an interim', () => live.results.some(transcript));
    expect(transcript(await live.finalize())).toBe(oneTurn.text);
    await live.finish();
  });

  test('silence is sent to no engine', async () => {
    const live = (await gateway.connect({ model: 'frozen' })).send(silence(20));
    expect(await live.finish()).toBe('');
    expect(await engines.frozenOffline.metric('belay_engine_audio_seconds_total')).toBeLessThan(5);
  });

  test('G1: it resumes from a checkpoint in unbroken speech', async () => {
    const first = (await gateway.connect({ model: 'offline', resumable: true })).send(NO_PAUSE.pcm);
    const { belay } = await until('a final', () => spoken(first)[0]);
    first.reset();
    const second = await gateway.connect({ model: 'offline', resume: belay?.checkpoint });
    await second.send(NO_PAUSE.pcm.subarray(byteAt(belay?.replay_from ?? 0))).finish();
    expect(`${transcript(spoken(first)[0])} ${second.text}`).toBe(modelAlone(NO_PAUSE.samples));
  });

  test('G4: a killed engine costs no word', async () => {
    const query = { model: 'pair', endpointing: false, interim_results: true };
    const calls = await Promise.all([1, 2, 3, 4].map(() => gateway.connect(query)));
    const playing = calls.map((live) => live.play(NO_PAUSE.pcm, 4).then(() => live.finish()));
    await until('first words', () => calls.some(({ results }) => results.some(transcript)));
    await engines.doomedOffline.kill();
    await Promise.all(playing);
    expect(calls.map(({ text }) => text)).toEqual(Array(4).fill(modelAlone(NO_PAUSE.samples)));
    expect(calls.flatMap(gaps)).toEqual([]);
  });
});

describe('a second pass', () => {
  test('G7: it gives each turn its final text, and the audio is metered once', async () => {
    const live = await gateway.connect({ model: 'twice', interim_results: true });
    await live.send(threeTurns.pcm).finish();
    expect(spoken(live).map(transcript)).toEqual(phrases);
    expect(sources(live)).toEqual(['second-pass']);
    expect(live.results.some((result) => !result.is_final && transcript(result))).toBe(true);
    expect((await gateway.sessionLog(live)).audioSeconds).toBeCloseTo(threeTurns.seconds, 3);
  });

  test('second_pass=false turns it off', async () => {
    const live = await gateway.connect({ model: 'twice', second_pass: false });
    expect(await live.send(oneTurn.pcm).finish()).toBe(oneTurn.text);
    expect(sources(live)).toEqual(['stream']);
  });

  test('the streamed words go out when it is late', async () => {
    engines.frozenOffline.freeze();
    const live = await gateway.connect({ model: 'late' });
    expect(await live.send(oneTurn.pcm).finish()).toBe(oneTurn.text);
    expect(sources(live)).toEqual(['stream']);
  });
});

test('a file that chose a streaming pool is decoded by its `files` pool', async () => {
  const before = await engines.stream.metric('belay_engine_audio_seconds_total');
  const reply = await fetch(
    `${gateway.url}/v1/listen?model=twice&encoding=linear16&sample_rate=16000&utterances=true`,
    {
      method: 'POST',
      headers: { authorization: `Token ${await token()}` },
      body: Buffer.concat(Array(4).fill(threeTurns.pcm)),
    },
  );
  const { results } = await reply.json();
  expect(results.utterances.map((utterance) => utterance.transcript)).toEqual(Array(4).fill(phrases).flat());
  expect(await engines.stream.metric('belay_engine_audio_seconds_total')).toBe(before);
});

test('G1, G7: a fallback takes over from a dead pool, admits calls meanwhile, and hands back', async () => {
  const { doomedStream } = engines;
  const middle = byteAt((oneTurn.phrases[0].start + oneTurn.phrases[0].end) / 2);
  const live = await gateway.connect({ model: 'guarded', endpointing: false, interim_results: true });
  live.send(oneTurn.pcm.subarray(0, middle));
  await until('first words', () => live.results.some(transcript));
  await doomedStream.kill();
  const rescued = await live.send(oneTurn.pcm.subarray(middle)).finalize();
  expect([transcript(rescued), rescued.belay?.source, rescued.belay?.truncated]).toEqual([
    oneTurn.text,
    'fallback',
    false,
  ]);

  await until('the pool to be down', () => healthOf(gateway, 'guarded')[doomedStream.url] === 'ejected');
  const meanwhile = await gateway.connect({ model: 'guarded' });
  expect(await meanwhile.send(oneTurn.pcm).finish()).toBe(oneTurn.text);
  expect(sources(meanwhile)).toEqual(['fallback']);

  await doomedStream.restart();
  await allHealthy(gateway, 'guarded', [doomedStream]);
  await until('a leg', async () => (await doomedStream.metric('belay_engine_streams')) === 1);
  const resumed = await live.send(oneTurn.pcm).finalize();
  expect([transcript(resumed), resumed.belay?.source]).toEqual([oneTurn.text, 'stream']);
  await live.finish();
  expect(gaps(live)).toEqual([]);
  expect((await gateway.sessionLog(live)).audioSeconds).toBeCloseTo(2 * oneTurn.seconds, 3);
});
