// Bounds the memory in which uWebSockets.js assembles messages (G9).
//
// The addon has one buffer for each socket, which grows to that socket's largest message and is freed only with the
// connection. What a whole message left there is known, and counts against the budgets. Of an unfinished message the
// addon tells nothing, and it cannot pause the sender. So those are found by their effect: resident memory that
// JavaScript does not account for. When that takes the process near its bound, the sockets that can be holding it are
// dropped. They are those that have delivered no message lately, and first those that do not answer a ping, since
// nothing can be sent in the middle of a frame.
import type { WallMs } from '../../contract/clocks.js';
import { BelayError } from '../../protocol/errors.js';
import { CLOSE_LINGER_MS, MAX_MESSAGE_BYTES } from '../http/transport.js';

const MIB = 1024 * 1024;
/** A gateway may take 400 MiB more than its budget. The rest of that is for what arrives between two looks. */
const HEADROOM_BYTES = 270 * MIB;
const LOOK_EVERY_MS = 10;
/** Resident memory has to move by this much before anything else is measured. */
const STEP_BYTES = 16 * MIB;
/** The allocator's own slack is less than this. */
const MIN_UNSEEN_BYTES = 96 * MIB;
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
  #pingedAt: WallMs | undefined;
  #messageAt: WallMs = -Infinity;
  readonly #closed: () => void;

  constructor(tenant: string, owner: Owner, closed: () => void) {
    this.tenant = tenant;
    this.owner = owner;
    this.#closed = closed;
  }

  get quiet(): boolean {
    return performance.now() - this.#messageAt > QUIET_MS;
  }

  /** How long a ping has waited with no sign that the socket is between frames. Zero if none waits. */
  get unansweredMs(): number {
    return this.#pingedAt === undefined ? 0 : performance.now() - this.#pingedAt;
  }

  /** The most that it can hold. Once its socket has closed, only what is known counts. */
  get maxBytes(): number {
    return this.owner || this.#pingedAt !== undefined ? MAX_MESSAGE_BYTES : this.keptBytes;
  }

  /** Notes a whole message, and tells whether `keptBytes` has grown. */
  received(bytes: number): boolean {
    this.#messageAt = performance.now();
    this.#pingedAt = undefined;
    if (bytes <= Math.max(this.keptBytes, SMALL_BYTES)) return false;
    this.keptBytes = bytes;
    return true;
  }

  ping(): void {
    if (this.#pingedAt !== undefined || !this.owner) return;
    this.#pingedAt = performance.now();
    this.owner.ping();
  }

  ponged(): void {
    this.#pingedAt = undefined;
  }

  close(): void {
    this.owner = null;
    this.#closed();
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
  readonly #blamedAt = new Map<string, WallMs>();
  #timer: NodeJS.Timeout | undefined;
  #nativeAtRest = Infinity;
  #last = { rss: 0, unseen: 0 };

  constructor(budgetMiB: () => number) {
    this.#budgetMiB = budgetMiB;
  }

  /** An estimate of what unfinished messages hold, which is zero until that is enough to be told from noise. */
  get unfinishedBytes(): number {
    const unanswered = [...this.#buffers].filter((buffer) => buffer.owner && buffer.unansweredMs > 0);
    return Math.min(this.#last.unseen, unanswered.length * MAX_MESSAGE_BYTES);
  }

  open(tenant: string, owner: Owner): MessageBuffer {
    const buffer = new MessageBuffer(tenant, owner, () => {
      if (buffer.maxBytes === 0) this.#forget(buffer);
      else setTimeout(() => this.#forget(buffer), CLOSE_LINGER_MS).unref();
    });
    this.#buffers.add(buffer);
    if (!this.#timer) {
      this.#nativeAtRest = Math.min(this.#nativeAtRest, nativeBytes());
      this.#timer = setInterval(() => this.#look(), LOOK_EVERY_MS).unref();
    }
    return buffer;
  }

  /** Memory may not come back at once, as from a closed connection that lingers. Until it does, its holder opens no more. */
  refuseIfBlamed(tenant: string): void {
    const waitMs = (this.#blamedAt.get(tenant) ?? -Infinity) + CLOSE_LINGER_MS - performance.now();
    if (waitMs <= 0) this.#blamedAt.delete(tenant);
    else if (process.memoryUsage.rss() > this.#limitBytes) {
      const why = "this tenant's large or unfinished messages have filled the gateway's memory: send smaller ones";
      throw new BelayError('RATE_LIMIT', why, waitMs / 1000);
    }
  }

  get #limitBytes(): number {
    return this.#budgetMiB() * MIB + HEADROOM_BYTES;
  }

  #forget(buffer: MessageBuffer): void {
    this.#buffers.delete(buffer);
    if (this.#buffers.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Only growth is blamed on anyone: the allocator may keep what was freed, and then uses that first. */
  #look(): void {
    const last = this.#last;
    const rss = process.memoryUsage.rss();
    if (Math.abs(rss - last.rss) < STEP_BYTES) return;
    const unseen = Math.max(0, nativeBytes() - this.#nativeAtRest);
    this.#last = { rss, unseen };
    if (rss < last.rss || unseen - last.unseen < STEP_BYTES / 2 || unseen < MIN_UNSEEN_BYTES) return;

    const suspects = [...this.#buffers].filter(({ quiet, owner }) => quiet || !owner);
    if (rss > this.#limitBytes) this.#shed(suspects, unseen);
    for (const buffer of suspects) buffer.ping();
  }

  /** Drops the likeliest holders, tenant by tenant, until they could have held half of `unseen`. */
  #shed(suspects: readonly MessageBuffer[], unseen: number): void {
    let wantedBytes = unseen / 2;
    if (roomIn(suspects) < wantedBytes) return;
    const error = new BelayError(
      'BACKLOG_TOO_LONG',
      "unfinished messages filled the gateway's memory: send smaller ones",
    );
    for (const group of likeliestFirst(suspects, Math.ceil(wantedBytes / MAX_MESSAGE_BYTES))) {
      if (wantedBytes <= 0) return;
      wantedBytes -= roomIn(group);
      for (const buffer of group) {
        this.#blamedAt.set(buffer.tenant, performance.now());
        buffer.owner?.shed(error);
        this.#forget(buffer);
      }
    }
  }
}

const roomIn = (buffers: readonly MessageBuffer[]): number => buffers.reduce((sum, { maxBytes }) => sum + maxBytes, 0);

/**
 * Groups buffers by tenant, the largest group first, and those with evidence against them before the rest. Any ping waits for a
 * round trip, so a wait is evidence only if it is about as long as those of the `count` sockets that have waited longest.
 */
function likeliestFirst(buffers: readonly MessageBuffer[], count: number): MessageBuffer[][] {
  const waits = buffers.map(({ unansweredMs }) => unansweredMs).sort((a, b) => b - a);
  const longMs = (waits[count - 1] ?? 0) / 2;
  const likely = new Map<string, MessageBuffer[]>();
  const others = new Map<string, MessageBuffer[]>();
  for (const buffer of buffers) {
    const groups = !buffer.owner || buffer.unansweredMs > longMs ? likely : others;
    const group = groups.get(buffer.tenant) ?? [];
    groups.set(buffer.tenant, group);
    group.push(buffer);
  }
  return [likely, others].flatMap((groups) => [...groups.values()].sort((a, b) => roomIn(b) - roomIn(a)));
}
