// What the parsers of WAV, WebM and Ogg share. A parser is a generator that reads from an `Input` and yields when the bytes
// run out, so a format reads from top to bottom however the network splits it. It tells a `ContainerReader` what it finds.
// The parsers are Belay's own so that a packet is decoded as soon as it is in. A general demuxer waits for the whole of its
// cluster, which can be seconds of a call, and does not expect a recorder to stop at any byte and start again.
import type { AudioError, FileFormat } from '../format.js';
import type { PcmLayout } from '../samples.js';

/** The length of the longest `opening`. */
const OPENING_BYTES = 16;
/** A stated length this large is taken for a placeholder if under a hundredth of it came. */
const HUGE_BYTES = 1e9;
const EMPTY = new Uint8Array(0);

/** A step of a parser, which yields whenever it has to wait. */
export type Parse<T = void> = Generator<void, T, void>;

/** A format that is read in this process. */
export interface Container extends FileFormat {
  /** The first four bytes that it may have, as Latin-1. */
  readonly magics: readonly string[];
  /** Reads from the container's first byte, and never returns. */
  parse(input: Input, reader: ContainerReader): Parse;
  /** Matches the first bytes of a recording, as Latin-1, and is too long to match audio by chance. */
  readonly opening?: RegExp;
}

export const isContainer = (format: FileFormat): format is Container => 'parse' in format;

/** What is missing or damaged in a stream, if it is judged as a whole file. */
export interface Flaws {
  /** The share of the audio that the header promised and that did not come, from 0 to 1. */
  readonly missingShare: number;
  /** It ends inside a piece of audio. */
  readonly brokenOff: boolean;
  /** The first damage that was stepped over. */
  readonly damage: AudioError | undefined;
  readonly audioTracks: number;
}

export const NO_FLAWS: Flaws = { missingShare: 0, brokenOff: false, damage: undefined, audioTracks: 1 };

/**
 * Runs a container's parser, and keeps what it has found. This class drops the audio, which is enough to learn where a
 * recording ends and whether it is whole. `ContainerDecoder` decodes it.
 *
 * A recorder may stop at any byte and start again with a new header, which the parser would take for the rest of a
 * packet. So headers are looked for here, and each gets a new parser.
 */
export class ContainerReader {
  readonly container: Container;
  /** What it would mean if the stream ended here: inside its header, inside a piece of audio, or between two. */
  state: 'header' | 'partway' | 'whole' = 'header';
  /** The positions in the input between which the header says that there is audio. */
  promised: { readonly start: number; readonly end: number } | undefined;
  /** How many audio tracks the container lists, where it lists them. */
  audioTracks = 1;
  /** The opening bytes of the newest recording, once one has followed the first. */
  reopening: Buffer | undefined;
  #input = new Input();
  #parser: Parse;
  /** The last bytes read, since a header may be split between two pushes. */
  #tail = '';
  #damage: { readonly error: AudioError; readonly position: number } | undefined;

  constructor(container: Container) {
    this.container = container;
    this.#parser = container.parse(this.#input, this);
  }

  get flaws(): Flaws {
    const { state, audioTracks, promised } = this;
    const missingShare = promised ? shareMissing(promised, this.#input.position) : 0;
    return { missingShare, brokenOff: state !== 'whole', damage: this.#damage?.error, audioTracks };
  }

  /** Damage that is far enough back that it cannot turn out to be the start of a new header. */
  get certainDamage(): AudioError | undefined {
    const damage = this.#damage;
    return damage && this.#input.position - damage.position > OPENING_BYTES ? damage.error : undefined;
  }

  /** Returns how many bytes were read. */
  push(bytes: Uint8Array): number {
    const { opening } = this.container;
    if (!opening) return this.#input.feed(this.#parser, bytes);
    const text = this.#tail + Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
    const found = opening.exec(text);
    const limit = found ? found.index + found[0].length - this.#tail.length : bytes.length;
    const taken = this.#input.feed(this.#parser, bytes.subarray(0, limit));
    if (found && taken === limit) {
      this.#tail = '';
      if (this.state !== 'header') this.#restart(Buffer.from(found[0], 'latin1'));
    } else {
      const end = this.#tail.length + taken;
      // A copy, since a slice of a string keeps all of it alive.
      this.#tail = Buffer.from(text.slice(Math.max(0, end - OPENING_BYTES), end), 'latin1').toString('latin1');
    }
    return taken;
  }

  /** Some bytes made no sense. The parser goes on from the next place that does. */
  damaged(error: AudioError): void {
    this.#damage ??= { error, position: this.#input.position };
  }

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

  #restart(opening: Buffer): void {
    const error = this.certainDamage;
    this.#damage = error && { error, position: Number.NEGATIVE_INFINITY };
    this.reopening = opening;
    this.state = 'header';
    this.promised = undefined;
    this.#input = new Input();
    this.#parser = this.container.parse(this.#input, this);
    this.#input.feed(this.#parser, opening);
  }
}

function shareMissing({ start, end }: { start: number; end: number }, position: number): number {
  const share = position >= end ? 0 : (end - position) / (end - start);
  return end - start >= HUGE_BYTES && share > 0.99 ? 0 : share;
}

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
    parser.next();
    this.#bytes = EMPTY;
    return this.#offset;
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
