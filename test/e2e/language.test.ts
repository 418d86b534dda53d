// A model that knows several languages and names none, as Parakeet does: callsign, with its replies written over.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { type Engine, startEngine, startOfflineEngine } from '../support/engine.js';
import { allHealthy } from '../support/failover.js';
import { FaultyOfflineBackend } from '../support/faulty-offline-backend.js';
import { listen, transcriptions } from '../support/files.js';
import { Flux } from '../support/flux.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { COMPLETED, encodeAs, Realtime } from '../support/realtime.js';
import { clip, silence } from '../support/speech.js';

const GERMAN = 'Ich habe meine Karte gestern im Zug verloren.';
const FRENCH = 'Je voudrais prendre un rendez-vous pour demain.';
const turn = clip('one-turn');
const wav = readFileSync(turn.path);
let engines: Engine[];
let backend: FaultyOfflineBackend;
let gateway: Gateway;

function say(text: string, probability = 1) {
  const tokens = text.split(' ').map((word) => ` ${word}`);
  const result = {
    text,
    tokens,
    timestamps: tokens.map((_, index) => 0.3 + 0.1 * index),
    ys_log_probs: tokens.map(() => Math.log(probability)),
    durations: [],
    lang: '',
  };
  backend.spoil = (reply) => (JSON.parse(reply).text ? JSON.stringify({ ...JSON.parse(reply), ...result }) : reply);
}

const told = () => [...new Set(backend.jobs.flatMap(({ options }) => options.language ?? []))];

beforeAll(async () => {
  engines = await Promise.all([startOfflineEngine({ limit: 16 }), startEngine()]);
  backend = await FaultyOfflineBackend.start(engines[0].url);
  backend.announces = { languages: ['de', 'en', 'fr', 'no', 'he'] };
  const backends = [backend.url];
  gateway = await startGateway({
    pools: {
      many: { backends },
      listed: { backends, languages: ['fr', 'de', 'ja'] },
      french: { backends: [engines[1].url], languages: ['fr'], files: 'many' },
    },
  });
  await allHealthy(gateway, 'many', [backend]);
});
afterAll(async () => {
  backend?.stop();
  await Promise.all([gateway?.kill(), ...engines.map((engine) => engine.kill())]);
});
beforeEach(() => {
  backend.jobs.length = 0;
  say(GERMAN);
});

describe('the language that a model is told', () => {
  test.each([
    [{}, 'en'],
    [{ model: 'listed' }, 'fr'],
    [{ model: 'french' }, 'fr'],
    [{ language: 'nb-NO' }, 'nb-NO'],
    [{ language: 'iw' }, 'he'],
    [{ language: 'DE_at' }, 'de-AT'],
  ])('for a file with %j is %s', async (options, language) => {
    const { results } = await (await listen(gateway, wav, options)).json();
    expect(told()).toEqual([language]);
    expect(results.channels[0].alternatives[0]).not.toHaveProperty('languages');
  });

  test('for a call that names none is English', async () => {
    await (await gateway.connect()).send(turn.pcm).finish();
    expect(told()).toEqual(['en']);
  });

  test.each([{ language: 'ja' }, { language: 'ja', model: 'listed' }])('cannot be %j', async (options) => {
    const reply = await listen(gateway, wav, { model: 'many', ...options });
    expect([reply.status, (await reply.json()).err_code]).toEqual([400, 'UNSUPPORTED_LANGUAGE']);
  });
});

describe('a language that is told from the text', () => {
  test.each([{ detect_language: 'true' }, { language: 'auto' }])("is in Deepgram's reply to %j", async (options) => {
    const { results } = await (await listen(gateway, wav, options)).json();
    expect(results.channels[0]).toMatchObject({ detected_language: 'de', alternatives: [{ languages: ['de'] }] });
    expect(told()).toEqual([]);
  });

  test("is in OpenAI's replies unasked", async () => {
    const reply = await (await transcriptions(gateway, wav, { response_format: 'verbose_json' })).json();
    expect(reply).toMatchObject({ language: 'de', languages: [{ code: 'de' }] });
    const client = await Realtime.connect(gateway.url, await token());
    client.append(encodeAs('audio/pcm', Buffer.concat([turn.pcm, silence(1)])));
    expect(await client.wait(COMPLETED)).toMatchObject([{ languages: [{ code: 'de' }] }]);
    client.socket.close();
  });

  test("is in Flux's turns", async () => {
    const flux = (await Flux.connect(gateway, { model: 'flux-general-multi' })).send(turn.pcm, silence(1));
    expect(await flux.wait('EndOfTurn')).toMatchObject([{ languages: ['de'] }]);
    await flux.finish();
  });

  test("is one of the model's", async () => {
    say('Ieri ho perso la mia carta sul treno per Milano.');
    const { results } = await (await listen(gateway, wav, { detect_language: 'true' })).json();
    expect(results.channels[0].detected_language).not.toBe('it');
  });

  test('follows a call, is not decided by a short answer, and never goes back to the model', async () => {
    const live = await gateway.connect({ detect_language: true, endpointing: false });
    const languages = [];
    for (const text of ['Sí.', GERMAN, 'Okay, thank you.', FRENCH]) {
      say(text);
      await live.send(turn.pcm).finalize();
      languages.push(live.messages.findLast(({ type }) => type === 'Results').channel.alternatives[0].languages);
    }
    await live.finish();
    expect([languages, told()]).toEqual([[undefined, ['de'], ['de'], ['fr']], []]);
  });
});

test.each([
  ['many', false],
  ['nova-2-phonecall', false],
  ['gpt-4o-mini-transcribe', false],
  ['mnay', true],
  ['nova3', true],
])('model=%s is warned of: %s', async (model, warned) => {
  const replies = [await listen(gateway, wav, { model }), await transcriptions(gateway, wav, { model })];
  expect(replies.map(({ headers }) => headers.get('belay-ignored'))).toEqual(Array(2).fill(warned ? 'model' : null));
  const live = await gateway.connect({ model });
  await live.finish();
  expect(JSON.stringify(live.messages).includes('no pool has that name')).toBe(warned);
});

test.each([
  [0.99, 1],
  [0.5, 0],
])('words with a confidence of %d, in a voice too faint to notice, bring %d SpeechStarted', async (sure, count) => {
  say(GERMAN, sure);
  const faint = Buffer.from(turn.samples.map((sample) => sample / 150).buffer);
  const live = await gateway.connect({ vad_events: true });
  expect(await live.send(silence(1)).send(faint).finish()).toContain('karte');
  expect(live.messages.filter(({ type }) => type === 'SpeechStarted')).toHaveLength(count);
});
