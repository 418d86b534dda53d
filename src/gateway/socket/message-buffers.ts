// Bounds the memory in which uWebSockets.js assembles messages (G9).
//
// The addon has one buffer for each socket, which grows to that socket's largest message and is freed only with the
// connection. What a whole message left there is known, and counts against the budgets. Of an unfinished message the
// addon tells nothing, and it cannot pause the sender. So those are found by their effect: resident memory that
// JavaScript does not account for. When that is about to take the process past its bound, the sockets that can be
// holding it are dropped. Those are the sockets that have delivered no message lately. Any that leave a ping unanswered
// go first, since a client cannot answer in the middle of a frame.
import type { WallMs } from '../../contract/clocks.js';
import { BelayError } from '../../protocol/errors.js';
import { CLOSE_LINGER_MS, MAX_MESSAGE_BYTES } from '../http/transport.js';
import { MIB } from '../streams/budget.js';

/** A gateway may take 400 MiB more than its budget. The rest of that is a margin for a wrong forecast. */
const HEADROOM_BYTES = 300 * MIB;
const CHECK_EVERY_MS = 20;
/** Resident memory has to move by this much before anything else is measured. */
const STEP_BYTES = 16 * MIB;
/** TCP may double its window in each round trip, so the next step may be this many times as large as the last. */
const ACCELERATION = 2;
/** The allocator's own slack is less than this. */
const MIN_HIDDEN_BYTES = 96 * MIB;
/** Stock clients send a frame at least every 100 ms. */
const QUIET_MS = 150;
/** A smaller buffer is part of what any session costs. */
const SMALL_BYTES = 64 * 1024;

interface Owner {
  ping(): void;
  /** Drops the connection at once. */
  shed(error: BelayError): void;
}

/** What is known of one socket's buffer. */
export class MessageBuffer {
  readonly tenant: string;
  /** What whole messages have left in it. */
  keptBytes = 0;
  /** Null once the socket has closed. */
  owner: Owner | null;
  /** Set while a ping waits, with no sign since that the socket is between frames. */
  pingedAt: WallMs | undefined;
  messageAt: WallMs = -Infinity;

  constructor(tenant: string, owner: Owner) {
    this.tenant = tenant;
    this.owner = owner;
  }

  /** The most that it can hold. Once its socket has closed, only what is known counts. */
  get maxBytes(): number {
    return this.owner || this.pingedAt !== undefined ? MAX_MESSAGE_BYTES : this.keptBytes;
  }

  /** Notes a whole message, and tells whether `keptBytes` has grown. */
  received(bytes: number, now: WallMs = performance.now()): boolean {
    this.messageAt = now;
    this.pingedAt = undefined;
    if (bytes <= Math.max(this.keptBytes, SMALL_BYTES)) return false;
    this.keptBytes = bytes;
    return true;
  }

  ponged(): void {
    this.pingedAt = undefined;
  }
}

function nativeBytes(): number {
  const { rss, heapTotal, external } = process.memoryUsage();
  return rss - heapTotal - external;
}

export class MessageBuffers {
  readonly #budgetMiB: () => number;
  /** Those of open sockets, and of closed ones whose connections may linger with something in them. */
  readonly #buffers = new Set<MessageBuffer>();
  readonly #shedAt = new Map<string, WallMs>();
  #timer: NodeJS.Timeout | undefined;
  #nativeAtRest = Infinity;
  #last = { rss: 0, hidden: 0 };

  constructor(budgetMiB: () => number) {
    this.#budgetMiB = budgetMiB;
  }

