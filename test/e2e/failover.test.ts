import { afterAll, beforeAll, describe, test } from 'vitest';
import { type Engine, modelAlone, startEngine } from '../support/engine.js';
import { allHealthy, healthOf, NO_PAUSE, speakThrough } from '../support/failover.js';
import { FaultyBackend, rewrite } from '../support/faulty-backend.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';

const oneTurn = clip('one-turn');
const whole = modelAlone(NO_PAUSE.samples);

type Name = 'steady' | 'killed' | 'frozen' | 'drained' | 'long' | 'longKilled';
let engines: Record<Name, Engine>;
let faulty: Record<'mute' | 'garbled' | 'uneven' | 'spare', FaultyBackend>;
let backends: Record<string, { url: string }[]>;
let gateway: Gateway;

beforeAll(async () => {
  const encoders = [...Array(4).fill('encoder.onnx'), ...Array(2).fill('encoder-1280.onnx')];
  const [steady, killed, frozen, drained, long, longKilled] = await Promise.all(
    encoders.map((encoder) => startEngine({ encoder, limit: 64 })),
  );
  const [mute, garbled, uneven, spare] = await Promise.all([1, 2, 3, 4].map(() => FaultyBackend.start(steady.url)));
  engines = { steady, killed, frozen, drained, long, longKilled };
  faulty = { mute, garbled, uneven, spare };
  // Of backends that are equally loaded, the first is chosen.
  backends = {
    three: [killed, frozen, steady],
    long: [longKilled, long],
    draining: [drained, steady],
    mute: [mute, spare],
    garbled: [garbled, spare],
    uneven: [uneven],
  };
  const pools = Object.entries(backends).map(([name, list]) => [name, { backends: list.map(({ url }) => url) }]);
  gateway = await startGateway({ pools: Object.fromEntries(pools), session: { stallMs: 2500 } });
  for (const [name, list] of Object.entries(backends)) await allHealthy(gateway, name, list);
});

afterAll(async () => {
  for (const backend of Object.values(faulty ?? {})) backend.stop();
  await Promise.all([gateway?.kill(), ...Object.values(engines ?? {}).map((engine) => engine.kill())]);
});

/** The most words that a client's display lost from one interim to the next. A final between them may leave some open. */
function worstRetreat(live: Live) {
  let settled = 0;
  let shown = 0;
  let worst = 0;
  for (const result of live.results) {
    const count = settled + result.channel.alternatives[0].words.length;
    if (result.is_final) settled = count;
    else [worst, shown] = [Math.max(worst, shown - count), count];
  }
  return worst;
}

describe.concurrent('G1, G4: no socket closes and no word changes', () => {
  test('of three backends, one is killed and one frozen, under 8 streams', async ({ expect }) => {
    const calls = await speakThrough(gateway, { model: 'three', streams: 8, speed: 4 }, async () => {
      engines.frozen.freeze();
      await engines.killed.kill();
    });
    expect(calls.map(({ text }) => text)).toEqual(calls.map(() => whole));
    expect(Math.max(...calls.map(worstRetreat))).toBeLessThanOrEqual(1);
    expect(await gateway.metric('belay_failovers_total', { pool: 'three' })).toBeGreaterThanOrEqual(4);

    engines.frozen.thaw();
    await engines.killed.restart();
    await allHealthy(gateway, 'three', backends.three);
  });

  test('a backend with long chunks is killed', async ({ expect }) => {
    const calls = await speakThrough(gateway, { model: 'long', streams: 6, speed: 4 }, () => engines.longKilled.kill());
    expect(calls.map(({ text }) => text)).toEqual(calls.map(() => whole));
    expect(Math.max(...calls.map(worstRetreat))).toBeLessThanOrEqual(1);
    expect(await gateway.metric('belay_failovers_total', { pool: 'long' })).toBeGreaterThanOrEqual(2);
  });

  test('an engine gets SIGTERM, and speaking and silent sessions leave it', async ({ expect }) => {
    // It waits in mid-word below, where a pong would tell the gateway that its turn is over.
    const speaking = await gateway.connect({ model: 'draining', interim_results: true }, { autoPong: false });
    const others = await Promise.all([1, 2, 3].map(() => gateway.connect({ model: 'draining' })));
    speaking.send(oneTurn.pcm.subarray(0, 48_000));
    await until('first words', () => speaking.results.some(transcript));

    const exited = engines.drained.drain();
    await until('the drain to be seen', () => healthOf(gateway, 'draining')[engines.drained.url] !== 'healthy');
    speaking.send(oneTurn.pcm.subarray(48_000)).send(silence(1.5));
    expect(await exited).toBe(0);

    for (const live of [speaking, ...others]) live.send(oneTurn.pcm);
    expect(await speaking.finish()).toBe(`${oneTurn.text} ${oneTurn.text}`);
    for (const live of others) expect(await live.finish()).toBe(oneTurn.text);
  });
});

describe('a backend that misbehaves', () => {
  test.for([
    ['one that answers pings and stops decoding', 'mute', () => null],
    ['one whose results are not JSON', 'garbled', () => 'Internal error'],
  ] as const)('%s is ejected, and its session moves', async ([, model, spoil], { expect }) => {
    const backend = faulty[model];
    const live = await gateway.connect({ model });
    await until('a leg', () => backend.open);
    backend.spoil = spoil;
    expect(transcript(await live.send(oneTurn.pcm).finalize())).toBe(oneTurn.text);
    expect(healthOf(gateway, model)[backend.url]).toBe('ejected');
    await live.finish();
  });

  test('one whose tokens and timestamps differ in length still gives text', async ({ expect }) => {
    faulty.uneven.spoil = rewrite(({ timestamps }) => ({ timestamps: timestamps.slice(0, 2) }));
    expect(await (await gateway.connect({ model: 'uneven' })).send(oneTurn.pcm).finish()).toBe(oneTurn.text);
  });
});
