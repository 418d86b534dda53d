import { notLive } from './errors.js';
import { ID3, SIGNATURE_BYTES, SNIFF_BYTES, sniff, TAGGED_FORMAT } from './sniff.js';

/** The usual signatures are no longer. */
const MIN_SIGNATURE_BYTES = 16;

/**
 * Watches the start of a stream for a format that cannot be decoded live. It works on a copy, so raw audio is never
 * held back while there is doubt.
 */
export class FormatWatch {
  #head: Buffer = Buffer.alloc(0);
  #checkAt = 0;
  #seen = 0;

  /** Whether a format that has a signature would have been found by now. */
  get hasSignatureBytes(): boolean {
    return this.#seen >= MIN_SIGNATURE_BYTES;
  }

  /** Whether it has seen all that it needs. */
  get done(): boolean {
    return this.#head.length >= SNIFF_BYTES;
  }

  push(bytes: Uint8Array): void {
    this.#seen += bytes.length;
    this.#head = Buffer.concat([this.#head, bytes]);
    // Padding in front does not count, however long it is. Four zeros may belong to the format.
    const zeros = this.#head.findIndex((byte) => byte !== 0);
    if (zeros < 0 || zeros > SIGNATURE_BYTES) this.#head = this.#head.subarray(zeros < 0 ? -4 : zeros - 4);
    if (this.#head.length > SIGNATURE_BYTES && this.#head.length < this.#checkAt) return;
    this.#checkAt = Math.min(2 * this.#head.length, SNIFF_BYTES);
    this.check();
  }

  /** Throws if the bytes so far are in such a format. */
  check(): void {
    const tagged = ID3.test(this.#head.toString('latin1', 0, SIGNATURE_BYTES));
    const format = tagged ? TAGGED_FORMAT : sniff(this.#head)?.format;
    if (format) throw notLive(format.name);
  }
}
