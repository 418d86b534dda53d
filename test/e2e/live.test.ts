import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { DeepgramClient } from '@deepgram/sdk';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { serverMessage } from '../../src/protocol/deepgram.js';
import { type Engine, modelAlone, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { until } from '../support/processes.js';
import { clip, SAMPLE_RATE, silence } from '../support/speech.js';

const ENCODERS = { short: 'encoder.onnx', long: 'encoder-1280.onnx' } as const;
const [oneWord, oneTurn, threeTurns] = [clip('one-word'), clip('one-turn'), clip('three-turns')];

let engines: Engine[];
let gateway: Gateway;

beforeAll(async () => {
  engines = await Promise.all(Object.values(ENCODERS).map((encoder) => startEngine({ encoder })));
  const pools = { short: { backends: [engines[0].url] }, long: { backends: [engines[1].url] } };
  gateway = await startGateway({ pools, limits: { tenants: { alone: { streams: 1 } } } });
});

afterAll(() => Promise.all([gateway?.kill(), ...engines.map((engine) => engine.kill())]));

/** The text up to each `speech_final`. */
function turns(live: Live) {
  const texts = live.finals.map((final) => `${transcript(final)}${final.speech_final ? '\n' : ''}`);
  return texts
    .join(' ')
    .split('\n')
    .map((turn) => turn.trim().replace(/ +/g, ' '))
    .filter(Boolean);
}

function noise(seconds: number) {
  let seed = 1;
  const next = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return (seed / 2_147_483_647 - 0.5) * 6000;
  };
  return Buffer.from(Int16Array.from({ length: seconds * SAMPLE_RATE }, next).buffer);
}

/** Half the rate, in G.711 mu-law. */
function telephone(samples: Int16Array) {
  return Uint8Array.from({ length: Math.floor(samples.length / 2) }, (_, index) => {
    const sample = ((samples[2 * index - 1] ?? 0) + 2 * samples[2 * index] + samples[2 * index + 1]) >> 2;
    const biased = Math.min(Math.abs(sample), 32_635) + 0x84;
    const exponent = 24 - Math.clz32(biased);
    return ~((sample < 0 ? 0x80 : 0) | (exponent << 4) | ((biased >> (exponent + 3)) & 15));
  });
}

/** For 16 kHz mono PCM16, with a LIST chunk, and the lengths of zero that a recorder writes before it knows them. */
function streamingWavHeader() {
  const format = Buffer.from('1000000001000100803e0000007d000002001000', 'hex').toString('latin1');
  return Buffer.from(`RIFF\0\0\0\0WAVEfmt ${format}LIST\x04\0\0\0INFOdata\0\0\0\0`, 'latin1');
}

