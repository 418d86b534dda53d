import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import { BelayError } from '../protocol/errors.js';
import type { Logger } from '../telemetry/logger.js';
import { sleep, within } from './deadline.js';
import { ANSWER_WITHIN_MS, RENEW_EVERY_MS, SETTINGS } from './settings.js';
import { type Cursor, inParts, type News, type Notice, type Store } from './store.js';

const POLL_EVERY_MS = 500;
/** With `ANSWER_WITHIN_MS` after it, this keeps an admission under 2 s. */
const CATCH_UP_MS = 250;
/** Time for running gateways to notice that the store has lost data, and to start putting it back. */
const RESTORE_BEGINS_MS = 1000;
/** The same, when they must first give up on a connection to a server that has gone. */
const RECONNECT_MS = 4000;

export const RULES_LOST =
  'Redis has lost its keys, revocations and tenant settings, and no gateway has put them back yet: ' +
  'if none has a copy, run `belay admin import BACKUP`, or `belay admin accept-loss`';

export const storeUnavailable = (): BelayError =>
  new BelayError('STORE_UNAVAILABLE', 'Redis is out of reach: try again shortly', 3);

const causeOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

type StoreCall<T> = (store: Store) => Promise<T>;

interface LinkEvents {
  /** Time to renew whatever this gateway holds. */
  renew: [];
  notices: [fresh: readonly Notice[]];
  /** The store has restarted or failed over, and may have lost its last confirmed writes. */
  doubt: [];
}

/**
 * One gateway's connection to the store. It polls, and so knows whether the store answers, how many gateways share it
 * and what they have published. Its copy of the notices serves while the store is down, and refills one that lost them.
 *
 * A gateway is `informed` once it has read all the notices of a store that lacks none. Until then it serves no tenant.
 * An empty store may be new or may have just been wiped, so it is believed only after the others could have said so.
 */
export class StoreLink extends EventEmitter<LinkEvents> {
  readonly gateway = `${hostname()}-${randomBytes(4).toString('hex')}`;
  informed = false;
  /** False while the store has lost notices, and neither a gateway nor an admin has put them back. */
  whole = true;
  readonly #store: Store;
  readonly #logger: Logger;
  readonly #notices = new Map<string, Notice>();
  /** The keys of those that expire, which are few. */
  readonly #expiring = new Set<string>();
  /** Notices that the store may have lost, until a poll shows them again. Null when none is in doubt. */
  #inDoubt: Map<string, Notice> | null = null;
  readonly #timers: NodeJS.Timeout[] = [];
  /** What `giveBack` could not deliver, with the time of each call. */
  readonly #owed = new Map<StoreCall<unknown>, number>();
  #cursor: Cursor | null = null;
  #gateways = 1;
  /** After an outage, other gateways may not poll again until this time, so a lower count of them is ignored. */
  #recountAtMs = 0;
  #state: 'starting' | 'up' | 'down' | 'closed' = 'starting';
  #heardAtMs = 0;
  #tickedAtMs = Infinity;
  #thawedAtMs = -Infinity;
  #settledAtMs = 0;
  /** When a gateway that is not informed may believe this generation of the store. */
  #believeAtMs = 0;
  /** The store has lost what this gateway had read from it, and has not been given it again. */
  #emptied = false;
  #polling: Promise<void> = Promise.resolve();
  #nextPoll: Promise<void> | null = null;

  constructor(store: Store, logger: Logger) {
    super();
    this.#store = store;
    this.#logger = logger;
  }

