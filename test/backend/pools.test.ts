import { expect, test } from 'vitest';
import { Pools } from '../../src/backend/pools.js';
import { configSchema } from '../../src/config/schema.js';
import type { Slots } from '../../src/store/slots.js';
import { logger } from './harness.js';

const backends = ['ws://127.0.0.1:1'];
/** No canary gets a slot, so no backend is dialled. */
async function poolsOf(configs: object) {
  const pools = new Pools({ take: async () => null } as unknown as Slots, logger);
  await (await pools.prepare(configSchema.parse({ pools: configs }))).apply();
  pools.stop();
  return pools;
}
const pools = await poolsOf({
  english: { backends, aliases: ['nova-*'], languages: ['en'] },
  medical: { backends, aliases: ['*-med*al', 'whisper-1'], languages: ['en'] },
  portuguese: { backends, languages: ['pt-PT'] },
  brazilian: { backends, languages: ['pt-BR'] },
  others: { backends, languages: ['no', 'he', 'jw'] },
});

test.each([
  [undefined, undefined, 'english'],
  ['unheard-of', undefined, 'english'],
  ['medical', 'en-US', 'medical'],
  ['whisper-1', undefined, 'medical'],
  ['whisper-12', undefined, 'english'],
  ['base-medical', 'EN_gb', 'medical'],
  ['nova-3-medical', undefined, 'english'],
  ['nova-3', 'pt-BR', 'brazilian'],
  [undefined, 'pt', 'portuguese'],
  [undefined, 'por-BR', 'brazilian'],
  [undefined, 'nb-NO', 'others'],
  [undefined, 'iw', 'others'],
  [undefined, 'jv', 'others'],
  [undefined, 'auto', 'english'],
])('model %s and language %s go to %s', (model, language, name) => {
  expect(pools.choose(model, language).name).toBe(name);
});

test.each([
  ['en, fr', 'give each one by itself'],
  ['en fr', 'give each one by itself'],
  ['English', 'is not the code of a language'],
])('a config that lists the language %j is refused by cause', (language, cause) => {
  expect(() => configSchema.parse({ pools: { a: { backends, languages: [language] } } })).toThrow(cause);
});

test('a language that is not served is refused, with those that are', () => {
  expect(() => pools.choose('nova-3', 'enm')).toThrow(/use one of en, pt-PT, pt-BR, no, he, jv$/);
  expect(() => pools.choose('medical', 'pt')).toThrow(expect.objectContaining({ code: 'UNSUPPORTED_LANGUAGE' }));
});

test('`multi` asks for no language, unless a pool lists it or lists none', async () => {
  expect(pools.choose('whisper-1', 'multi').name).toBe('medical');
  const mixed = await poolsOf({ english: { backends, languages: ['en'] }, any: { backends } });
  expect(mixed.choose(undefined, 'multi').name).toBe('any');
});

test('a tenant gets the first pool that it may use, unless it names another or only another serves it', async () => {
  const both = await poolsOf({
    first: { backends, aliases: ['nova-*'], languages: ['en', 'de'] },
    second: { backends, aliases: ['nova-*'], languages: ['en'] },
  });
  const choose = (model?: string, language?: string) => both.choose(model, language, (name) => name === 'second').name;
  expect([choose(), choose('nova-3', 'en-US'), choose('first'), choose('nova-3', 'de')]).toEqual([
    'second',
    'second',
    'first',
    'first',
  ]);
});

test("a file goes to its pool's files pool, unless that lacks its language", async () => {
  const linked = await poolsOf({ live: { backends, files: 'whole' }, whole: { backends, languages: ['en'] } });
  const poolOf = (language?: string) => linked.forFile(linked.choose(), language).name;
  expect([poolOf(), poolOf('en-GB'), poolOf('de')]).toEqual(['whole', 'whole', 'live']);
});

test.each([
  [{ a: { backends, secondPass: 'b' } }, /no pool is named .*b/],
  [{ a: { backends, files: 'constructor' } }, /no pool is named/],
  [{ a: { backends, fallback: 'a' } }, /cannot name itself/],
  [{ a: { backends, files: 'b' }, b: { backends, runtime: 'streaming' } }, /is a streaming pool/],
  [{ a: { backends, fallback: 'b' }, b: { backends, fallback: 'c' }, c: { backends } }, /is a streaming pool/],
  [{ a: { backends, runtime: 'offline', secondPass: 'b' }, b: { backends } }, /only a streaming pool can have/],
])('a bad link between pools is refused with its cause: %j', (configs, cause) => {
  const issues = configSchema.safeParse({ pools: configs }).error?.issues;
  expect(issues?.map(({ message }) => message)).toEqual([expect.stringMatching(cause)]);
});

test.each([
  [{ aliases: ['other'], gateSilence: false, fallback: 'others' }, true],
  [{ chunkMs: 160 }, false],
  [{ settingOfALaterRelease: 1 }, false],
])('a running pool takes %j at a reload with no new canaries: %s', async (changes, taken) => {
  const { backends: running, config } = pools.choose();
  expect(await running.canTake({ ...config, ...changes }, undefined, running.services.stallMs)).toBe(taken);
});
