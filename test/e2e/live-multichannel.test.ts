import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { type Live, transcript } from '../support/live.js';
import { until } from '../support/processes.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';

const [oneWord, oneTurn, threeTurns, noPause] = (['one-word', 'one-turn', 'three-turns', 'no-pause'] as const).map(
  clip,
);

/** Shorter channels end in silence. */
function interleave(...channels: Int16Array[]) {
  const length = Math.max(...channels.map((samples) => samples.length));
  const count = channels.length;
  const frames = Int16Array.from(
    { length: length * count },
    (_, at) => channels[at % count][Math.floor(at / count)] ?? 0,
  );
  return Buffer.from(frames.buffer);
}

const finalsOf = (live: Live, channel: number) => live.finals.filter((final) => final.channel_index[0] === channel);

/** A long turn comes in several finals, and how many depends on how far decoding has come when the close arrives. */
function turnsOf(live: Live, channel: number) {
  const turns: string[][] = [[]];
  for (const final of finalsOf(live, channel)) {
    if (transcript(final)) turns.at(-1)?.push(transcript(final));
    if (final.speech_final) turns.push([]);
  }
  return turns.map((texts) => texts.join(' ')).filter(Boolean);
}

const both = interleave(threeTurns.samples, noPause.samples);

let engines: Engine[];
let gateway: Gateway;

const connect = async (channels: number, query = {}, tenant = 'acme') =>
  gateway.connect({ multichannel: true, channels, ...query }, { token: await token(tenant) });
const slotsUsed = () => gateway.metric('belay_slots', { state: 'used' });

beforeAll(async () => {
  engines = await Promise.all([startEngine({ limit: 12 }), startEngine({ limit: 12 })]);
  gateway = await startGateway({ pools: { p: { backends: engines.map(({ url }) => url), reserveSlots: 0 } } });
});
afterAll(() => Promise.all([gateway, ...(engines ?? [])].map((each) => each?.kill())));

test('with two people talking at once, each channel has the turns that it has alone, and each is metered', async () => {
  const live = await connect(2, { vad_events: true }, 'stereo');
  await live.send(both, 1234).finish();
  for (const [channel, { pcm, text }] of [threeTurns, noPause].entries()) {
    const alone = await gateway.connect();
    expect(await alone.send(Buffer.concat([pcm], both.length / 2)).finish()).toBe(text);
    expect(turnsOf(live, channel)).toEqual(turnsOf(alone, 0));
    expect(turnsOf(live, channel)).toHaveLength([3, 1][channel]);
    expect(live.messages).toContainEqual(expect.objectContaining({ type: 'SpeechStarted', channel: [channel, 2] }));
  }

  const seconds = both.length / 4 / SAMPLE_RATE;
  expect(live.messages.at(-1)).toMatchObject({ type: 'Metadata', channels: 2, duration: seconds });
  const headers = { authorization: `Token ${await token('stereo')}` };
  await expect
    .poll(async () => (await fetch(`${gateway.url}/v1/usage`, { headers })).json())
    .toMatchObject({ sessions: 1, audio_seconds: expect.closeTo(2 * seconds, 2) });
});

test('G2: a Finalize is answered on every channel, or on the one that it names', async () => {
  const live = await connect(2, { endpointing: false });
  live.send(interleave(oneTurn.samples, oneWord.samples));
  live.socket.send(JSON.stringify({ type: 'Finalize', channel: 1 }));
  await until('the answer', () => live.answers.length === 1);
  live.control('Finalize');
  await until('two more answers', () => live.answers.length === 3);
  expect(live.answers.map((answer) => `${answer.channel_index} ${transcript(answer)}`).sort()).toEqual([
    `0,2 ${oneTurn.text}`,
    '1,2 ',
    `1,2 ${oneWord.text}`,
  ]);

  live.socket.send(JSON.stringify({ type: 'Finalize', channel: 2 }));
  expect(await live.closed).toEqual({ code: 1008, reason: expect.stringMatching(/channel must be from 0 to 1/) });
  const resume = live.answers[0].belay?.checkpoint;
  expect(await gateway.refusal({ channels: 2, resume })).toMatchObject({ body: { err_code: 'BAD_CHECKPOINT' } });
});

test('G5: twenty channels are admitted together, and five more not at all', async () => {
  await until('earlier slots to return', async () => (await slotsUsed()) === 0);
  const live = await connect(20);
  const refusal = await gateway.refusal({ multichannel: true, channels: 5 });
  expect(refusal).toMatchObject({ status: 503, body: { err_code: 'NO_CAPACITY' } });
  await until("the refused stream's slots to return", async () => (await slotsUsed()) === 20);

  const speakers = Array.from({ length: 20 }, (_, channel) => (channel % 3 ? oneWord : oneTurn));
  await live.send(interleave(...speakers.map(({ samples }) => samples)), 12_800).finish();
  expect(speakers.map((_, channel) => turnsOf(live, channel).join(' '))).toEqual(speakers.map(({ text }) => text));
});

function stereoWav(pcm: Buffer) {
  const header = Buffer.from('RIFF____WAVEfmt ____________________data____');
  header.writeUInt32LE(36 + pcm.length, 4);
  for (const [index, field] of [16, 0x2_0001, SAMPLE_RATE, 4 * SAMPLE_RATE, 0x10_0004].entries()) {
    header.writeUInt32LE(field, 16 + 4 * index);
  }
  header.writeUInt32LE(pcm.length, 40);
  return Buffer.concat([header, pcm]);
}

test("a container's channels are kept apart, and a wrong count is named", async () => {
  const wav = stereoWav(interleave(oneTurn.samples, oneWord.samples));
  const live = await connect(2, { encoding: undefined, sample_rate: undefined });
  await live.send(wav, 1001).finish();
  expect([turnsOf(live, 0), turnsOf(live, 1)]).toEqual([[oneTurn.text], [oneWord.text]]);

  const unsaid = await gateway.connect({ multichannel: true, encoding: undefined, sample_rate: undefined });
  expect(await unsaid.send(wav).closed).toEqual({ code: 1008, reason: expect.stringMatching(/channels=2/) });
});

test('G4: the channel whose engine dies fails over by itself', async () => {
  await until('earlier slots to return', async () => (await slotsUsed()) === 0);
  const live = await connect(2, { interim_results: true, endpointing: false });
  live.send(both.subarray(0, 96_000));
  await until(
    'words on both',
    () => new Set(live.results.filter(transcript).map((r) => r.channel_index[0])).size === 2,
  );
  await engines[0].kill();
  await live.send(both.subarray(96_000)).finish();
  expect([0, 1].map((channel) => turnsOf(live, channel).join(' '))).toEqual([threeTurns.text, noPause.text]);
  expect(await gateway.sessionLog(live)).toMatchObject({ failovers: 1 });
});
