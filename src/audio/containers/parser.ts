import type { AudioError } from '../format.js';
import type { PcmLayout } from '../pcm.js';

/** What it would mean if the stream ended here: inside its header, inside a piece of audio, or between two. */
export type ParseState = 'header' | 'partway' | 'whole';

/** Where a container's parser puts the audio that it finds. */
export interface Track {
  state: ParseState;
  /** The positions in the input between which the header says that there is audio. */
  promised?: { readonly start: number; readonly end: number } | undefined;
  /** How many audio tracks the container lists, where it lists them. */
  audioTracks?: number;
  openPcm(layout: PcmLayout): void;
  pcm(bytes: Uint8Array): void;
  /** Starts an Opus stream from its identification header. */
  openOpus(head: Buffer): Parse;
  /** `end` is the stream's length in 48 kHz samples, where the container tells it. */
  opus(packet: Uint8Array, end?: number): Parse;
  /** The container's clock is now at this time. The first call after `openOpus` is where a player would begin. */
  reach(seconds: number): Parse;
  /** The audio is in a codec that is not decoded here. If this returns, the parser skips it and follows the container. */
  foreign(codec: string): void;
  /** Some bytes made no sense. The parser goes on from the next place that does. */
  damaged(error: AudioError): void;
}

export interface Container {
  /** The first four bytes that it may have, as Latin-1. */
  readonly magics: readonly string[];
  /** Reads from the container's first byte, and never returns. */
  parse(input: Input, track: Track): Parse;
  /** Matches the first bytes of a recording, as Latin-1, and is too long to match audio by chance. */
  readonly opening?: RegExp;
}

/** RFC 7845 lets a decoder refuse a longer packet. */
export const MAX_OPUS_PACKET_BYTES = 61_440;

/** Whether four bytes, read as one number, start a tag or the zeros that pad a file. */
export function isTrailer(word: number): boolean {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(word);
  return word === 0 || /^(TAG|ID3|APET|LYRI)/.test(bytes.toString('latin1'));
}

/** A step of a parser. It yields whenever it has to wait, so formats read top to bottom however the bytes are split. */
export type Parse<T = void> = Generator<void, T, void>;

const EMPTY = new Uint8Array(0);

/** The bytes that a parser may read now. It keeps none of them between pushes. */
export class Input {
  /** Bytes read since the stream began. */
  position = 0;
  #bytes: Uint8Array = EMPTY;
  #offset = 0;

  /** Lets the parser run on these bytes until it yields, and returns how many it read. */
  feed(parser: Parse, bytes: Uint8Array): number {
    this.#bytes = bytes;
    this.#offset = 0;
    try {
      parser.next();
      return this.#offset;
    } finally {
      this.#bytes = EMPTY;
    }
  }

  /** Whatever has come, from 1 to `limit` bytes, as a view that is valid until the parser next yields. */
  *some(limit: number): Parse<Uint8Array> {
    while (this.#offset === this.#bytes.length) yield;
    const bytes = this.#bytes.subarray(this.#offset, this.#offset + limit);
    this.#offset += bytes.length;
    this.position += bytes.length;
    return bytes;
  }

  *byte(): Parse<number> {
    while (this.#offset === this.#bytes.length) yield;
    this.position++;
    return this.#bytes[this.#offset++] as number;
  }

  /** A copy of the next bytes. The caller bounds `length`. */
  *read(length: number): Parse<Buffer> {
    const copy = Buffer.allocUnsafe(length);
    for (let filled = 0; filled < length; ) {
      const bytes = yield* this.some(length - filled);
      copy.set(bytes, filled);
      filled += bytes.length;
    }
    return copy;
  }

  /** Reads up to the end of the next place where these four bytes stand. */
  *find(pattern: number): Parse {
    for (let last = 0; last !== pattern; ) {
      while (this.#offset === this.#bytes.length) yield;
      last = ((last << 8) | (this.#bytes[this.#offset++] as number)) >>> 0;
      this.position++;
    }
  }

  *skip(length: number): Parse {
    for (let left = length; left > 0; ) left -= (yield* this.some(left)).length;
  }
}

/** A writer that cannot go back to fill in a length leaves a large round one, less its header at most. */
export function isPlaceholder(bytes: number): boolean {
  const near = (unit: number, slack: number): boolean =>
    bytes >= unit - slack && Math.abs(bytes - Math.round(bytes / unit) * unit) <= slack;
  // sox writes 0x7f000000 in AIFF, and 0x7ffff000 in WAV.
  return bytes > 2 ** 40 || near(1e8, 128) || near(2 ** 28, 65_536) || (bytes >= 0x7f00_0000 && near(2 ** 24, 1024));
}
