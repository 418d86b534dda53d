import type { AudioError } from '../format.js';
import { OGG } from './ogg.js';
import { type Container, Input, type Parse, Track } from './parser.js';
import { WAV } from './wav.js';
import { WEBM } from './webm.js';

const CONTAINERS = { WAV, WebM: WEBM, Ogg: OGG } satisfies Record<string, Container>;
/** The length of the longest `opening`. */
const OPENING_BYTES = 16;
/** A stated length this large is taken for a placeholder if under a hundredth of it came. */
const HUGE_BYTES = 1e9;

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

/** The containers that are read in this process. */
export type ContainerName = keyof typeof CONTAINERS;

export const isContainerName = (name: string): name is ContainerName => Object.hasOwn(CONTAINERS, name);

/** Each of those, by its first four bytes. */
export const MAGICS: ReadonlyMap<string, ContainerName> = new Map(
  Object.entries(CONTAINERS).flatMap(([name, { magics }]) => magics.map((magic) => [magic, name as ContainerName])),
);

/**
 * Runs a container's parser. A recorder may stop at any byte and start again with a new header, which the parser would
 * take for the rest of a packet. So headers are looked for here, and each gets a new parser.
 */
export class ContainerReader {
  readonly name: ContainerName;
  /** How many recordings have followed the first. */
  restarts = 0;
  /** The opening bytes of the newest recording. */
  opening = Buffer.alloc(0);
  readonly #track: Track;
  #input = new Input();
  #parser: Parse;
  /** The last bytes read, since a header may be split between two pushes. */
  #tail = '';
  #damage: { readonly error: AudioError; readonly position: number } | undefined;

  constructor(name: ContainerName, track = new Track()) {
    this.name = name;
    this.#track = track;
    track.damaged = (error): void => {
      this.#damage ??= { error, position: this.#input.position };
    };
    this.#parser = CONTAINERS[name].parse(this.#input, track);
  }

  get flaws(): Flaws {
    const { state, audioTracks, promised } = this.#track;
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
    const { opening } = CONTAINERS[this.name];
    if (!opening) return this.#input.feed(this.#parser, bytes);
    const text = this.#tail + Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
    const found = opening.exec(text);
    const limit = found ? found.index + found[0].length - this.#tail.length : bytes.length;
    const taken = this.#input.feed(this.#parser, bytes.subarray(0, limit));
    if (found && taken === limit) {
      this.#tail = '';
      if (this.#track.state !== 'header') this.#restart(Buffer.from(found[0], 'latin1'));
    } else {
      const end = this.#tail.length + taken;
      // A copy, since a slice of a string keeps all of it alive.
      this.#tail = Buffer.from(text.slice(Math.max(0, end - OPENING_BYTES), end), 'latin1').toString('latin1');
    }
    return taken;
  }

  #restart(opening: Buffer<ArrayBuffer>): void {
    const error = this.certainDamage;
    this.#damage = error && { error, position: Number.NEGATIVE_INFINITY };
    this.restarts++;
    this.opening = opening;
    this.#track.state = 'header';
    this.#track.promised = undefined;
    this.#input = new Input();
    this.#parser = CONTAINERS[this.name].parse(this.#input, this.#track);
    this.#input.feed(this.#parser, opening);
  }
}

function shareMissing({ start, end }: { start: number; end: number }, position: number): number {
  const share = position >= end ? 0 : (end - position) / (end - start);
  return end - start >= HUGE_BYTES && share > 0.99 ? 0 : share;
}
