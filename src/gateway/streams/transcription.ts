import type { WallMs } from '../../contract/clocks.js';
import type { StreamFacts, StreamRequest, StreamSettings } from '../../dialects/dialect.js';
import type { Warning } from '../../protocol/deepgram.js';
import { BelayError } from '../../protocol/errors.js';
import { storeCheckpoint } from '../../session/checkpoint.js';
import type { Checkpoint, EndCause, Final, SessionEvent } from '../../session/events.js';
import type { Session } from '../../session/session.js';
import { within } from '../../store/deadline.js';
import { toClientError } from '../client-error.js';
import { Observer } from '../observe/observer.js';
import type { OpenStream, Services } from '../services.js';
import type { Admitted } from './admitted.js';
import { Alarm } from './alarm.js';
import type { Account, Holder } from './budget.js';
import { Channel } from './channel.js';
import type { AudioQueue, TranscriptionClient } from './client.js';
import { endActionFor, endError, leaving, tooLong } from './endings.js';
import { OPENING_FINAL, withGapAtEnd } from './unheard-audio.js';

/** How long a session that may not go on gets to deliver the text at hand. */
const EVICTION_MS = 1000;
/** A frozen backend may never let go of its connection. */
const VACATE_WITHIN_MS = 500;
/** A resampler holds back less than this, which is not worth a gap. */
const MIN_GAP_SECONDS = 0.01;

/**
 * One admitted request, live or a file, whatever its dialect. It holds the lease and the budget, and decides how its
 * channels end. No method throws: an exception ends this request alone, and every ending returns all that it holds.
 */
export class Transcription implements StreamFacts, OpenStream, Holder {
  readonly id: string;
  readonly pool: string;
  readonly sampleRate: number;
  readonly startedAtMs: number;
  readonly request: StreamRequest;
  readonly live: boolean;
  readonly #services: Services;
  readonly #admitted: Admitted;
  readonly #channels: readonly Channel[];
  readonly #account: Account;
  readonly #observer: Observer;
  readonly #maxSamples: number;
  /** The session's length at first and, once it is failing, the end of its grace. */
  readonly #deadline = new Alarm(() => this.#overdue());
  readonly #endCauses: EndCause[] = [];
  #client: TranscriptionClient | undefined;
  #queue: AudioQueue | undefined;
  #state: 'open' | 'closing' | 'flushing' | 'aborting' | 'over' = 'open';
  #closedByClient = false;
  #hasCheckpoint: boolean;
  #error: BelayError | null = null;
  /** How much audio had come when it began to fail. */
  #arrivedAtFailure: number | undefined;
  #roomMade: (() => void) | undefined;

