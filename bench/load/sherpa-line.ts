import { once } from 'node:events';
import { WebSocket } from 'ws';
import { type ChunkGrid, resultsDue } from '../../src/contract/chunk-grid.js';
import { exactPadding, SAMPLE_RATE, toSamples } from '../../src/engine/samples.js';
import { DONE, DONE_REPLY, type SherpaResult } from '../../src/protocol/sherpa.js';
import type { Dial } from './line.js';

export const CALLSIGN_TIMING: ChunkGrid = { chunk: 5120, window: 7480 };
const TAIL_SAMPLES = toSamples(400);
const DEFAULT_PADDING_SAMPLES = toSamples(800);
/** After `Done` the feature extractor completes its last frame, which is worth this much audio. */
const LAST_FRAME_SAMPLES = 200;

/**
 * - `tuned`: the client pads exactly, and answers each result with a pong, whose ACK defeats the server's Nagle delay.
 * - `defaults`: it leaves the padding to the server.
 * - `pcm16`: it sends the frames unconverted, through a proxy to the free recognizer.
 */
export type Manner = 'tuned' | 'defaults' | 'pcm16';

const converted = new WeakMap<Buffer, Float32Array>();

function toFloats(frame: Buffer): Float32Array {
  let floats = converted.get(frame);
  if (!floats) {
    floats = Float32Array.from({ length: frame.length / 2 }, (_, i) => frame.readInt16LE(2 * i) / 32_768);
    converted.set(frame, floats);
  }
  return floats;
}

/** One turn's connection. The C++ server's `Done!` can overtake its last result, so the end is known by counting. */
class TurnSocket {
  readonly opened: Promise<unknown>;
  samples = 0;
  readonly #socket: WebSocket;
  readonly #manner: Manner;
  readonly #segments: string[] = [];
  #results = 0;
  #end: { results: number; resolve(text: string): void } | undefined;

  constructor(url: string, manner: Manner, onChange: (coveredSamples: number) => void) {
    this.#manner = manner;
    this.#socket = new WebSocket(url, { perMessageDeflate: false });
    // A connection that fails shows as a turn with no answer.
    this.opened = once(this.#socket, 'open').catch(() => {});
    this.#socket.on('error', () => {});
    this.#socket.on('message', (data) => {
      if (this.#end && manner === 'tuned') this.#socket.pong();
      if (`${data}` === DONE_REPLY) return;
      const { text, segment = 0 }: SherpaResult = JSON.parse(`${data}`);
      this.#results++;
      if (!this.#end && text !== (this.#segments[segment] ?? '')) onChange(this.#results * CALLSIGN_TIMING.chunk);
      this.#segments[segment] = text;
      if (this.#results !== this.#end?.results) return;
      this.#end.resolve(this.#segments.join(' ').trim().replace(/ +/g, ' ').toLowerCase());
      this.#socket.close();
    });
  }

  send(frame: Buffer): void {
    this.samples += frame.length / 2;
    this.#write(this.#manner === 'pcm16' ? frame : toFloats(frame));
  }

  finish(): Promise<string> {
    const padding = exactPadding(CALLSIGN_TIMING, this.samples, TAIL_SAMPLES);
    if (this.#manner === 'tuned') this.#write(new Float32Array(padding));
    this.#write(DONE);
    const results = {
      tuned: resultsDue(CALLSIGN_TIMING, this.samples + padding),
      defaults: resultsDue(CALLSIGN_TIMING, this.samples + DEFAULT_PADDING_SAMPLES + LAST_FRAME_SAMPLES),
      pcm16: resultsDue(CALLSIGN_TIMING, this.samples) + 1,
    }[this.#manner];
    return new Promise((resolve) => {
      this.#end = { results, resolve };
    });
  }

  drop(): void {
    this.#socket.terminate();
  }

  #write(data: Buffer | Float32Array | string): void {
    if (this.#socket.readyState === WebSocket.CONNECTING) this.#socket.once('open', () => this.#socket.send(data));
    else this.#socket.send(data);
  }
}

/** A client of sherpa-onnx's protocol at its best: each turn's connection is opened a turn ahead. */
export function dialSherpa(url: string, manner: Manner): Dial {
  return async (onInterim) => {
    let earlierSamples = 0;
    const open = (): TurnSocket =>
      new TurnSocket(url, manner, (covered) => onInterim((earlierSamples + covered) / SAMPLE_RATE));
    let current = open();
    const spares = [open()];
    let hungUp = false;
    await Promise.all([current, ...spares].map(({ opened }) => opened));
    return {
      send: (frame) => current.send(frame),
      async finalize() {
        const answer = current.finish();
        earlierSamples += current.samples;
        current = spares.pop() ?? open();
        const text = await answer;
        // Only now, so that the handshake does not compete with the answer.
        if (!hungUp) spares.push(open());
        return text;
      },
      hangUp() {
        hungUp = true;
        for (const socket of [current, ...spares]) socket.drop();
      },
    };
  };
}
