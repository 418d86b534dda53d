import { afterAll, beforeAll, expect, test } from 'vitest';
import { locateModel } from '../../src/models/locate.js';
import { type Engine, startEngine, startOfflineEngine } from '../support/engine.js';
import { converted, DEEPGRAM_DOOR, eventsOf, listen, repeatedWav, transcriptions } from '../support/files.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { joinedClips, samplesOf } from '../support/prompts.js';
import { silence } from '../support/speech.js';

const pcmOf = (prompt: string) => converted(`/usr/share/asterisk/sounds/${prompt}.g722`, 'raw', '-f', 's16le');
const spanish = repeatedWav(pcmOf('es_MX_f_Allison/vm-intro'), 1);
const SENTENCE = 'You are currently the only person in this conference.';

let engines: Engine[];
let gateway: Gateway;

beforeAll(async () => {
  engines = await Promise.all([startEngine(), startOfflineEngine({ model: await locateModel('whisper-base') })]);
  const [streaming, whisper] = engines.map(({ url }) => [url]);
  gateway = await startGateway({
    pools: { english: { backends: streaming, languages: ['en'] }, whisper: { backends: whisper } },
  });
});
afterAll(() => Promise.all([gateway?.kill(), ...engines.map((engine) => engine.kill())]));

test('detect_language finds the pool that can, and names the language', async () => {
  const reply = await (await listen(gateway, spanish, { detect_language: 'true' })).json();
  expect(reply.results.channels[0]).toMatchObject({ detected_language: 'es', language_confidence: 1 });
  expect(DEEPGRAM_DOOR.textOf(reply)).toMatch(/mensaje después del tono/);
  expect(reply.metadata.warnings).toEqual([expect.objectContaining({ parameter: 'confidence', type: 'unavailable' })]);
});

test('with language=multi, each phrase is written as it was spoken', async () => {
  const prompts = ['en_US_f_Allison/ss-noservice', 'es_MX_f_Allison/conf-getpin'];
  const pcm = joinedClips(prompts.map((name) => samplesOf(`/usr/share/asterisk/sounds/${name}.g722`)));
  const reply = await (await listen(gateway, repeatedWav(pcm, 1), { model: 'whisper', language: 'multi' })).json();
  expect(DEEPGRAM_DOOR.textOf(reply)).toMatch(/not in service.*conferencia/is);
});

test('verbose_json names the one of languages[] that was spoken', async () => {
  const fields = new URLSearchParams('response_format=verbose_json&languages[]=en&languages[]=es');
  expect(await (await transcriptions(gateway, spanish, [...fields])).json()).toMatchObject({ language: 'es' });
});

test('a translation is in English, unless the model that is named cannot make one', async () => {
  const translate = (model: string) => transcriptions(gateway, spanish, { model }, 'acme', '/v1/audio/translations');
  expect((await (await translate('whisper-1')).json()).text).toMatch(/your message/);
  expect((await translate('english')).status).toBe(400);
});

test("a translation's language is that of its text", async () => {
  const reply = await transcriptions(
    gateway,
    spanish,
    { response_format: 'verbose_json' },
    'acme',
    '/v1/audio/translations',
  );
  expect(await reply.json()).toMatchObject({ task: 'translate', language: 'english' });
});

test('stream=true gives the pieces in order', async () => {
  const file = repeatedWav(Buffer.concat([pcmOf('en_US_f_Allison/conf-onlyperson'), silence(12)]), 3);
  const events = eventsOf(await (await transcriptions(gateway, file, { model: 'whisper', stream: 'true' })).text());
  expect(events.map(({ delta }) => delta)).toEqual([SENTENCE, ` ${SENTENCE}`, ` ${SENTENCE}`, undefined]);
  expect(events[3].text).toBe(Array(3).fill(SENTENCE).join(' '));
});