  /** An estimate of what unfinished messages hold, which is zero until that is enough to be told from noise. */
  get unfinishedBytes(): number {
    const unanswered = [...this.#buffers].filter(({ owner, pingedAt }) => owner && pingedAt !== undefined);
    return Math.min(this.#last.hidden, capacityOf(unanswered));
  }

  open(tenant: string, owner: Owner): MessageBuffer {
    const buffer = new MessageBuffer(tenant, owner);
    this.#buffers.add(buffer);
    if (!this.#timer) {
      this.#nativeAtRest = Math.min(this.#nativeAtRest, nativeBytes());
      this.#last = this.#measure();
      this.#timer = setInterval(() => this.#check(), CHECK_EVERY_MS).unref();
    }
    return buffer;
  }

  close(buffer: MessageBuffer): void {
    buffer.owner = null;
    if (buffer.maxBytes === 0) this.#forget(buffer);
    else setTimeout(() => this.#forget(buffer), CLOSE_LINGER_MS).unref();
  }

  /** A closed connection may linger with its memory. Until that is back, a tenant that lost sockets opens no more. */
  refuseIfShed(tenant: string): void {
    const waitMs = (this.#shedAt.get(tenant) ?? -Infinity) + CLOSE_LINGER_MS - performance.now();
    if (waitMs <= 0) this.#shedAt.delete(tenant);
    else if (this.#passesLimit(process.memoryUsage.rss(), STEP_BYTES)) {
      const why = "this tenant's large or unfinished messages have filled the gateway's memory: send smaller ones";
      throw new BelayError('RATE_LIMIT', why, waitMs / 1000);
    }
  }

  /** Whether memory would pass its limit at the next step, after a step of this size. */
  #passesLimit(rss: number, stepBytes: number): boolean {
    return rss + ACCELERATION * stepBytes > this.#budgetMiB() * MIB + HEADROOM_BYTES;
  }

  #forget(buffer: MessageBuffer): void {
    this.#buffers.delete(buffer);
    if (this.#buffers.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** `hidden` is the resident memory that JavaScript does not account for, beyond the least that it has been at rest. */
  #measure(): { rss: number; hidden: number } {
    return { rss: process.memoryUsage.rss(), hidden: Math.max(0, nativeBytes() - this.#nativeAtRest) };
  }

  /** Only growth counts, since the allocator may keep freed memory and use it again. */
  #check(): void {
    const last = this.#last;
    if (Math.abs(process.memoryUsage.rss() - last.rss) < STEP_BYTES) return;
    this.#last = this.#measure();
    const { rss, hidden } = this.#last;
    const growth = Math.min(rss - last.rss, hidden - last.hidden);
    if (growth < STEP_BYTES / 2 || hidden < MIN_HIDDEN_BYTES) return;

    const now = performance.now();
    const suspects = [...this.#buffers].filter(({ owner, messageAt }) => !owner || now - messageAt > QUIET_MS);
    if (this.#passesLimit(rss, growth)) this.#shed(suspects, hidden / 2);
    for (const buffer of suspects.filter(({ owner, pingedAt }) => owner && pingedAt === undefined)) {
      buffer.pingedAt = now;
      buffer.owner?.ping();
    }
  }

  /**
   * Drops the likeliest sockets, tenant by tenant, until they could have held `bytes`. None if all together could not.
   */
  #shed(suspects: readonly MessageBuffer[], bytes: number): void {
    if (capacityOf(suspects) < bytes) return;
    const why = "unfinished messages filled the gateway's memory: send smaller ones";
    let leftBytes = bytes;
    for (const group of likeliestFirst(suspects, Math.ceil(bytes / MAX_MESSAGE_BYTES))) {
      if (leftBytes <= 0) return;
      leftBytes -= capacityOf(group);
      for (const buffer of group) {
        this.#shedAt.set(buffer.tenant, performance.now());
        buffer.owner?.shed(new BelayError('BACKLOG_TOO_LONG', why));
        this.#forget(buffer);
      }
    }
  }
}

const capacityOf = (buffers: readonly MessageBuffer[]): number =>
  buffers.reduce((sum, { maxBytes }) => sum + maxBytes, 0);

/**
 * Groups buffers by tenant, the largest group first. Those with an overdue ping come before the rest. Every ping takes
 * a round trip, so one is overdue only if it has waited half as long as the `count` slowest.
 */
function likeliestFirst(buffers: readonly MessageBuffer[], count: number): MessageBuffer[][] {
  const now = performance.now();
  const waitOf = ({ pingedAt = now }: MessageBuffer): number => now - pingedAt;
  const longMs = (buffers.map(waitOf).sort((a, b) => b - a)[count - 1] ?? 0) / 2;
  const likely = new Map<string, MessageBuffer[]>();
  const others = new Map<string, MessageBuffer[]>();
  for (const buffer of buffers) {
    const groups = !buffer.owner || waitOf(buffer) > longMs ? likely : others;
    const group = groups.get(buffer.tenant) ?? [];
    groups.set(buffer.tenant, group);
    group.push(buffer);
  }
  return [likely, others].flatMap((groups) => [...groups.values()].sort((a, b) => capacityOf(b) - capacityOf(a)));
}
