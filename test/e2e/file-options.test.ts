import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { DEEPGRAM_DOOR, eventsOf, listen, repeatedWav, stereoWav, transcriptions } from '../support/files.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { freePort, until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';

const [three, one] = [clip('three-turns'), clip('one-turn')];
const turns = three.phrases.map(({ text }) => text);
const mono = readFileSync(three.path);
/** The second person comes in while the first is in their first turn. */
const call = stereoWav(three.pcm, Buffer.concat([silence(1), one.pcm]));
const spoken = [
  [0, turns[0]],
  [1, one.text],
  [0, turns[1]],
  [0, turns[2]],
] as const;

let engine: Engine;
let gateway: Gateway;

beforeAll(async () => {
  engine = await startEngine({ limit: 64 });
  const backends = [engine.url];
  gateway = await startGateway({
    pools: { english: { backends, languages: ['en'] }, french: { backends, languages: ['fr'] } },
  });
});
afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

const deepgram = async (file: Buffer, query: string) =>
  (await listen(gateway, file, [...new URLSearchParams(query)])).json();
const openAi = (file: Buffer, query: string) => transcriptions(gateway, file, [...new URLSearchParams(query)]);

describe.concurrent("Deepgram's API", () => {
  test('multichannel gives each channel the text that it has alone', async ({ expect }) => {
    const { metadata, results } = await deepgram(call, 'multichannel=true&utterances=true');
    expect(metadata).toMatchObject({ channels: 2, duration: three.seconds });
    expect(metadata.warnings).toBeUndefined();
    expect(results.channels.map(({ alternatives }) => alternatives[0].transcript)).toEqual([three.text, one.text]);
    expect(results.utterances.map(({ channel, transcript }) => [channel, transcript])).toEqual(spoken);
  });

  test.for(['diarize_model=latest', 'diarize=false&diarize_model=v2'])(
    '%s is as diarize=true',
    async (query, { expect }) => {
      const [given, plain] = await Promise.all([deepgram(call, query), deepgram(call, 'diarize=true')]);
      const speakers = ({ results }) => results.channels[0].alternatives[0].words.map(({ speaker }) => speaker);
      expect([speakers(given), given.metadata.warnings]).toEqual([speakers(plain), undefined]);
    },
  );

  test('diarize gives one transcript, with a speaker for each channel', async ({ expect }) => {
    const { results } = await deepgram(call, 'diarize=true&utterances=true&paragraphs=true');
    const [
      {
        alternatives: [{ transcript, words, paragraphs }],
      },
      ...others
    ] = results.channels;
    expect([transcript, others]).toEqual([spoken.map(([, text]) => text).join(' '), []]);
    expect(words.map(({ speaker }) => speaker)).toEqual(
      spoken.flatMap(([speaker, text]) => text.split(' ').map(() => speaker)),
    );
    expect(results.utterances.map(({ speaker, transcript }) => [speaker, transcript])).toEqual(spoken);
    expect(paragraphs.paragraphs.map(({ speaker }) => speaker)).toEqual([0, 1, 0, 0]);
    expect(paragraphs.transcript).toBe(
      `\nSpeaker 0: ${turns[0]}\n\nSpeaker 1: ${one.text}\n\nSpeaker 0: ${turns[1]}\n\nSpeaker 0: ${turns[2]}`,
    );
  });

  test.for([
    ['mono', mono],
    ['two equal channels', stereoWav(three.pcm, three.pcm)],
  ] as const)('diarize on %s is ignored, with a warning', async ([, file], { expect }) => {
    const reply = await deepgram(file, 'diarize=true');
    expect(DEEPGRAM_DOOR.textOf(reply)).toBe(three.text);
    expect(reply.results.channels[0].alternatives[0].words[0]).not.toHaveProperty('speaker');
    expect(reply.metadata.warnings).toEqual([expect.objectContaining({ parameter: 'diarize' })]);
  });

  test('a long pause starts a paragraph', async ({ expect }) => {
    const { paragraphs } = (await deepgram(mono, 'paragraphs=true')).results.channels[0].alternatives[0].paragraphs;
    expect(paragraphs.map(({ sentences }) => sentences.map(({ text }) => text))).toEqual([
      turns.slice(0, 2),
      [turns[2]],
    ]);
    expect(paragraphs[0]).toMatchObject({ num_words: 8, end: paragraphs[0].sentences[1].end });
  });

  test('utt_split sets the pause between utterances', async ({ expect }) => {
    const count = async (split: string) =>
      (await deepgram(mono, `utterances=true&utt_split=${split}`)).results.utterances.length;
    expect([await count('5'), await count('0.8')]).toEqual([1, 3]);
    expect((await deepgram(mono, 'utt_split=soon')).err_msg).toMatch(/^utt_split: /);
  });

  test('options that had no effect, and audio that was not read, are warned of', async ({ expect }) => {
    const { metadata, results } = await deepgram(
      mono.subarray(0, -8000),
      'summarize=v2&utt_split=1&detect_language=true',
    );
    expect(metadata.warnings.map(({ parameter }) => parameter).sort()).toEqual([
      'detect_language',
      'file',
      'summarize',
      'utt_split',
    ]);
    expect(results.channels[0].detected_language).toBe('en');
  });
});

