import type { Hash } from 'node:crypto';
import { LiveDecoder } from '../../audio/decoder.js';
import { AudioError } from '../../audio/errors.js';
import type { DeclaredFormat } from '../../audio/format.js';
import type { WallMs } from '../../contract/clocks.js';
import { BelayError } from '../../protocol/errors.js';
import type { AudioQueue } from '../streams/client.js';
import type { Transcription } from '../streams/transcription.js';
import { AudioLength } from './audio-length.js';
import { FrameBatch } from './frame-batch.js';
import { Intake } from './intake.js';

const NO_SAMPLES = new Int16Array(0);

/** Takes a live client's audio and commands to its transcription, in the order that they came. */
export class LiveInput implements AudioQueue {
  decoder: LiveDecoder;
  readonly #transcription: Transcription;
  readonly #hash: Hash | undefined;
  readonly #intake: Intake;
  readonly #length: AudioLength;
  readonly #batch = new FrameBatch(
    () => (this.queuedBytes > 0 ? 0 : this.decoder.bytesFor(this.#transcription.slackSamples)),
    (bytes, arrivedAt) => this.#enqueue(bytes, arrivedAt),
  );

  constructor(transcription: Transcription, hash: Hash | undefined) {
    this.#transcription = transcription;
    this.#hash = hash;
    this.decoder = this.#decoderFor(transcription.request.format);
    this.#length = new AudioLength(transcription.request.format, transcription.sampleRate);
    this.#intake = new Intake(
      { push: (bytes) => this.#decodeSlice(bytes), close: () => this.decoder.close() },
      (error) => transcription.fail(error instanceof AudioError ? new BelayError('DATA-0000', error.message) : error),
      () => transcription.account(),
    );
  }

  get queuedBytes(): number {
    return this.#intake.queuedBytes;
  }

  get arrivedSamples(): number {
    return this.#length.samples(this.decoder.isContainer);
  }

  /** The bytes are valid only during the call. */
  audio(bytes: Uint8Array): void {
    this.#length.arrived(bytes.length);
    this.#batch.push(bytes);
  }

  /** Runs `action` once all the audio so far has been decoded. */
  afterAudio(action: () => void): void {
    this.flushBatch();
    this.#intake.push(action);
  }

  /** For the audio that comes from now on. */
  changeFormat(format: DeclaredFormat): void {
    this.#length.setFormat(format);
    this.afterAudio(() => {
      this.decoder.flush();
      this.decoder.close();
      this.decoder = this.#decoderFor(format);
    });
  }

  flushBatch(): void {
    this.#batch.flush();
  }

  close(): void {
    this.#intake.close();
  }

  #decoderFor(format: DeclaredFormat): LiveDecoder {
    const transcription = this.#transcription;
    return new LiveDecoder(format, transcription.sampleRate, (samples, channel) => {
      if (channel === 0) this.#length.decoded(samples.length);
      const { channels } = this.decoder;
      if (format.multichannel && channels !== transcription.channelCount) {
        throw new AudioError('undecodable', `the audio's header calls for channels=${channels}: connect with that`);
      }
      transcription.audio(samples, channel, this.#intake.now);
    });
  }

  #decodeSlice(bytes: Uint8Array): number {
    const taken = this.decoder.push(bytes);
    this.#length.taken(taken);
    return taken;
  }

  #enqueue(bytes: Uint8Array, arrivedAt: WallMs | undefined): void {
    const transcription = this.#transcription;
    const { audioSeconds } = transcription;
    this.#hash?.update(bytes);
    this.#intake.push(bytes, arrivedAt);
    if (transcription.audioSeconds !== audioSeconds) return;
    // A frame that is empty, or holds part of a header, still shows that the client is there.
    for (let channel = 0; channel < transcription.channelCount; channel++) transcription.audio(NO_SAMPLES, channel);
  }
}
