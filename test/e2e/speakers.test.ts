import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DeepgramClient } from '@deepgram/sdk';
import OpenAI from 'openai';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Engine, startEngine, startOfflineEngine } from '../support/engine.js';
import { converted, eventsOf, listen, repeatedWav, stereoWav, transcriptions } from '../support/files.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { belay, until } from '../support/processes.js';
import { muffled, writeSpeakerModel } from '../support/speaker-model.js';
import { clip, silence } from '../support/speech.js';
import { TenantSite } from '../support/tenant-site.js';

const turn = clip('one-turn');
const [ann, bob] = [turn.pcm, muffled(turn)].map((pcm) => Buffer.concat([pcm, silence(0.4)]));
const talk = Buffer.concat([ann, bob, ann]);
const wav = repeatedWav(talk, 1);
const labels = (...turns: unknown[]) => turns.flatMap((speaker) => turn.text.split(' ').map(() => speaker));
const speakersOf = (words: { speaker?: unknown }[]) => words.map(({ speaker }) => speaker);
const dataUrl = (bytes: Buffer) => `data:audio/wav;base64,${bytes.toString('base64')}`;
const known = (name: string, reference: string): [string, string][] => [
  ['known_speaker_names[]', name],
  ['known_speaker_references[]', reference],
];

const folder = mkdtempSync(join(tmpdir(), 'belay-speakers-'));
const site = new TenantSite();
let offline: Engine;
let streaming: Engine;
let gateway: Gateway;

beforeAll(async () => {
  const model = join(folder, 'speakers.onnx');
  await writeSpeakerModel(model);
  [offline, streaming] = await Promise.all([startOfflineEngine({ args: [`--speaker-model=${model}`] }), startEngine()]);
  gateway = await startGateway({
    outbound: { allow: [(await site.start()).origin] },
    pools: {
      offline: { backends: [offline.url] },
      helped: { backends: [streaming.url], files: 'offline' },
      alone: { backends: [streaming.url] },
    },
  });
});
afterAll(async () => {
  await Promise.all([gateway?.kill(), offline?.kill(), streaming?.kill()]);
  site.stop();
  rmSync(folder, { recursive: true });
});

const vectorsMade = () => offline.metric('belay_engine_jobs_total{outcome="voice"}').catch(() => 0);
const deepgram = async (file: Buffer, options = {}) =>
  (await listen(gateway, file, { diarize: 'true', ...options })).json();
const deepgramSdk = async () => new DeepgramClient({ apiKey: await token(), baseUrl: gateway.url }).listen.v1;
const wordsOf = ({ results }) => results.channels[0].alternatives[0].words;

describe('a file', () => {
  test('has the same speakers in its words, utterances and paragraphs', async () => {
    const reply = await deepgram(wav, { utterances: 'true', paragraphs: 'true' });
    expect(speakersOf(wordsOf(reply))).toEqual(labels(0, 1, 0));
    for (const word of wordsOf(reply)) expect(word.speaker_confidence).toBeGreaterThan(0.5);
    expect(speakersOf(reply.results.utterances)).toEqual([0, 1, 0]);
    expect(speakersOf(reply.results.channels[0].alternatives[0].paragraphs.paragraphs)).toEqual([0, 1, 0]);
    expect(reply.metadata.warnings).toBeUndefined();
  });

  test("has speakers for Deepgram's SDK", async () => {
    const { results } = await (await deepgramSdk()).media.transcribeFile(wav, { diarize: true, utterances: true });
    expect(speakersOf(wordsOf({ results }))).toEqual(labels(0, 1, 0));
    expect(speakersOf(results.utterances)).toEqual([0, 1, 0]);
  });

  test('has speakers in its callback, whether it was uploaded or linked', async () => {
    for (const file of [wav, site.link(wav)]) {
      const { body } = await site.delivered(await site.submit(gateway, file, 'acme', { diarize: 'true' }));
      expect(speakersOf(wordsOf(body))).toEqual(labels(0, 1, 0));
    }
  });

  test('whose two channels are the same is taken as mono', async () => {
    expect(speakersOf(wordsOf(await deepgram(stereoWav(talk, talk))))).toEqual(labels(0, 1, 0));
  });

  test('costs no vector if its channels differ, or if it does not ask', async () => {
    const before = await vectorsMade();
    expect(before).toBeGreaterThan(0);
    const call = stereoWav(ann, Buffer.concat([silence(3), ann]));
    expect(speakersOf(wordsOf(await deepgram(call)))).toEqual(labels(0, 1));
    expect(wordsOf(await deepgram(wav, { diarize: 'false' }))[0]).not.toHaveProperty('speaker');
    expect(await vectorsMade()).toBe(before);
  });

  test("names a known speaker for OpenAI's SDK, and gives the other a letter that is nobody's name", async () => {
    const client = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: await token() });
    const reply = await client.audio.transcriptions.create({
      file: new File([wav], 'talk.wav'),
      model: 'gpt-4o-transcribe-diarize',
      response_format: 'diarized_json',
      known_speaker_names: ['A'],
      known_speaker_references: [dataUrl(repeatedWav(bob, 1))],
    });
    expect(speakersOf(reply.segments)).toEqual(['B', 'A', 'B']);
  });

  test('names a speaker whose reference is an M4A, which ffmpeg reads from disk', async () => {
    writeFileSync(join(folder, 'bob.wav'), repeatedWav(bob, 1));
    const reference = known('Bob', dataUrl(converted(join(folder, 'bob.wav'), 'm4a', '-c:a', 'alac')));
    const reply = await transcriptions(gateway, wav, [['response_format', 'diarized_json'], ...reference]);
    expect(await reply.json()).toMatchObject({ segments: [{ speaker: 'A' }, { speaker: 'Bob' }, { speaker: 'A' }] });
  });

  test('names a channel, in streamed events', async () => {
    const call = stereoWav(ann, Buffer.concat([silence(3), bob]));
    const options = [
      ...new URLSearchParams('response_format=diarized_json&stream=true'),
      ...known('Bob', dataUrl(repeatedWav(bob, 1))),
    ];
    const events = eventsOf(await (await transcriptions(gateway, call, options)).text());
    expect(speakersOf(events.slice(0, -1))).toEqual(['A', 'Bob']);
  });

  test('has a cue for each speaker, in which a name stays text', async () => {
    const options = [
      ...new URLSearchParams('response_format=vtt&diarize=true'),
      ...known('<b>', dataUrl(repeatedWav(bob, 1))),
    ];
    const cues = await (await transcriptions(gateway, wav, options)).text();
    expect(cues.match(/^<v [^>]*>/gm)).toEqual(['<v Speaker A>', '<v &lt;b&gt;>', '<v Speaker A>']);
  });

  test.for([
    ['too short', known('Ann', dataUrl(repeatedWav(ann.subarray(0, 32_000), 1)))],
    ['too long', known('Ann', dataUrl(repeatedWav(ann, 4)))],
    ['not audio', known('Ann', dataUrl(Buffer.from('a shopping list')))],
    ['no speech', known('Ann', dataUrl(repeatedWav(silence(3), 1)))],
    ['a data URL', known('Ann', 'ann.wav')],
    ['one for each', known('Ann', 'ann.wav').slice(0, 1)],
  ] as const)('with a bad reference is refused: %s', async ([why, fields]) => {
    const reply = await transcriptions(gateway, wav, [['response_format', 'diarized_json'], ...fields]);
    expect([reply.status, (await reply.json()).error.message]).toEqual([400, expect.stringContaining(why)]);
  });
});