  constructor(services: Services, admitted: Admitted) {
    const { request, live, pool, lease, slots } = admitted;
    this.id = lease.sessionId;
    this.pool = pool.name;
    this.sampleRate = pool.config.sampleRate;
    this.startedAtMs = lease.startedAtMs;
    this.request = request;
    this.live = live;
    this.#services = services;
    this.#admitted = admitted;
    this.#maxSamples = live ? Math.round(lease.limits.maxSessionSeconds * this.sampleRate) : Infinity;
    this.#hasCheckpoint = admitted.checkpoint !== null;
    this.#observer = new Observer(services, admitted);
    this.#channels = slots.map(
      (slot, index) =>
        new Channel(admitted, slot, services.config.session, this.#observer, {
          input: (call) => this.#input(call),
          emit: (event) => this.#write(event, index),
          pingClient: () => this.#client?.ping?.(),
        }),
    );
    this.#account = services.budget.open(this, lease.principal.tenant, lease.limits.maxBufferedMiB);
    services.streams.add(this);
  }

  get channelCount(): number {
    return this.#channels.length;
  }

  get audioSeconds(): number {
    return this.#sum((session) => session.receivedSamples) / this.channelCount / this.sampleRate;
  }

  get warnings(): Warning[] {
    return this.#admitted.note.warnings;
  }

  /** Until this much more audio has come, no channel can do anything with it. */
  get slackSamples(): number {
    return this.#channels.reduce((least, { session }) => Math.min(least, session.slackSamples), Infinity);
  }

  get backlogBytes(): number {
    return this.#sum((session) => session.backlogSamples) * Int16Array.BYTES_PER_ELEMENT + this.#outsideBytes;
  }

  seal(checkpoint: Checkpoint): string {
    const { lease, format } = this.#admitted;
    return lease.seal(format, (checkpoint.cut - checkpoint.gapSamples) / this.sampleRate, storeCheckpoint(checkpoint));
  }

  /** An admitted request must be given either this or `drop`. */
  start(client: TranscriptionClient, queue?: AudioQueue): void {
    const { lease, live } = this.#admitted;
    this.#client = client;
    this.#queue = queue;
    lease.attach({
      audioSeconds: () => this.#sum((session) => session.meteredSamples) / this.sampleRate,
      end: (why) => this.fail(why),
    });
    if (live)
      this.#deadline.set(performance.now() + lease.startedAtMs + lease.limits.maxSessionSeconds * 1000 - Date.now());
    this.#each((session, now) => session.start(now));
    if (this.#error) this.fail(this.#error);
  }

  /** One channel's samples at `sampleRate`, valid only during the call. */
  audio(samples: Int16Array, channel = 0, now: WallMs = performance.now()): void {
    const session = this.#channels[channel]?.session;
    if (this.#state !== 'open' || !session) return;
    try {
      this.#observer.line.hear(samples, now);
      const room = this.#maxSamples - session.receivedSamples;
      session.audio(samples.length > room ? samples.subarray(0, Math.max(room, 0)) : samples, now);
      if (samples.length > room && channel === this.channelCount - 1) throw tooLong(this.#admitted.lease);
      this.account();
    } catch (error) {
      this.fail(error);
    }
  }

  /** For a file: resolves when every channel has room for more audio, with false if no more is taken. */
  async room(): Promise<boolean> {
    const full = ({ session }: Channel): boolean => session.backlogSamples > session.readAheadSamples;
    while (this.#state === 'open' && this.#channels.some(full)) {
      await new Promise<void>((resolve) => {
        this.#roomMade = resolve;
      });
    }
    return this.#state === 'open';
  }

  /** For one channel, or for all. */
  finalize(channel?: number): void {
    const only = channel === undefined ? undefined : this.#channels[channel]?.session;
    if (only) this.#input((now) => only.finalize(now));
    else this.#each((session, now) => session.finalize(now));
    this.#observer.line.expectPause();
  }

  configure(settings: StreamSettings): void {
    for (const channel of this.#channels) this.#input((now) => channel.configure(settings, now));
  }

  keepAlive(): void {
    this.#each((session, now) => session.keepAlive(now));
    this.#observer.line.expectPause();
  }

  pong(): void {
    this.#each((session, now) => session.pong(now));
  }

  /** The client has sent everything: transcribe it all, and end. */
  close(): void {
    if (this.#state !== 'open') return;
    this.#state = 'closing';
    this.#closedByClient = true;
    this.#each((session, now) => session.close(now));
  }

  /** Delivers the text so far, as far as the cause allows, and ends with it. The first cause stands. */
  fail(cause: unknown): void {
    if (this.#state === 'over') return;
    const error = toClientError(cause, this.#observer.log);
    this.#error ??= error;
    if (!this.#client) return;
    this.#arrivedAtFailure ??= this.#queue?.arrivedSamples;
    if (error.code === 'DRAINING' && this.#movable) {
      this.#handOver();
      return;
    }
    const action = endActionFor(error);
    if (action === 'flush') this.#takeHeldAudio();
    if (action === 'drop' || (error.code === 'INTERNAL' && this.#state === 'aborting')) this.drop();
    else if (action === 'abort') this.#abort(EVICTION_MS);
    else if (this.#state === 'open' || this.#state === 'closing') {
      this.#state = 'flushing';
      this.#deadline.set(performance.now() + this.#graceMs);
      this.#each((session, now) => session.close(now));
    }
  }

  /** Ends at once, with no more text: the client has gone, or cannot take any. */
  drop(error: BelayError | null = this.#error): void {
    this.#end(error ?? new BelayError('BAD_REQUEST', 'the client left'), error?.code ?? 'disconnected');
  }

  /** For a file that is refused: ends as `drop` does, and takes back its usage. */
  refuse(error: BelayError): void {
    this.#admitted.lease.waive();
    this.drop(error);
  }

  /** Brings the budgets up to date. It may end this request, or another. */
  account(): void {
    this.#account.update(this.#sum((session) => session.bufferedBytes) + this.#outsideBytes);
  }

  get #outsideBytes(): number {
    return (this.#queue?.queuedBytes ?? 0) + (this.#client?.unreadBytes ?? 0);
  }

  get #movable(): boolean {
    return this.#state === 'open' && this.#client?.resumable === true;
  }

  get #graceMs(): number {
    return 2 * this.#services.config.session.finalizeTimeoutMs;
  }

  #sum(amount: (session: Session) => number): number {
    return this.#channels.reduce((total, { session }) => total + amount(session), 0);
  }

  #each(call: (session: Session, now: WallMs) => void): void {
    for (const { session } of this.#channels) this.#input((now) => call(session, now));
  }

  #input(call: (now: WallMs) => void): void {
    this.#takeHeldAudio();
    if (this.#state === 'over') return;
    try {
      call(performance.now());
      this.account();
    } catch (error) {
      this.fail(error);
    }
    this.#roomMade?.();
  }

  /** Not once it is being ended: that may happen inside another request's decoder, whose buffers are shared. */
  #takeHeldAudio(): void {
    if (this.#state === 'open') this.#queue?.release();
  }

  /** Closes at the last checkpoint, for the client to resume from. A flush here could cut a word in two. */
  #handOver(): void {
    if (!this.#hasCheckpoint) this.#client?.event(OPENING_FINAL, 0);
    this.drop(leaving());
  }

  #abort(withinMs: number): void {
    if (this.#state === 'aborting') return;
    this.#state = 'aborting';
    this.#deadline.set(performance.now() + withinMs);
    this.#each((session, now) => session.abort(now));
  }

  #overdue(): void {
    if (this.#state === 'open') this.fail(tooLong(this.#admitted.lease));
    else if (this.#state === 'flushing' && this.#error?.code === 'DRAINING' && this.#client?.resumable)
      this.#handOver();
    else if (this.#state === 'flushing') this.#abort(this.#graceMs);
    else if (this.#state === 'aborting') this.drop();
  }

  #write(event: SessionEvent, channel: number): void {
    const spoken = event.type === 'final' && event.cause === 'close' ? this.#withUnheardAudio(event) : event;
    const written = this.#channels[channel]?.text.take(spoken, this.#closedByClient) ?? [];
    for (const each of written) this.#emit(each, channel);
  }

  #emit(event: SessionEvent, channel: number): void {
    if (event.type === 'ended') {
      this.#channelEnded(event.cause);
      return;
    }
    this.#client?.event(event, channel);
    this.#channels[channel]?.observer.event(event);
    if (event.type !== 'final') return;
    this.#hasCheckpoint = true;
    if (event.cause !== 'close' && this.#services.draining && this.#movable) this.#handOver();
  }

  /** A forced end may find audio that is still queued, or that a stopping core has turned away. */
  #withUnheardAudio(last: Final): Final {
    if (!this.#queue) return last;
    const startedAt = this.#admitted.checkpoint?.replayFrom ?? 0;
    const unheard = startedAt + (this.#arrivedAtFailure ?? this.#queue.arrivedSamples) - last.end;
    return unheard >= MIN_GAP_SECONDS * this.sampleRate ? withGapAtEnd(last, unheard) : last;
  }

  /** A channel that ends unasked takes the others with it. */
  #channelEnded(cause: EndCause): void {
    this.#endCauses.push(cause);
    const whole = this.#closedByClient && this.#endCauses.every((each) => each === 'closed');
    const error = whole ? null : (this.#error ?? endError(cause, this.#services.config.session));
    if (this.#endCauses.length === this.channelCount) this.#end(error, error?.code ?? 'closed');
    else if (error && !this.#error) this.fail(error);
  }

  #end(error: BelayError | null, outcome: string): void {
    if (this.#state === 'over') return;
    this.#state = 'over';
    this.#deadline.cancel();
    this.#account.close();
    const released = Promise.all(this.#channels.map((channel) => channel.release()));
    this.#roomMade?.();
    // The client hears last, so that one that connects again at once finds its own place free.
    void within(VACATE_WITHIN_MS, released)
      .then(() => {
        this.#admitted.lease.release();
        this.#observer.ended(outcome, error);
        this.#client?.ended(error);
      })
      .catch((thrown) => toClientError(thrown, this.#observer.log))
      .finally(() => this.#services.streams.delete(this));
  }
}
