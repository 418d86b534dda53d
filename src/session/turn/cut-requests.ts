import type { ClientSample, WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/leg.js';
import type { Range } from '../events.js';

const MAX_WAITING_FINALIZES = 64;

/** Allows a steady rate, and a burst on top of it. */
class TokenBucket {
  nextTokenAt: WallMs = Number.NEGATIVE_INFINITY;
  readonly #intervalMs: number;
  readonly #burstMs: number;

  constructor(perSecond: number, burst: number) {
    this.#intervalMs = 1000 / perSecond;
    this.#burstMs = (burst - 1) * this.#intervalMs;
  }

  take(now: WallMs): boolean {
    if (now < this.nextTokenAt) return false;
    this.nextTokenAt = Math.max(this.nextTokenAt, now - this.#burstMs) + this.#intervalMs;
    return true;
  }
}

/** The requests for a cut that are not answered yet, in the order of their samples. Only the head is worked on. */
export class CutRequests {
  /** The client has sent Finalizes faster than they can be answered. */
  flooded = false;
  #queue: CutRequest[] = [];
  /** Those of the queue that a client waits for. */
  readonly #asked: CutRequest[] = [];
  /** A Finalize that needs a backend may cost a new connection. */
  readonly #rotations = new TokenBucket(4, 8);
  /** Even a Finalize that needs no backend costs an answer. */
  readonly #answers = new TokenBucket(50, 256);
  #active: { readonly request: CutRequest; readonly at: WallMs } | null = null;

  get head(): CutRequest | undefined {
    return this.#queue[0];
  }

  /** When the head was let through to a backend, if it has been. */
  get activeAt(): WallMs | null {
    return this.#active && this.#active.request === this.head ? this.#active.at : null;
  }

  /** The first Finalize or close. */
  get firstAsked(): CutRequest | undefined {
    return this.#asked[0];
  }

  /** The last endpoint that lies in a range, or at its end. */
  lastEndpointIn({ start, end }: Range): CutRequest | undefined {
    return this.#queue.findLast(({ cause, at }) => cause === 'endpoint' && at > start && at <= end);
  }

  /** When a head that `activate` held back may go. */
  get throttledUntil(): WallMs {
    return this.#rotations.nextTokenAt;
  }

  add(request: CutRequest): void {
    const { cause, soundEnd, requestedAt } = request;
    if (cause !== 'endpoint') {
      // A client's request replaces an endpoint just before it, so that its own answer has the turn's last words.
      const last = this.#queue.at(-1);
      if (last?.cause === 'endpoint' && soundEnd <= last.at) this.#queue.pop();
      this.#asked.push(request);
    }
    this.#queue.push(request);
    if (cause === 'finalize')
      this.flooded ||= !this.#answers.take(requestedAt) || this.#asked.length > MAX_WAITING_FINALIZES;
  }

  /** Whether the oldest request may use a backend now. */
  activate(head: CutRequest, now: WallMs, unthrottled: boolean): boolean {
    if (this.activeAt === null && (head.cause !== 'finalize' || unthrottled || this.#rotations.take(now))) {
      this.#active = { request: head, at: now };
    }
    return this.activeAt !== null;
  }

  removeHead(): void {
    if (this.#queue.shift() === this.#asked[0]) this.#asked.shift();
  }

  dropEndpointsAfter(position: ClientSample): void {
    this.#queue = this.#queue.filter((request) => request.cause !== 'endpoint' || request.at <= position);
  }
}
