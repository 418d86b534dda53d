// A server with an offline engine's protocol, which replays what a real engine said of some recordings. It finds each
// part of a job in them by its loudness, so a job may be cut anywhere, or resampled. It prints its port, and
// answers HTTP with the seconds of audio that it has been asked to decode, interims and context aside.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import { RequestReader } from '../src/engine/offline/request-reader.js';
import { ANNOUNCEMENT_HEADER, DONE, STREAM_HEADERS } from '../src/protocol/sherpa.js';
import { JOB, type JobOptions, type OfflineResult } from '../src/protocol/sherpa-offline.js';
import { SAMPLE_RATE } from '../test/support/speech.js';

/** What the file that it is given holds. `audio` is the path of the recordings' samples, end to end. */
export interface Replay {
  readonly announcement: object;
  readonly audio: string;
  readonly words: readonly { text: string; start: number; end: number; logProb: number }[];
}

const FRAME_SAMPLES = SAMPLE_RATE / 100;
/** Loudness is taken over several frames, so that it hardly depends on where a job begins. */
const SMOOTHED_FRAMES = 4;
const PART_FRAMES = 30;
/** A part that differs by less than this share from what follows the last one is taken to follow it. */
const SAME = 0.12;

function loudnessOf(samples: ArrayLike<number>): Float32Array {
  const frames = new Float32Array(Math.floor(samples.length / FRAME_SAMPLES)).map((_, frame) => {
    let sum = 0;
    for (let at = frame * FRAME_SAMPLES; at < (frame + 1) * FRAME_SAMPLES; at++) sum += Math.abs(samples[at] as number);
    return sum;
  });
  return frames.map((_, frame) => frames.subarray(frame, frame + SMOOTHED_FRAMES).reduce((sum, each) => sum + each));
}

const replay: Replay = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8'));
const known = loudnessOf(new Int16Array(Uint8Array.from(readFileSync(replay.audio)).buffer));
const wordByMiddle = new Map(replay.words.map((word) => [Math.floor(50 * (word.start + word.end)), word]));

/** The frame of the recordings at which this part begins. */
function locate(part: Float32Array, expected: number): number {
  const distance = (from: number, limit: number): number => {
    let sum = 0;
    for (let at = 0; at < part.length && sum < limit; at++) {
      sum += Math.abs((part[at] as number) - (known[from + at] ?? 0));
    }
    return sum;
  };
  let [best, least] = [expected, distance(expected, Number.POSITIVE_INFINITY)];
  if (least <= SAME * part.reduce((sum, each) => sum + each, 0)) return expected;
  for (let from = 0; from < known.length; from++) {
    const found = distance(from, least);
    if (found < least) [best, least] = [from, found];
  }
  return best;
}

function resultFor(samples: ArrayLike<number>): OfflineResult {
  const loudness = loudnessOf(samples).subarray(0, -SMOOTHED_FRAMES);
  const heard: Replay['words'][number][] = [];
  let offset = 0;
  for (let frame = 0; frame < loudness.length; frame++) {
    if (frame % PART_FRAMES === 0) {
      // The last part reaches back, since a few frames alone would match anywhere.
      const from = Math.max(0, Math.min(frame, loudness.length - PART_FRAMES));
      offset = locate(loudness.subarray(from, from + PART_FRAMES), offset + from) - from;
    }
    const word = wordByMiddle.get(offset + frame);
    if (word) heard.push({ ...word, start: Math.max(0, word.start - offset / 100), end: word.end - offset / 100 });
  }
  return {
    text: heard.map(({ text }) => text).join(''),
    tokens: heard.map(({ text }) => text),
    timestamps: heard.map(({ start }) => start),
    durations: heard.map(({ start, end }) => end - start),
    ys_log_probs: heard.map(({ logProb }) => logProb),
  };
}

let decodedSeconds = 0;
const server = createServer((_, response) => response.end(`${decodedSeconds}`));
server.listen(0, '127.0.0.1', () => console.log((server.address() as AddressInfo).port));
const sockets = new WebSocketServer({ server });
sockets.on('headers', (headers) =>
  headers.push(`${ANNOUNCEMENT_HEADER}: ${JSON.stringify(replay.announcement)}`, `${STREAM_HEADERS.samples}: int16`),
);
sockets.on('connection', (socket, { headers }) => {
  const int16 = headers[STREAM_HEADERS.samples] === 'int16';
  const reader = new RequestReader(int16 ? Int16Array : Float32Array);
  let options: JobOptions = {};
  socket.on('error', () => socket.terminate());
  socket.on('message', (data: Buffer, binary) => {
    if (binary) {
      const samples = reader.push(data)?.samples;
      if (!samples) return;
      // An engine hears a job's context only when it doubts the words.
      const own = samples.subarray(options.context?.samples ?? 0);
      if (options.priority !== 'interim') decodedSeconds += own.length / SAMPLE_RATE;
      socket.send(JSON.stringify(resultFor(int16 ? own : own.map((sample) => sample * 32_768))));
    } else if (`${data}`.startsWith(JOB)) options = JSON.parse(`${data}`.slice(JOB.length));
    else if (`${data}` === DONE) socket.close(1000);
  });
});
