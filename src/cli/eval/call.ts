// One side of a recording, played as a voice agent would send it: at the pace of speech, with a Finalize after each turn.
import { appendFileSync, createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ListenStream, listen, type Span, type Word } from '../../client/node.js';
import { missingIn, type Transcript } from '../transcribe/formats.js';
import type { GatewayAccess } from '../transcribe/gateway.js';
import { RECORDING_RATE, Recording } from '../transcribe/recording.js';
import { TurnEnds } from './turn-ends.js';

const FRAME_MS = 20;
const FRAME_SAMPLES = (RECORDING_RATE * FRAME_MS) / 1000;
const FRAME_BYTES = 2 * FRAME_SAMPLES;
/** As Pipecat sends it. */
const FINALIZE_AFTER_SAMPLES = 0.2 * RECORDING_RATE;

export interface Side {
  /** A file of raw samples. Recordings are decoded beforehand, so that no ffmpeg runs while latency is measured. */
  readonly samplesPath: string;
  readonly seconds: number;
  /** For each Finalize, the number of frames that go before it. */
  readonly finalizeFrames: readonly number[];
}

interface CallObserver {
  connected(): void;
  answered(waitMs: number): void;
  warn(message: string): void;
}

/** Decodes a recording to files whose names begin with `scratch`. */
export async function sidesOf(
  path: string,
  multichannel: boolean,
  scratch: string,
  warn: (message: string) => void,
): Promise<Side[]> {
  const recording = new Recording(path, multichannel);
  await recording.open();
  const sides = Array.from({ length: recording.channels }, (_, channel) => ({
    samplesPath: `${scratch}-${channel}`,
    turnEnds: new TurnEnds(),
  }));
  for await (const blocks of recording.blocks()) {
    for (const [channel, { samplesPath, turnEnds }] of sides.entries()) {
      const block = blocks[channel] as Int16Array;
      appendFileSync(samplesPath, new Uint8Array(block.buffer, block.byteOffset, block.byteLength));
      turnEnds.push(block);
    }
  }
  if (recording.failure) throw recording.failure;
  recording.warnings.forEach(warn);
  return sides.map(({ samplesPath, turnEnds }) => {
    // A recording that stops with its last word is given the pause after it.
    appendFileSync(samplesPath, new Uint8Array(2 * FINALIZE_AFTER_SAMPLES + FRAME_BYTES));
    const finalizeFrames = turnEnds.find().map(({ end }) => Math.ceil((end + FINALIZE_AFTER_SAMPLES) / FRAME_SAMPLES));
    return { samplesPath, seconds: recording.seconds ?? 0, finalizeFrames };
  });
}

/** Never connects twice, since a refusal or a lost call is what is being looked for. `hangUp` ends the audio early. */
export async function playCall(
  side: Side,
  gateway: GatewayAccess,
  observer: CallObserver,
  hangUp?: AbortSignal,
): Promise<Transcript> {
  const stream = listen({ ...gateway, sampleRate: RECORDING_RATE, reconnectTimeoutMs: 0 });
  const over = new AbortController();
  const finalizedAt: number[] = [];
  const transcript = { words: [] as Word[], gaps: [] as Span[], end: side.seconds, sessionId: '', model: '' };
  let sending: Promise<void> | undefined;
  try {
    for await (const event of stream) {
      if (event.type === 'connected') {
        observer.connected();
        sending = send(side, stream, finalizedAt, () => over.signal.aborted || hangUp?.aborted === true);
      }
      if (event.type === 'warning') observer.warn(event.message);
      if (event.type !== 'final') continue;
      if (event.fromFinalize) observer.answered(performance.now() - (finalizedAt.shift() as number));
      transcript.words.push(...event.words);
      transcript.gaps.push(...missingIn(event));
      transcript.sessionId = event.sessionId;
      transcript.model = event.model;
    }
  } finally {
    over.abort();
    await sending;
  }
  return transcript;
}

async function send(side: Side, stream: ListenStream, finalizedAt: number[], stopped: () => boolean): Promise<void> {
  const finalizeFrames = new Set(side.finalizeFrames);
  const startedAt = performance.now();
  let frames = 0;
  for await (const bytes of createReadStream(side.samplesPath, { highWaterMark: 100 * FRAME_BYTES })) {
    for (let at = 0; at < bytes.length && !stopped(); at += FRAME_BYTES) {
      // Counted from the start, so that late timers do not add up.
      const earlyMs = startedAt + ++frames * FRAME_MS - performance.now();
      if (earlyMs > 0) await sleep(earlyMs);
      stream.send(bytes.subarray(at, at + FRAME_BYTES));
      if (!finalizeFrames.has(frames)) continue;
      finalizedAt.push(performance.now());
      stream.finalize();
    }
    if (stopped()) break;
  }
  stream.close();
}