describe('a call', () => {
  test.for(['offline', 'helped'])('on the %s pool has a speaker in each word of each answer', async (model) => {
    const live = await gateway.connect({ model, diarize: true, endpointing: false });
    for (const pcm of [ann, bob, ann]) await live.send(pcm).finalize();
    await live.finish();
    expect(speakersOf(live.words)).toEqual(labels(0, 1, 0));
    expect(live.words[0]).not.toHaveProperty('speaker_confidence');
  });

  test("has speakers for Deepgram's SDK", async () => {
    const socket = await (await deepgramSdk()).connect({
      model: 'nova-3',
      encoding: 'linear16',
      sample_rate: 16_000,
      diarize: 'true',
    });
    const words = [];
    socket.on('message', (message) => message.is_final && words.push(...message.channel.alternatives[0].words));
    const closed = new Promise((resolve) => socket.on('close', resolve));
    await socket.connect().waitForOpen();
    socket.sendMedia(talk);
    socket.sendCloseStream({ type: 'CloseStream' });
    await closed;
    expect(speakersOf(words)).toEqual(labels(0, 1, 0));
  });

  test('on a pool with no speaker model gets no speakers, and a warning', async () => {
    const live = await gateway.connect({ model: 'alone', diarize: true });
    await live.send(ann).finish();
    expect(speakersOf(live.words)).toEqual(labels(undefined));
    expect(live.messages.at(-1)).toMatchObject({ warnings: [{ parameter: 'diarize' }] });
  });

  test('that resumes goes on with labels that were not used before', async () => {
    const first = await gateway.connect({ diarize: true, endpointing: false });
    const { belay: field } = await first.send(Buffer.concat([ann, bob])).finalize();
    first.reset();
    const second = await gateway.connect({ diarize: true, resume: field?.checkpoint });
    await second
      .send(Buffer.concat([ann, bob, ann]).subarray(2 * Math.round((field?.replay_from ?? 0) * 16_000)))
      .finish();
    expect(speakersOf(second.words)).toEqual(labels(2));
  });

  test('from `belay transcribe --diarize` has a line for each turn', async () => {
    writeFileSync(join(folder, 'talk.wav'), wav);
    const command = belay([
      'transcribe',
      '--diarize',
      '--url',
      gateway.url,
      '--token',
      await token(),
      join(folder, 'talk.wav'),
    ]);
    await command.exited;
    expect(command.stdout.match(/^Speaker \d(?=: )/gm)).toEqual(['Speaker 0', 'Speaker 1', 'Speaker 0']);
  });

  test('keeps its words while the helper is down, and its labels after that', async () => {
    const [own, helped] = await Promise.all(
      ['offline', 'helped'].map((model) => gateway.connect({ model, diarize: true, endpointing: false })),
    );
    for (const live of [own, helped]) await live.send(Buffer.concat([ann, bob])).finalize();
    await offline.kill();
    await helped.send(ann).finalize();
    await offline.restart();
    await until('the engine to be back', () =>
      gateway.connect().then(
        (live) => live.finish().then(() => true),
        () => false,
      ),
    );
    for (const live of [own, helped]) await live.send(Buffer.concat([bob, ann])).finish();
    expect(speakersOf(own.words)).toEqual(labels(0, 1, 1, 0));
    expect(speakersOf(helped.words)).toEqual(labels(0, 1, undefined, 1, 0));
    expect(helped.messages.at(-1)).toMatchObject({ warnings: [{ parameter: 'speaker' }] });
  });
});
