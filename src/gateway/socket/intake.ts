import type { LiveDecoder } from '../../audio/decoder.js';
import type { WallMs } from '../../contract/clocks.js';

/** How long one client may hold the event loop before the others get a turn. */
const TURN_MS = 4;
/** What a queued item costs beyond its bytes, so that a flood of tiny frames counts too. */
const ITEM_BYTES = 128;

type Decoder = Pick<LiveDecoder, 'push' | 'close'>;
type Item = Uint8Array | (() => void);

/**
 * Feeds a client's frames to its decoder, and keeps each command in its place among them. Frames that come at the pace
 * of speech are decoded where they lie. A burst, or a frame that expands, is queued and decoded a turn at a time.
 */
export class Intake {
  queuedBytes = 0;
  /** When the current item came, or left the queue. */
  now: WallMs = 0;
  readonly #decoder: Decoder;
  readonly #failed: (error: unknown) => void;
  readonly #changed: () => void;
  /** Newest last. They move to `#next`, reversed, so that neither end costs a shift. */
  #arrived: Item[] = [];
  #next: Item[] = [];
  #spentMs = 0;
  #yielding = false;
  #closed = false;

  /** `changed` is called when `queuedBytes` has. */
  constructor(decoder: Decoder, failed: (error: unknown) => void, changed: () => void) {
    this.#decoder = decoder;
    this.#failed = failed;
    this.#changed = changed;
  }

  /** Bytes are valid only during the call. A command runs once all before it has been decoded. */
  push(item: Item, arrivedAt?: WallMs): void {
    if (this.#closed) return;
    const rest = this.#yielding ? item : this.#work(item, arrivedAt);
    if (rest && !this.#closed) {
      this.#arrived.push(typeof rest === 'function' ? rest : rest.slice());
      this.queuedBytes += costOf(rest);
      this.#changed();
    }
    if (!this.#yielding && (rest || this.#spentMs >= TURN_MS)) this.#yield();
  }

  close(): void {
    this.#closed = true;
    this.#arrived = [];
    this.#next = [];
    this.queuedBytes = 0;
    this.#decoder.close();
  }

  #yield(): void {
    this.#yielding = true;
    setImmediate(() => this.#takeTurn());
  }

  #takeTurn(): void {
    this.#spentMs = 0;
    while (this.#spentMs < TURN_MS) {
      if (this.#next.length === 0) this.#next = this.#arrived.splice(0).reverse();
      const item = this.#next.pop();
      if (!item) break;
      this.queuedBytes -= costOf(item);
      const rest = this.#work(item);
      if (rest && !this.#closed) {
        this.#next.push(rest);
        this.queuedBytes += costOf(rest);
      }
    }
    this.#yielding = false;
    if (this.queuedBytes > 0) this.#yield();
    this.#changed();
  }

  /** Gives the bytes that the decoder left. */
  #work(item: Item, arrivedAt?: WallMs): Uint8Array | null {
    const startedAt = performance.now();
    this.now = arrivedAt ?? startedAt;
    try {
      if (typeof item === 'function') {
        item();
        return null;
      }
      const taken = this.#decoder.push(item);
      return taken < item.length ? item.subarray(taken) : null;
    } catch (error) {
      this.close();
      this.#failed(error);
      return null;
    } finally {
      this.#spentMs += performance.now() - startedAt;
    }
  }
}

const costOf = (item: Item): number => ITEM_BYTES + (typeof item === 'function' ? 0 : item.length);
