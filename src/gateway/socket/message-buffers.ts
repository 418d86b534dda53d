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
/** How many sockets that answer pings are as suspect as one that does not. */
const UNANSWERED_WEIGHT = 8;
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
  unanswered = false;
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

  /** Notes a whole message, and tells whether `keptBytes` has grown. */
  received(bytes: number): boolean {
    this.#messageAt = performance.now();
    this.unanswered = false;
    if (bytes <= Math.max(this.keptBytes, SMALL_BYTES)) return false;
    this.keptBytes = bytes;
    return true;
  }

  ponged(): void {
    this.unanswered = false;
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
    const unanswered = [...this.#buffers].filter((buffer) => buffer.owner && buffer.unanswered);
    return Math.min(this.#last.unseen, unanswered.length * MAX_MESSAGE_BYTES);
  }

  open(tenant: string, owner: Owner): MessageBuffer {
    const buffer = new MessageBuffer(tenant, owner, () => {
      if (!buffer.quiet && buffer.keptBytes === 0) this.#forget(buffer);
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
    for (const buffer of suspects) {
      if (buffer.unanswered || !buffer.owner) continue;
      buffer.unanswered = true;
      buffer.owner.ping();
    }
  }

  /** Drops the likeliest holders, tenant by tenant, until they could have held half of `unseen`. */
  #shed(suspects: readonly MessageBuffer[], unseen: number): void {
    let wanted = unseen / 2 / MAX_MESSAGE_BYTES;
    if (suspects.length < wanted) return;
    const groups = new Map<string, { weight: number; readonly buffers: MessageBuffer[] }>();
    for (const buffer of suspects) {
      const likely = buffer.unanswered || (!buffer.owner && buffer.keptBytes > 0);
      const key = `${likely} ${buffer.tenant}`;
      const group = groups.get(key) ?? { weight: 0, buffers: [] };
      group.weight += likely ? UNANSWERED_WEIGHT : 1;
      group.buffers.push(buffer);
      groups.set(key, group);
    }
    const error = new BelayError(
      'BACKLOG_TOO_LONG',
      "unfinished messages filled the gateway's memory: send smaller ones",
    );
    for (const { buffers } of [...groups.values()].sort((a, b) => b.weight - a.weight)) {
      if (wanted <= 0) return;
      wanted -= buffers.length;
      for (const buffer of buffers) {
        this.#blamedAt.set(buffer.tenant, performance.now());
        if (!buffer.owner) continue;
        buffer.owner.shed(error);
        this.#forget(buffer);
      }
    }
  }
}