describe.concurrent.for(['short', 'long'] as const)('with %s chunks', (model) => {
  const connect = (query = {}) => gateway.connect({ model, ...query });

  test('G2: every Finalize gets one answer, in order, empty if need be', async ({ expect }) => {
    const live = await connect();
    await live.finalize();
    await live.send(oneWord.pcm).finalize();
    await live.finalize();
    live.control('Finalize').control('Finalize');
    await live.finish();
    expect(live.answers.map(transcript)).toEqual(['', 'yes', '', '', '']);
    for (const answer of live.answers) expect(answer).toMatchObject({ is_final: true, speech_final: true });
  });

  test('G2: each Finalize closes exactly the audio before it', async ({ expect }) => {
    const live = await connect();
    live.send(oneTurn.pcm, oneTurn.pcm.length).control('Finalize').send(oneWord.pcm).control('Finalize');
    await live.finish();
    expect(live.answers.map(transcript)).toEqual(['hello four seven tango november', 'yes']);
    expect(live.answers[1].start).toBeCloseTo(oneTurn.seconds, 6);
    expect(live.answers[1].duration).toBeCloseTo(oneWord.seconds, 6);
  });

  test('CloseStream gives the last word whole, then Metadata, then 1000', async ({ expect }) => {
    const live = await connect();
    expect(await live.send(oneTurn.pcm).finish()).toBe(oneTurn.text);
    expect(live.finals).toHaveLength(1);
    expect(live.messages.at(-1)).toMatchObject({
      type: 'Metadata',
      request_id: live.headers['dg-request-id'],
      duration: oneTurn.seconds,
      channels: 1,
      sha256: createHash('sha256').update(oneTurn.pcm).digest('hex'),
    });
  });

  test('a word that is the first thing on a connection', async ({ expect }) => {
    const live = await connect();
    expect(transcript(await live.send(oneWord.pcm).finalize())).toBe('yes');
    await live.finish();
  });

  test('frames that split samples, with empty ones between', async ({ expect }) => {
    const live = await connect();
    for (let at = 0, frame = 0; at < oneTurn.pcm.length; frame++) {
      const size = [161, 0, 51, 0, 1, 0][frame % 6];
      live.socket.send(oneTurn.pcm.subarray(at, at + size));
      at += size;
    }
    expect(await live.finish()).toBe(oneTurn.text);
  });

  test("G3: finals tile the audio, and word times keep to the clip's clock", async ({ expect }) => {
    const live = await connect({ endpointing: false, interim_results: true });
    let sent = 0;
    for (const { end } of threeTurns.phrases) {
      const upTo = Math.round((end + 0.2) * SAMPLE_RATE) * 2;
      await live.send(threeTurns.pcm.subarray(sent, upTo)).finalize();
      sent = upTo;
    }
    expect(await live.finish()).toBe(threeTurns.text);

    const starts = live.words.map(({ start }) => start);
    expect(starts).toEqual(starts.toSorted((a, b) => a - b));
    const spans = threeTurns.phrases.flatMap((phrase) => phrase.text.split(' ').map(() => phrase));
    for (const [index, word] of live.words.entries()) {
      expect(word.start).toBeGreaterThan(spans[index].start - 0.35);
      expect(word.end).toBeLessThan(spans[index].end + 0.35);
    }
    let reached = 0;
    for (const { start, duration } of live.finals) {
      expect(start).toBeCloseTo(reached, 6);
      reached = start + duration;
    }
    for (const message of live.messages) expect(serverMessage.parse(message)).toEqual(message);
  });

  test('short pauses do not add up to an endpoint', async ({ expect }) => {
    const { pcm, samples } = clip('short-pauses');
    const live = await connect({ endpointing: 700 });
    await live.send(pcm).send(silence(1)).finish();
    expect(turns(live)).toEqual([modelAlone(samples, ENCODERS[model])]);
  });

  test('a turn ends once in steady noise', async ({ expect }) => {
    const live = await connect({ endpointing: 300 });
    live.send(oneTurn.pcm).send(noise(5));
    await until('the turn to end', () => live.finals.some((final) => final.speech_final));
    await live.finish();
    expect(live.finals.slice(0, -1).filter((final) => final.speech_final)).toHaveLength(1);
    expect(turns(live)).toEqual([oneTurn.text]);
  });

  test('a client that stops sending gets its final', async ({ expect }) => {
    const live = await connect();
    live.send(oneWord.pcm).control('KeepAlive');
    const final = await until('a final', () => live.finals[0]);
    expect(transcript(final)).toBe('yes');
    expect(final).toMatchObject({ speech_final: true, from_finalize: false });
    await live.finish();
  });
});

describe.concurrent('audio as apps send it', () => {
  test('8 kHz mu-law in frames of 160 bytes', async ({ expect }) => {
    const [phone, wide] = await Promise.all([
      gateway.connect({ encoding: 'mulaw', sample_rate: 8000 }),
      gateway.connect(),
    ]);
    expect(await phone.send(telephone(oneTurn.samples), 160).finish()).toBe(oneTurn.text);
    await wide.send(oneTurn.pcm).finish();
    expect(phone.finals.at(-1)?.duration).toBeCloseTo(oneTurn.seconds, 3);
    for (const [index, { end }] of phone.words.entries())
      expect(Math.abs(end - wide.words[index].end)).toBeLessThan(0.2);
  });

  test.for([{}, { encoding: undefined, sample_rate: undefined }])(
    'a WAV header is parsed, not heard, with %o',
    async (query, { expect }) => {
      const live = await gateway.connect(query);
      expect(await live.send(streamingWavHeader(), 7).send(oneTurn.pcm).finish()).toBe(oneTurn.text);
      expect(live.messages.at(-1)).toMatchObject({ duration: oneTurn.seconds });
    },
  );

  test('a rate that conflicts with the query is named', async ({ expect }) => {
    const live = await gateway.connect({ sample_rate: 8000 });
    const { code, reason } = await live.send(streamingWavHeader()).closed;
    expect(code).toBe(1008);
    expect(reason).toMatch(/^DATA-0000: (?=.*16000)(?=.*8000)/);
  });

  test('WebM that starts at its second chunk', async ({ expect }) => {
    const live = await gateway.connect({ encoding: undefined, sample_rate: undefined });
    const cluster = Buffer.concat([Buffer.from('1f43b67501ffffffffffffffe78203e8a3', 'hex'), Buffer.alloc(200, 0x81)]);
    expect(await live.send(cluster).closed).toEqual({ code: 1008, reason: expect.stringMatching(/missing.*header/) });
  });

  test('a frame of 4 MiB is decoded in slices, and a Finalize keeps its place behind it', async ({ expect }) => {
    const frame = Buffer.concat([silence(140), oneTurn.pcm]).subarray(-4 * 1024 * 1024);
    const live = await gateway.connect({ endpointing: false });
    await live.send(frame, frame.length).control('Finalize').send(oneWord.pcm).finish();
    const [answer] = live.answers;
    expect(transcript(answer)).toBe(oneTurn.text);
    expect(answer.start + answer.duration).toBeCloseTo(frame.length / 2 / SAMPLE_RATE, 6);
    expect(live.text).toBe(`${oneTurn.text} yes`);
  });
});

