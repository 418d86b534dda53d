/** A step of a parser. It yields whenever it has to wait, so formats read top to bottom however the bytes are split. */
export type Parse<T = void> = Generator<void, T, void>;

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

  /** Reads up to the end of the next place where these four bytes stand. */
  *find(pattern: number): Parse {
    for (let last = 0; last !== pattern; ) {
      while (this.#offset === this.#bytes.length) yield;
      last = ((last << 8) | (this.#bytes[this.#offset++] as number)) >>> 0;
      this.position++;
    }
  }

  *skip(length: number): Parse {
    for (let left = length; left > 0; ) left -= (yield* this.some(left)).length;
  }
}
