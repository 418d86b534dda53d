// Audio goes from a client's bytes to PCM16 in steps. `LiveDecoder` tells raw samples from a container by the first bytes.
// A `ContainerDecoder` takes the PCM out of WAV, WebM or Ogg, decoding Opus on the way. `PcmDecoder` mixes the channels
// and resamples. Each step passes on what it has at once, so no audio waits for the rest of a page or a block.
// `files/` adds what only whole files need: ffmpeg for other formats, and a check that nothing is missing.
import { ContainerDecoder } from './containers/decoder.js';
import { OGG } from './containers/ogg.js';
import { type Container, type Flaws, NO_FLAWS } from './containers/reader.js';
import { WAV } from './containers/wav.js';
import { WEBM } from './containers/webm.js';
import { AudioError, type DeclaredFormat, rawLayout } from './format.js';
import { PcmDecoder } from './pcm.js';
import type { ChannelSink, PcmLayout } from './samples.js';
import { FormatWatch } from './sniff.js';

/** The most that one push takes: a few milliseconds of work. */
const SLICE_BYTES = 64 * 1024;
const MAGIC_BYTES = 4;
/** The usual formats show their signature within this many bytes. */
const MIN_SIGNATURE_BYTES = 16;

/**
 * Turns a client's bytes, split anywhere, into PCM16 at the pool's rate: mixed to channel 0 or, with `multichannel`,
 * each channel apart and in equal lengths. A container is known by its first bytes, whatever was declared. Bad audio
 * throws an `AudioError`, and the caller must then `close`. The sink may call `close` and no more.
 */
export class LiveDecoder {
  readonly #raw: PcmLayout | undefined;
  readonly #pcm: PcmDecoder;
  readonly #isFile: boolean;
  readonly #watch = new FormatWatch();
  /** The first bytes as Latin-1, held for as long as they may be the start of a container. */
  #head: string | undefined = '';
  #container: ContainerDecoder | undefined;

  /** A file's damage is stepped over, since its reply can carry a warning, and its holes are filled. */
  constructor(declared: DeclaredFormat, outputRate: number, sink: ChannelSink, { isFile = false } = {}) {
    this.#raw = rawLayout(declared);
    this.#pcm = new PcmDecoder(declared, outputRate, sink);
    this.#isFile = isFile;
  }

  /** Unknown until a container's header has come, and known before the first samples. */
  get channels(): number | undefined {
    return (this.#pcm.layout ?? this.#raw)?.channels;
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
    if (!this.#raw || this.#container || this.#head !== undefined || this.#pcm.closed) return 0;
    const { type, channels, sampleRate } = this.#raw;
    // One instant may be unfinished, and the resampler may be about to give a sample.
    return (Math.floor(((samples - 1) * sampleRate) / this.#pcm.outputRate) - 1) * type.bytes * channels;
  }

  /**
   * Decodes a few milliseconds' worth, and returns how many bytes that took. The caller offers the rest in a later pass
   * of the event loop, never in a loop: while the Opus codec loads, no bytes are taken.
   */
  push(offered: Uint8Array): number {
    const bytes = offered.length > SLICE_BYTES ? offered.subarray(0, SLICE_BYTES) : offered;
    if (this.#pcm.closed) return bytes.length;
    if (this.#head !== undefined) {
      const head = this.#head + String.fromCharCode(...bytes.subarray(0, MAGIC_BYTES - this.#head.length));
      const container = [WAV, WEBM, OGG].find(({ magics }) => magics.some((magic) => magic.startsWith(head)));
      if (container && head.length < MAGIC_BYTES) {
        this.#head = head;
        return bytes.length;
      }
      this.#start(container);
    }
    if (this.#container) return this.#container.push(bytes);
    this.#watch.push(bytes);
    if (this.#raw) this.#pcm.push(bytes);
    // Without a header, the bytes are watched only until their format could be named.
    else if (this.#watch.seenBytes >= MIN_SIGNATURE_BYTES) throw noHeader();
    return bytes.length;
  }

  /** Gives out what the resampler holds back, so that the output ends where the input does. The stream may go on. */
  flush(): void {
    this.#pcm.flush();
  }

  /** Flushes, and throws if the stream broke off before its audio began. A live source may stop anywhere after that. */
  end(): void {
    if (this.#pcm.closed) return;
    if (this.#head) this.#start(undefined);
    this.#watch.check();
    this.flush();
    if (this.#container) this.#container.end();
    else if (!this.#raw && this.#head === undefined) throw noHeader();
  }

  /** Frees the codec, and stops the output at once. */
  close(): void {
    this.#pcm.closed = true;
    this.#container?.freeCodec();
  }

  #start(container: Container | undefined): void {
    const held = Buffer.from(this.#head ?? '', 'latin1');
    this.#head = undefined;
    if (container) this.#container = new ContainerDecoder(container, this.#pcm, this.#isFile);
    else if (this.#raw) this.#pcm.open(this.#raw);
    this.push(held);
  }
}

const noHeader = (): AudioError =>
  new AudioError(
    'undecodable',
    'missing WebM, Ogg or WAV header: restart the recorder for each connection, or set encoding for raw audio',
  );
