// Audio goes from a client's bytes to PCM16 in steps. `LiveDecoder` tells raw samples from a container by the first bytes.
// A parser in `containers/` takes PCM or Opus packets out of WAV, WebM or Ogg. `DecodedTrack` decodes those, mixes the
// channels and resamples. Each step passes on what it has at once, so no audio waits for the rest of a page or a block.
// `files/` adds what only whole files need: ffmpeg for other formats, and a check that nothing is missing.
import { type ContainerName, ContainerReader, type Flaws, MAGICS, NO_FLAWS } from './containers/reader.js';
import { AudioError, type DeclaredFormat, rawLayout } from './format.js';
import type { PcmLayout } from './pcm.js';
import type { ChannelSink } from './samples.js';
import { FormatWatch } from './sniff.js';
import { DecodedTrack } from './track.js';

/** The most that one push takes: a few milliseconds of work. */
const SLICE_BYTES = 64 * 1024;
const MAGIC_BYTES = 4;

/**
 * Turns a client's bytes, split anywhere, into PCM16 at the pool's rate: mixed to channel 0 or, with `multichannel`,
 * each channel apart and in equal lengths. A container is known by its first bytes, whatever was declared. Bad audio
 * throws an `AudioError`, which ends the stream. The sink may call `close` and no more.
 */
export class LiveDecoder {
  readonly #raw: PcmLayout | undefined;
  readonly #track: DecodedTrack;
  /** The first bytes as Latin-1, held for as long as they may be the start of a container. */
  #head: string | undefined = '';
  #watch: FormatWatch | undefined;
  #container: ContainerReader | undefined;

  /** A file's damage is stepped over, since its reply can carry a warning, and its holes are filled. */
  constructor(declared: DeclaredFormat, outputRate: number, sink: ChannelSink, { isFile = false } = {}) {
    this.#raw = rawLayout(declared);
    this.#track = new DecodedTrack(declared, outputRate, sink, isFile);
  }

  /** Unknown until a container's header has come, and known before the first samples. */
  get channels(): number | undefined {
    return (this.#track.layout ?? this.#raw)?.channels;
  }

  /** A container cannot be resumed, since a byte in the middle means nothing without its header. */
  get isContainer(): boolean {
    return !this.#raw || this.#container !== undefined;
  }

  get flaws(): Flaws {
    return this.#container?.flaws ?? NO_FLAWS;
  }

  /** Fewer bytes than this give fewer than `samples`. Zero for a container, where it cannot be known. */
  bytesFor(samples: number): number {
    if (!this.#raw || this.#container || this.#head !== undefined || this.#track.closed) return 0;
    const { type, channels, sampleRate } = this.#raw;
    // One instant may be unfinished, and the resampler may be about to give a sample.
    return (Math.floor(((samples - 1) * sampleRate) / this.#track.outputRate) - 1) * type.bytes * channels;
  }

  /**
   * Decodes a few milliseconds' worth, and returns how many bytes that took. The caller offers the rest in a later pass
   * of the event loop, never in a loop: while the Opus codec loads, no bytes are taken.
   */
  push(bytes: Uint8Array): number {
    try {
      return this.#take(bytes.length > SLICE_BYTES ? bytes.subarray(0, SLICE_BYTES) : bytes);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Gives out what the resampler holds back, so that the output ends where the input does. The stream may go on. */
  flush(): void {
    this.#track.flush();
  }

  /** Flushes, and throws if the stream broke off before its audio began. A live source may stop anywhere after that. */
  end(): void {
    if (this.#track.closed) return;
    if (this.#head) this.#start(undefined);
    this.#watch?.check();
    this.flush();
    const container = this.#container;
    if (!container && !this.#raw && this.#head === undefined) throw noHeader();
    const { damage } = this.flaws;
    if (damage && !this.#track.isFile) throw damage;
    if (this.#track.state === 'header' && container?.restarts === 0) {
      throw new AudioError('undecodable', `the audio breaks off inside its ${container.name} header`);
    }
  }

  /** Frees the codec, and stops the output at once. */
  close(): void {
    this.#watch = undefined;
    this.#track.close();
  }

  #take(bytes: Uint8Array): number {
    if (this.#track.closed) return bytes.length;
    if (this.#head !== undefined) {
      const head = this.#head + String.fromCharCode(...bytes.subarray(0, MAGIC_BYTES - this.#head.length));
      if (head.length < MAGIC_BYTES && [...MAGICS.keys()].some((magic) => magic.startsWith(head))) {
        this.#head = head;
        return bytes.length;
      }
      this.#start(MAGICS.get(head));
    }
    if (this.#container) {
      this.#track.sliceSamples = 0;
      const taken = this.#container.push(bytes);
      if (this.#container.certainDamage && !this.#track.isFile) throw this.#container.certainDamage;
      return taken;
    }
    if (this.#watch?.push(bytes) === 'done') this.#watch = undefined;
    if (this.#raw) this.#track.pcm(bytes);
    // Without a header, the bytes are watched only until their format could be named.
    else if (this.#watch?.hasSignatureBytes !== false) throw noHeader();
    return bytes.length;
  }

  #start(container: ContainerName | undefined): void {
    const held = Buffer.from(this.#head ?? '', 'latin1');
    this.#head = undefined;
    if (container) this.#container = new ContainerReader(container, this.#track);
    else this.#watch = new FormatWatch();
    if (!container && this.#raw) this.#track.openPcm(this.#raw);
    this.#take(held);
  }
}

const noHeader = (): AudioError =>
  new AudioError(
    'undecodable',
    'missing WebM, Ogg or WAV header: restart the recorder for each connection, or set encoding for raw audio',
  );