describe.concurrent("OpenAI's API", () => {
  test('diarized_json has a letter for each channel, whole or streamed', async ({ expect }) => {
    const lettered = spoken.map(([channel, text]) => ['AB'[channel], text]);
    const { segments } = await (await openAi(call, 'response_format=diarized_json')).json();
    expect(segments.map(({ speaker, text }) => [speaker, text])).toEqual(lettered);
    const events = eventsOf(await (await openAi(call, 'response_format=diarized_json&stream=true')).text());
    expect(events.slice(0, -1)).toEqual(segments);
  });

  test('diarized_json on mono with no speaker model names nobody, and warns', async ({ expect }) => {
    const reply = await openAi(mono, 'response_format=diarized_json');
    expect(reply.headers.get('belay-warnings')).toMatch(/mono/);
    expect((await reply.json()).segments.map(({ speaker }) => speaker)).toEqual(['unknown', 'unknown', 'unknown']);
  });

  test('text options reach a form, and a prompt that is not a glossary is warned of', async ({ expect }) => {
    const reply = await openAi(
      mono,
      'replace[]=hello:hi&replace[]=goodbye:bye&redact=numbers&prompt=This is a long call about nothing',
    );
    expect((await reply.json()).text).toMatch(/^hi (?!.*five).*\[REDACTED\].* thanks bye$/);
    expect(reply.headers.get('belay-ignored')).toBe('prompt');
  });

  test('subtitles name the speakers', async ({ expect }) => {
    const cues = await (await openAi(call, 'response_format=vtt&diarize=true')).text();
    expect(cues.match(/^<v .*/gm)).toEqual(spoken.map(([channel, text]) => `<v Speaker ${'AB'[channel]}>${text}`));
  });

  test('stream=true gives a delta for each turn', async ({ expect }) => {
    const events = eventsOf(await (await openAi(mono, 'stream=true')).text());
    expect(events.slice(0, -1).map(({ delta }) => delta)).toEqual([turns[0], ` ${turns[1]}`, ` ${turns[2]}`]);
  });

  test('stream=true gives a refusal its status, and a later failure as an event', async ({ expect }) => {
    expect((await openAi(Buffer.from('%PDF-1.7 and so on, for a while'), 'stream=true')).status).toBe(415);
    const reply = await openAi(repeatedWav(three.pcm, 12).subarray(0, 6 * three.pcm.length), 'stream=true');
    const events = eventsOf(await reply.text());
    expect([reply.status, events[0].delta]).toEqual([200, turns[0]]);
    expect(events.at(-1)).toMatchObject({ type: 'error', error: { code: 'DATA-0000' } });
  });

  test.for([
    ['languages[]=fr', 'french'],
    ['languages[]=de&languages[]=fr', 'french'],
    ['languages[]=en&languages[]=fr', 'english'],
  ])('%s chooses the pool', async ([query, pool], { expect }) => {
    const id = (await openAi(mono, query)).headers.get('dg-request-id');
    expect(await until('the log line', () => gateway.logs.find(({ session }) => session === id))).toMatchObject({
      pool,
    });
  });

  test('languages[] that no pool serves are refused', async ({ expect }) => {
    const { error } = await (await openAi(mono, 'languages[]=de&languages[]=it')).json();
    expect(error.code).toBe('UNSUPPORTED_LANGUAGE');
  });

  test('a translation is refused where no pool can make one', async ({ expect }) => {
    const reply = await transcriptions(gateway, mono, {}, 'acme', '/v1/audio/translations');
    expect([reply.status, (await reply.json()).error.message]).toEqual([
      400,
      expect.stringContaining('cannot translate'),
    ]);
  });
});

test('detect_language is not ignored while a pool that might detect has never answered', async ({
  expect,
  onTestFinished,
}) => {
  const starting = { backends: [`ws://127.0.0.1:${await freePort()}`] };
  const early = await startGateway({ pools: { english: { backends: [engine.url], languages: ['en'] }, starting } });
  onTestFinished(() => early.kill());
  const replies = [await listen(early, mono, { detect_language: 'true' }), await listen(early, mono)];
  expect(replies.map(({ status }) => status)).toEqual([503, 200]);
});
