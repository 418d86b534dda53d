import { type DeclaredFormat, rawLayout } from '../../audio/format.js';

/** Works out how much audio a client has sent, including bytes that have not been decoded. */
export class AudioLength {
  readonly #outputRate: number;
  #samplesPerRawByte = 0;
  #rawSamples = 0;
  #arrivedBytes = 0;
  #takenBytes = 0;
  #decodedSamples = 0;
  #samplesPerTakenByte = 0;

  constructor(format: DeclaredFormat, outputRate: number) {
    this.#outputRate = outputRate;
    this.setFormat(format);
  }

  /** For the bytes that arrive from now on. */
  setFormat(format: DeclaredFormat): void {
    const raw = rawLayout(format);
    this.#samplesPerRawByte = raw ? this.#outputRate / raw.sampleRate / raw.type.bytes / raw.channels : 0;
  }

  arrived(bytes: number): void {
    this.#arrivedBytes += bytes;
    this.#rawSamples += bytes * this.#samplesPerRawByte;
  }

  decoded(samples: number): void {
    this.#decodedSamples += samples;
  }

  /** The decoder has finished with this many more bytes. */
  taken(bytes: number): void {
    this.#takenBytes += bytes;
    if (bytes > 0) this.#samplesPerTakenByte = this.#decodedSamples / this.#takenBytes;
  }

  /** Raw audio is counted exactly. The rest of a container is taken to be as dense as the part that was decoded. */
  samples(isContainer: boolean): number {
    return Math.round(isContainer ? this.#arrivedBytes * this.#samplesPerTakenByte : this.#rawSamples);
  }
}