describe.concurrent('events', () => {
  const kinds = (live: Live) =>
    new Set(live.messages.map((m) => (m.type === 'Results' && !m.is_final ? 'interim' : m.type)));

  test('only finals come unless more is asked for', async ({ expect }) => {
    const live = await gateway.connect();
    await live.send(oneTurn.pcm).send(silence(2)).finish();
    expect(kinds(live)).toEqual(new Set(['Results', 'Metadata']));
  });

  test('interims, SpeechStarted and UtteranceEnd come when asked for', async ({ expect }) => {
    const live = await gateway.connect({ interim_results: 'True', vad_events: true, utterance_end_ms: 1000 });
    await live.send(silence(1)).play(oneTurn.pcm, 4);
    await until('an interim', () => kinds(live).has('interim'));
    live.send(silence(3));
    const ended = await until('UtteranceEnd', () => live.messages.find((message) => message.type === 'UtteranceEnd'));
    await live.finish();
    expect(ended.last_word_end).toBe(live.words.at(-1)?.end);
    const started = live.messages.find((message) => message.type === 'SpeechStarted');
    expect(started?.timestamp).toBeGreaterThan(0.95);
    expect(started?.timestamp).toBeLessThan(1.2 + oneTurn.phrases[0].start);
    for (const message of live.messages) expect(serverMessage.parse(message)).toEqual(message);
    for (const result of live.results) expect('belay' in result).toBe(result.is_final);
  });

  test('silence gives empty finals', async ({ expect }) => {
    const live = await gateway.connect();
    expect(await live.send(silence(16)).finish()).toBe('');
    expect(live.finals.length).toBeGreaterThanOrEqual(3);
  });

  test('Configure is answered, and the stream goes on', async ({ expect }) => {
    const live = await gateway.connect();
    expect(await live.control('Configure').send(oneWord.pcm).finish()).toBe('yes');
    expect(live.messages[0]).toMatchObject({ type: 'ConfigureSuccess', request_id: live.headers['dg-request-id'] });
  });
});

test("Deepgram's JS SDK needs only the URL", async ({ expect }) => {
  const client = new DeepgramClient({ apiKey: await token(), baseUrl: gateway.url });
  const socket = await client.listen.v1.connect({ model: 'nova-3', encoding: 'linear16', sample_rate: SAMPLE_RATE });
  const heard: unknown[] = [];
  socket.on('error', (error) => heard.push(error));
  socket.on('message', (message) => {
    if (message.type === 'Results' && message.speech_final) heard.push(message.channel.alternatives[0].transcript);
  });
  const closed = new Promise((resolve) => socket.on('close', ({ code }) => resolve(code)));
  socket.connect();
  await socket.waitForOpen();
  socket.sendMedia(threeTurns.pcm);
  socket.sendFinalize({ type: 'Finalize' });
  socket.sendCloseStream({ type: 'CloseStream' });
  expect(await closed).toBe(1000);
  expect(heard.filter(Boolean)).toEqual(threeTurns.phrases.map(({ text }) => text));
});

test('a client that answers only the newest of two pings still has its turns ended', async ({ expect }) => {
  const live = await gateway.connect({ model: 'short', endpointing: 1000 }, { autoPong: false });
  const pingAfterWord = async () => (await once(live.send(oneWord.pcm).socket, 'ping'))[0];
  await pingAfterWord();
  for (const turnsEnded of [1, 2]) {
    live.socket.pong(await pingAfterWord());
    await until('the turn to end', () => live.finals.filter((final) => final.speech_final).length === turnsEnded);
  }
  await live.finish();
  expect(turns(live)).toEqual(['yes yes', 'yes']);
});

describe.for(['short', 'long'] as const)('alone, with %s chunks', (model) => {
  test('G6, G7: a reset frees the slot, and the audio is metered once', async ({ expect }) => {
    const metered = () => gateway.metric('belay_audio_seconds_total', { pool: model });
    const before = await metered();
    const options = { token: await token('alone') };
    const live = await gateway.connect({ model }, options);
    await live.send(oneTurn.pcm).finalize();
    live.reset();
    expect(await gateway.sessionLog(live)).toMatchObject({ outcome: 'disconnected', audioSeconds: oneTurn.seconds });
    expect(await gateway.metric('belay_slots', { pool: model, state: 'used' })).toBe(0);
    expect((await metered()) - before).toBeCloseTo(oneTurn.seconds, 3);
    // The tenant may have one stream, so this one has the other's place.
    await (await gateway.connect({ model }, options)).finish();
  });

  test('three turns over one leg', async ({ expect }) => {
    const live = await gateway.connect({ model, endpointing: 700 });
    await live.send(threeTurns.pcm).send(silence(1)).finish();
    expect(turns(live)).toEqual(threeTurns.phrases.map(({ text }) => text));
    const line = await gateway.sessionLog(live);
    expect(line).toMatchObject({ legs: 1 });
    expect(line).not.toHaveProperty('traceId');
  });
});
