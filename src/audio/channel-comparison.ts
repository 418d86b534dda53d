/** Two channels are one sound if this share of either's energy is the other's. Lossy codecs leave far more. */
const SAME_SHARE = 0.8;
/** A channel with less than this share of the loudest one's energy is an unused input. */
const UNUSED_SHARE = 1e-5;

/** Tells channels that hold different sounds from copies of one, at any loudness or polarity, and from empty ones. */
export class ChannelComparison {
  /** The sum of the products of each two channels' slopes. Slopes leave out DC and most hum. */
  #products: Float64Array[] = [];

  add(blocks: readonly Int16Array[]): void {
    if (this.#products.length === 0) this.#products = blocks.map(() => new Float64Array(blocks.length));
    for (const [row, a] of blocks.entries()) {
      const products = this.#products[row] as Float64Array;
      for (const [column, b] of blocks.slice(0, row + 1).entries()) {
        let sum = 0;
        for (let at = 1; at < a.length; at++) {
          sum += ((a[at] as number) - (a[at - 1] as number)) * ((b[at] as number) - (b[at - 1] as number));
        }
        products[column] = (products[column] as number) + sum;
      }
    }
  }

  get differ(): boolean {
    const energies = this.#products.map((products, channel) => products[channel] as number);
    const floor = UNUSED_SHARE * Math.max(...energies);
    return energies.some((a, row) =>
      energies.slice(0, row).some((b, column) => {
        const product = this.#products[row]?.[column] as number;
        return a > floor && b > floor && product ** 2 < SAME_SHARE * a * b;
      }),
    );
  }
}
