import { toInt16 } from './samples.js';

/** Polarity is judged after this many instants, counted from the stream's start so that framing changes nothing. */
const STEP = 64;
/** How far back the judgement looks. */
const MEMORY_SECONDS = 0.25;
/** A channel is inverted once adding it would cancel more than this share of the energy. */
const MAX_CANCELLED = 0.5;
/** Two channels are one sound if this share of either's energy is the other's. Lossy codecs leave far more. */
const SAME_SHARE = 0.8;
/** A channel with less than this share of the loudest one's energy is an unused input. */
const UNUSED_SHARE = 1e-5;

/**
 * Averages channels. A miswired microphone gives two that are each other's negative, and whose plain average is
 * silence, so a channel that opposes those before it is inverted.
 */
export class Mixer {
  readonly #signs: Float64Array;
  /** For each channel, against the sum of those before it: their product, and their two energies together. */
  readonly #products: Float64Array;
  readonly #energies: Float64Array;
  readonly #decay: number;
  #untilJudged = STEP;

  constructor(channels: number, sampleRate: number) {
    this.#signs = new Float64Array(channels).fill(1);
    this.#products = new Float64Array(channels);
    this.#energies = new Float64Array(channels);
    this.#decay = Math.exp(-STEP / (MEMORY_SECONDS * sampleRate));
  }

  mix(interleaved: Float32Array, into: Int16Array, length: number): void {
    const signs = this.#signs;
    const products = this.#products;
    const energies = this.#energies;
    const channels = signs.length;
    for (let index = 0, at = 0; index < length; index++) {
      let sum = interleaved[at++] as number;
      for (let channel = 1; channel < channels; channel++) {
        const sample = (interleaved[at++] as number) * (signs[channel] as number);
        products[channel] = (products[channel] as number) + sum * sample;
        energies[channel] = (energies[channel] as number) + sum * sum + sample * sample;
        sum += sample;
      }
      into[index] = toInt16(sum / channels);
      if (--this.#untilJudged === 0) this.#judge();
    }
  }

  #judge(): void {
    this.#untilJudged = STEP;
    for (let channel = 1; channel < this.#signs.length; channel++) {
      const product = this.#products[channel] as number;
      const energy = this.#energies[channel] as number;
      const flip = -2 * product > MAX_CANCELLED * energy ? -1 : 1;
      // Left to fade for ever in silence, the sums would become denormal numbers, which are slow.
      const decay = energy < 1 ? 0 : this.#decay;
      this.#signs[channel] = (this.#signs[channel] as number) * flip;
      this.#products[channel] = product * flip * decay;
      this.#energies[channel] = energy * decay;
    }
  }
}

/** The sum of the products of two channels' slopes. Slopes leave out DC and most hum. */
function slopeProduct(a: Int16Array, b: Int16Array): number {
  let sum = 0;
  for (let at = 1; at < a.length; at++) {
    sum += ((a[at] as number) - (a[at - 1] as number)) * ((b[at] as number) - (b[at - 1] as number));
  }
  return sum;
}

/**
 * Tells channels that hold different sounds from copies of one, at any loudness or polarity, and from empty ones.
 * Mono audio is read only up to its first block.
 */
export async function holdDifferentSounds(audio: AsyncIterable<readonly Int16Array[]>): Promise<boolean> {
  // Each channel's row has its product with each channel before it, and last with itself, which is its energy.
  let rows: number[][] = [];
  for await (const blocks of audio) {
    if (blocks.length === 1) return false;
    rows = blocks.map((a, row) =>
      blocks.slice(0, row + 1).map((b, column) => (rows[row]?.[column] ?? 0) + slopeProduct(a, b)),
    );
  }
  const energies = rows.map((products) => products.at(-1) as number);
  const floor = UNUSED_SHARE * Math.max(...energies);
  const differ = (a = 0, b = 0, product = 0): boolean => a > floor && b > floor && product ** 2 < SAME_SHARE * a * b;
  return rows.some((products, row) =>
    products.some((product, column) => column < row && differ(energies[row], energies[column], product)),
  );
}