  /** Resolves once it is informed, or has found the store to be down or to lack notices. */
  async start(): Promise<void> {
    await this.refresh();
    while (this.reachable && this.whole && !this.informed) {
      await sleep(this.#believeAtMs - performance.now());
      await this.refresh();
    }
    this.#timers.push(
      setInterval(() => this.#tick(), POLL_EVERY_MS).unref(),
      setInterval(() => this.#renew(), RENEW_EVERY_MS).unref(),
    );
  }

  async close(): Promise<void> {
    this.#state = 'closed';
    for (const timer of this.#timers) clearInterval(timer);
    await this.#call((store) => store.leave(this.gateway));
    this.#store.close();
  }

  get reachable(): boolean {
    return this.#state === 'up';
  }

  /** Whether the store's counts can be believed. After it has lost leases, every gateway needs a round to renew. */
  get intact(): boolean {
    return this.reachable && this.informed && performance.now() >= this.#settledAtMs;
  }

  /** This process has just been stalled for long enough that clients may have given up on it. */
  get justStalled(): boolean {
    const nowMs = performance.now();
    return nowMs - this.#tickedAtMs > SETTINGS.silentMs || nowMs - this.#thawedAtMs < RENEW_EVERY_MS;
  }

  /** This gateway's part of a fleet-wide limit, for use while the store is not intact. */
  share(limit: number): number {
    return Math.ceil(limit / this.#gateways);
  }

  notice(key: string): Notice | undefined {
    return this.#notices.get(key);
  }

  /** Throws unless it is informed. */
  checkInformed(): void {
    if (this.informed) return;
    const cause = this.whole ? 'this gateway has not yet read the rules from Redis: try again shortly' : RULES_LOST;
    throw new BelayError('STORE_UNAVAILABLE', cause, 3);
  }

  /** Declares that the store has all the notices that it should. Rejects if the store does not answer. */
  async markWhole(): Promise<void> {
    const marked = await this.#mark(true);
    await this.refresh();
    if (!marked) throw storeUnavailable();
  }

  /** `kind` is the start of their keys, such as `revoked:`. It walks all notices, so it is not for each request. */
  noticesUnder(kind: string): Notice[] {
    return [...this.#notices.values()].filter(({ key }) => key.startsWith(kind));
  }

  /** Reads what was published before this call. Polls run one at a time, and callers that come during one share the next. */
  refresh(): Promise<void> {
    this.#nextPoll ??= this.#polling.then(() => {
      this.#nextPoll = null;
      this.#polling = this.#readNews();
      return this.#polling;
    });
    return this.#nextPoll;
  }

  /** As `refresh`, unless that would keep the caller waiting. */
  async catchUp(): Promise<void> {
    if (this.reachable) await within(CATCH_UP_MS, this.refresh());
  }

  /** Gives the store's answer, or undefined if it is down or has just turned out to be. Never rejects. */
  async ask<T>(call: StoreCall<T>): Promise<{ answer: T } | undefined> {
    return this.reachable ? this.#call(call) : undefined;
  }

  /** Returns something to the store: now, or as soon as it is back. After a lease's length it has lapsed by itself. */
  giveBack(call: StoreCall<unknown>): void {
    this.#owed.set(call, performance.now());
    if (this.reachable) this.#deliver(call);
  }

  /** As `ask`, for a request that only the store can serve. Rejects if it is down. */
  async require<T>(call: StoreCall<T>): Promise<T> {
    const asked = await this.ask(call);
    if (!asked) throw storeUnavailable();
    return asked.answer;
  }

  /** As `require`, for a read that may be large. It has no deadline, and its failure does not count as an outage. */
  async read<T>(call: StoreCall<T>): Promise<T> {
    try {
      if (this.reachable) return await call(this.#store);
    } catch (error) {
      this.#logger.warn({ cause: causeOf(error) }, 'a read from Redis failed');
    }
    throw storeUnavailable();
  }

  async #call<T>(call: StoreCall<T>): Promise<{ answer: T } | undefined> {
    let cause = `no answer within ${ANSWER_WITHIN_MS} ms`;
    try {
      const answered = call(this.#store).then((answer) => ({ answer }));
      const result = await within(ANSWER_WITHIN_MS, answered);
      if (result) return result;
    } catch (error) {
      cause = causeOf(error);
    }
    if (this.#state === 'up' || this.#state === 'starting') {
      this.#state = 'down';
      this.#logger.warn({ cause }, 'Redis is out of reach: streams go on, and their usage is held until it is back');
    }
    return undefined;
  }

  #tick(): void {
    const nowMs = performance.now();
    if (nowMs - this.#tickedAtMs > SETTINGS.silentMs) this.#thawedAtMs = nowMs;
    this.#tickedAtMs = nowMs;
    void this.refresh();
  }

  async #readNews(): Promise<void> {
    let news: News | undefined;
    do {
      if (this.#state === 'closed') return;
      news = (await this.#call((store) => store.poll(this.gateway, this.#cursor)))?.answer;
      if (!news) return;
      this.#absorb(news);
    } while (news.notices.length === SETTINGS.page);

    if (this.whole && performance.now() >= this.#believeAtMs) this.informed = true;
    const restoring = this.#inDoubt !== null || (this.informed && !this.whole);
    if (restoring && !(await this.#restore())) return;
    this.#comeUp(restoring);
  }

  #absorb({ cursor, notices, gateways, whole, ageMs }: News): void {
    const nowMs = performance.now();
    const newGeneration = cursor.generation !== this.#cursor?.generation;
    if (newGeneration) {
      // After an outage, even an old generation may be a replica or a snapshot that lacks the last writes.
      const afterOutage = Math.max(RESTORE_BEGINS_MS, RECONNECT_MS - ageMs);
      this.#believeAtMs = nowMs + (this.#state === 'down' ? afterOutage : RESTORE_BEGINS_MS - ageMs);
    }
    if (this.whole && !whole && !this.informed) this.#logger.error(RULES_LOST);
    this.whole = whole;
    if (this.#cursor) {
      if (newGeneration && this.informed) {
        this.#logger.warn('Redis has lost its data: restoring leases, keys, revocations and tenant settings');
        this.#emptied = true;
      }
      const leasesMayHaveLapsed = nowMs - this.#heardAtMs > SETTINGS.leaseMs - 2 * RENEW_EVERY_MS;
      if (newGeneration || leasesMayHaveLapsed) this.#settledAtMs = nowMs + RENEW_EVERY_MS;
      if (newGeneration || nowMs - this.#heardAtMs > SETTINGS.silentMs / 2) this.#recountAtMs = nowMs + RENEW_EVERY_MS;
      if (newGeneration || cursor.connection !== this.#cursor.connection) {
        this.#inDoubt = new Map(this.#notices);
        this.emit('doubt');
      }
    }
    this.#cursor = cursor;
    this.#heardAtMs = nowMs;
    this.#gateways = nowMs < this.#recountAtMs ? Math.max(this.#gateways, gateways) : gateways;

    for (const { key, atMs } of notices) if (atMs >= (this.#inDoubt?.get(key)?.atMs ?? 0)) this.#inDoubt?.delete(key);
    const fresh = notices.filter((notice) => notice.atMs > (this.notice(notice.key)?.atMs ?? 0));
    for (const notice of fresh) {
      this.#notices.set(notice.key, notice);
      if (notice.expiresAtMs === null) this.#expiring.delete(notice.key);
      else this.#expiring.add(notice.key);
    }
    if (fresh.length > 0) this.emit('notices', fresh);
  }

  /** Publishes lost notices again. Only an informed gateway has them all, so only it marks the store whole or not. */
  async #restore(): Promise<boolean> {
    if (this.#emptied && !(await this.#mark(false))) return false;
    for (const page of inParts([...(this.#inDoubt?.values() ?? [])], SETTINGS.page)) {
      if (!(await this.#call((store) => store.publish(page)))) return false;
    }
    if ((this.#emptied || (this.informed && !this.whole)) && !(await this.#mark(true))) return false;
    this.#inDoubt = null;
    this.#emptied = false;
    return true;
  }

  async #mark(whole: boolean): Promise<boolean> {
    const generation = this.#cursor?.generation ?? '';
    return (await this.#call((store) => store.markWhole(generation, whole))) !== undefined;
  }

  #comeUp(restored: boolean): void {
    if (this.#state === 'closed') return;
    const wasDown = this.#state === 'down';
    this.#state = 'up';
    if (wasDown) {
      this.#logger.info('Redis is back');
      for (const call of this.#owed.keys()) this.#deliver(call);
    }
    if (wasDown || restored) this.#renew();
  }

  #deliver(call: StoreCall<unknown>): void {
    void this.#call(call).then((answered) => answered && this.#owed.delete(call));
  }

  #renew(): void {
    const lapsedMs = performance.now() - SETTINGS.leaseMs;
    for (const [call, sinceMs] of this.#owed) if (sinceMs < lapsedMs) this.#owed.delete(call);
    for (const key of this.#expiring) {
      if ((this.notice(key)?.expiresAtMs ?? 0) > Date.now()) continue;
      this.#notices.delete(key);
      this.#expiring.delete(key);
    }
    this.emit('renew');
  }
}
