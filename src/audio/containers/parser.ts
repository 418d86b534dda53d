// What the parsers of WAV, WebM and Ogg share. A parser is a generator that reads from an `Input` and yields when the bytes
// run out, so a format reads from top to bottom however the network splits it. It hands its audio to a `Track`. The
// parsers are Belay's own so that a packet is decoded as soon as it is in. A general demuxer waits for the whole of its
// cluster, which can be seconds of a call, and does not expect a recorder to stop at any byte and start again.
import type { AudioError } from '../format.js';
import type { PcmLayout } from '../pcm.js';

/** A step of a parser, which yields whenever it has to wait. */
export type Parse<T = void> = Generator<void, T, void>;

/** What it would mean if the stream ended here: inside its header, inside a piece of audio, or between two. */
type ParseState = 'header' | 'partway' | 'whole';

/**
 * What a container's parser has found. This class drops the audio, which is enough to learn where a recording ends and
 * whether it is whole. `DecodedTrack` decodes it.
 */
export class Track {
  state: ParseState = 'header';
  /** The positions in the input between which the header says that there is audio. */
  promised: { readonly start: number; readonly end: number } | undefined;
  /** How many audio tracks the container lists, where it lists them. */
  audioTracks = 1;
  /** Some bytes made no sense. The parser goes on from the next place that does. `ContainerReader` listens. */
  damaged: (error: AudioError) => void = () => {};

  openPcm(_layout: PcmLayout): void {}
  pcm(_bytes: Uint8Array): void {}
  /** Starts an Opus stream from its identification header. */
  *openOpus(_head: Buffer): Parse {}
  /** `end` is the stream's length in 48 kHz samples, where the container tells it. */
  *opus(_packet: Uint8Array, _end?: number): Parse {}
  /** The container's clock is now at this time. The first call after `openOpus` is where a player would begin. */
  *reach(_seconds: number): Parse {}
  /** The audio is in a codec that is not decoded here. If this returns, the parser skips it and follows the container. */
  foreign(_codec: string): void {}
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

/** Whether four bytes start a tag, or the zeros that pad a file. */
export const isTrailer = (bytes: Buffer): boolean =>
  bytes.readUInt32BE() === 0 || /^(TAG|ID3|APET|LYRI)/.test(bytes.toString('latin1'));

/** A writer that cannot seek back to fill in a length writes a large round number, perhaps less its header's size. */
export function isPlaceholder(bytes: number): boolean {
  const near = (unit: number, slack: number): boolean =>
    bytes >= unit - slack && Math.abs(bytes - Math.round(bytes / unit) * unit) <= slack;
  // sox writes 0x7f000000 in AIFF, and 0x7ffff000 in WAV.
  return bytes > 2 ** 40 || near(1e8, 128) || near(2 ** 28, 65_536) || (bytes >= 0x7f00_0000 && near(2 ** 24, 1024));
}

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

  /** Reads up to the end of the next place where these four bytes stand. `last` is the four that were just read. */
  *find(pattern: number, last = 0): Parse {
    while (last !== pattern) {
      while (this.#offset === this.#bytes.length) yield;
      last = ((last << 8) | (this.#bytes[this.#offset++] as number)) >>> 0;
      this.position++;
    }
  }

  *skip(length: number): Parse {
    for (let left = length; left > 0; ) left -= (yield* this.some(left)).length;
  }
}
