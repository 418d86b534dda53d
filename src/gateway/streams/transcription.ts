// One request for a transcript, live or a file, whatever its dialect.
//
//     client's audio -> Transcription -> each Channel: session core -> text -> speakers -> client's events
//
// Admission gives it a lease and a slot for each channel. It then runs every input to the channels, whether that comes
// from the client, a backend or a timer, so that each follows the audio that came before it and is counted against the
// memory budgets. No method throws: an exception ends this request alone, by its `Lifecycle`, and every ending gives
// back all that it holds. It knows no socket.

import type { WallMs } from '../../contract/clocks.js';
import type { Policy } from '../../contract/policy.js';
import type { StreamFacts, StreamRequest, StreamSettings } from '../../dialects/dialect.js';
import type { Warning } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import { BEGINNING, storeCheckpoint } from '../../session/checkpoint.js';
import type { Checkpoint, Final, SessionEvent } from '../../session/events.js';
import type { Session } from '../../session/session.js';
import type { Diarizer } from '../../speakers/diarizer.js';
import { within } from '../../store/deadline.js';
import type { Requester } from '../http/request-note.js';
import { RequestObserver } from '../observe/request-observer.js';
import { leaving, type OpenStream, type Services, toClientError } from '../services.js';
import { type Admitted, admit } from './admission.js';
import type { Account, Holder } from './budget.js';
import { Channel, type ChannelPorts } from './channel.js';
import { Lifecycle } from './lifecycle.js';

/** A frozen backend may never let go of its connection. */
const VACATE_WITHIN_MS = 500;

/** It covers no audio. Its checkpoint lets a client that has had no other final go on in the same session. */
export const OPENING_FINAL: Final = {
  type: 'final',
  start: 0,
  end: 0,
  words: [],
  cause: 'silence',
  speechFinal: false,
  truncated: false,
  gaps: [],
  source: 'stream',
  language: undefined,
  checkpoint: BEGINNING,
  timing: null,
};

/** Where the results go. */
export interface TranscriptionClient {
  event(event: SessionEvent, channel: number): void;
  /** The last call. Null means that the client closed, and all of its audio was transcribed. */
  ended(error: BelayError | null): void;
  ping?(): void;
  /** Whether this error leaves the client with no text, in which case its usage is refunded. */
  refunds?(error: BelayError): boolean;
  /** Results that it has not yet taken, and its socket's buffer. They count against the budgets. */
  readonly heldBytes?: number;
  /** The client is changing to another transcription on the same socket, so more words may follow this one's last. */
  readonly moving?: boolean;
  /** It can go on at another gateway from any final. */
  readonly resumable?: boolean;
}

/** Live audio that has come and has not yet reached the channels. */
export interface AudioQueue {
  /** They count against the budgets. */
  readonly queuedBytes: number;
  /** Samples received for each channel, decoded or not. For a container it is an estimate. */
  readonly arrivedSamples: number;
  /** Hands over the frames that it has batched. This is called before every other input. */
  flushBatch(): void;
}

export class Transcription implements StreamFacts, OpenStream, Holder {
  readonly id: string;
  readonly tenant: string;
  readonly pool: string;
  readonly sampleRate: number;
  readonly startedAtMs: number;
  readonly channelCount: number;
  readonly request: StreamRequest;
  readonly pausable: boolean;
  readonly #services: Services;
  readonly #admitted: Admitted;
  readonly #channels: readonly Channel[];
  readonly #lifecycle: Lifecycle;
  readonly #account: Account;
  readonly #observer: RequestObserver;
  readonly #maxSamples: number;
  #client: TranscriptionClient | undefined;
  #queue: AudioQueue | undefined;
  #hasCheckpoint: boolean;
  /** How much audio had come when the channels were told to end. */
  #arrivedAtEnd: number | undefined;
  #roomMade: (() => void) | undefined;

  /** Throws the refusal, or gives a transcription that the caller must `start` or `drop`. */
  static async open(services: Services, call: Requester, asked: StreamRequest, policy: Policy): Promise<Transcription> {
    return new Transcription(services, await admit(services, call, asked, policy));
  }

  private constructor(services: Services, admitted: Admitted) {
    const { request, policy, settings, pool, lease, slots } = admitted;
    this.id = lease.sessionId;
    this.tenant = lease.principal.tenant;
    this.pool = pool.name;
    this.sampleRate = pool.config.sampleRate;
    this.startedAtMs = lease.startedAtMs;
    this.channelCount = slots.length;
    this.request = request;
    this.pausable = policy.pausable;
    this.#services = services;
    this.#admitted = admitted;
    this.#maxSamples = policy.timeLimited ? Math.round(lease.limits.maxSessionSeconds * this.sampleRate) : Infinity;
    this.#hasCheckpoint = admitted.checkpoint !== null;
    const ports: ChannelPorts = {
      input: (call) => this.#input(call),
      emit: (event, channel) => this.#emit(event, channel),
      closedByClient: () => this.#lifecycle.closedByClient && !this.#client?.moving,
      arrivedSamples: () => this.#arrivedAtEnd ?? this.#queue?.arrivedSamples,
      pingClient: () => this.#client?.ping?.(),
      legOpened: () => this.#observer.counts.legs++,
    };
    this.#channels = slots.map((_, index) => new Channel(services, admitted, index, ports));
    this.#observer = new RequestObserver(services, admitted, this.#channels);
    this.#lifecycle = new Lifecycle(slots.length, settings, {
      resumable: () => this.#client?.resumable === true,
      takeHeldAudio: () => this.#takeHeldAudio(),
      closeChannels: () => this.#endChannels((session, now) => session.close(now)),
      abortChannels: () => {
        this.#endChannels((session, now) => session.abort(now));
        for (const diarizer of this.diarizers) this.#input((now) => diarizer?.abandon(now));
      },
      giveCheckpoint: () => {
        if (!this.#hasCheckpoint) this.#client?.event(OPENING_FINAL, 0);
      },
      ended: (error, outcome) => this.#release(error, outcome),
    });
    this.#account = services.budget.open(this, this.tenant, lease.limits.maxBufferedMiB);
    services.streams.add(this);
  }

  get audioSeconds(): number {
    return this.#sum('receivedSamples') / this.channelCount / this.sampleRate;
  }

  get warnings(): Warning[] {
    return this.#admitted.note.warnings;
  }

  /** Its words get speakers. */
  get diarized(): boolean {
    return this.request.diarize === 'channel' || this.#channels.some(({ diarizer }) => diarizer);
  }

  /** For each channel, if its voices are told apart. */
  get diarizers(): (Diarizer | undefined)[] {
    return this.#channels.map(({ diarizer }) => diarizer);
  }

  /** Until this much more audio has come, no channel can do anything with it. */
  get slackSamples(): number {
    let least = Infinity;
    for (const { session, diarizer } of this.#channels) least = Math.min(least, diarizer ? 0 : session.slackSamples);
    return least;
  }

  get backlogBytes(): number {
    return this.#sum('backlogSamples') * Int16Array.BYTES_PER_ELEMENT + this.#outsideBytes;
  }

  seal(checkpoint: Checkpoint): string {
    const { lease, format } = this.#admitted;
    return lease.seal(format, (checkpoint.cut - checkpoint.gapSamples) / this.sampleRate, storeCheckpoint(checkpoint));
  }

  start(client: TranscriptionClient, queue?: AudioQueue): void {
    const { lease, policy } = this.#admitted;
    this.#client = client;
    this.#queue = queue;
    lease.attach({
      audioSeconds: () => this.#observer.meteredSeconds,
      // With no slot to be had, there is no use in waiting for the backlog to be decoded.
      end: (why) => (why.code === 'NO_CAPACITY' ? this.drop(why) : this.fail(why)),
    });
    const leftMs = lease.startedAtMs + lease.limits.maxSessionSeconds * 1000 - Date.now();
    if (policy.timeLimited) this.#lifecycle.expireAt(performance.now() + leftMs, () => this.#tooLong());
    this.#each((session, now) => session.update(now));
    this.#lifecycle.started();
  }

  /** One channel's samples at `sampleRate`, valid only during the call. */
  audio(samples: Int16Array, index = 0, now: WallMs = performance.now()): void {
    const channel = this.#channels[index];
    if (!this.#lifecycle.open || !channel) return;
    const { session, diarizer } = channel;
    try {
      this.#observer.line.hear(samples, now);
      const room = this.#maxSamples - session.receivedSamples;
      const heard = samples.length > room ? samples.subarray(0, Math.max(room, 0)) : samples;
      diarizer?.audio(heard, now);
      session.audio(heard, now);
      if (samples.length > room && index === this.channelCount - 1) throw this.#tooLong();
      this.account();
    } catch (error) {
      this.fail(error);
    }
  }

  /** For a file: resolves when every channel has room for more audio, with false if no more is taken. */
  async room(): Promise<boolean> {
    const channels = this.#channels;
    while (this.#lifecycle.open && channels.some(({ full }) => full)) {
      // The channels are read in step, so the others get no more audio until the one that waits has had a slot.
      if (channels.some(({ full, recognizers }) => full && recognizers.queued?.())) {
        for (const { recognizers } of channels) recognizers.own.yieldIfIdle?.();
      }
      await new Promise<void>((resolve) => {
        this.#roomMade = resolve;
      });
    }
    return this.#lifecycle.open;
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
    this.#lifecycle.close();
  }

  /** Delivers the text so far, as far as the cause allows, and ends with it. The first cause stands. */
  fail(cause: unknown): void {
    if (!this.#lifecycle.over) this.#lifecycle.fail(toClientError(cause, this.#observer.log));
  }

  /** Ends at once, with no more text: the client has gone, or cannot take any. */
  drop(error?: BelayError): void {
    this.#lifecycle.drop(error);
  }

  /** Brings the budgets up to date. It may end this request, or another. */
  account(): void {
    let bytes = this.#outsideBytes;
    for (const { session } of this.#channels) bytes += session.bufferedBytes;
    this.#account.update(bytes);
  }

  /** What it holds besides the sessions' audio. */
  get #outsideBytes(): number {
    let bytes = (this.#queue?.queuedBytes ?? 0) + (this.#client?.heldBytes ?? 0);
    for (const { diarizer } of this.#channels) bytes += diarizer?.bufferedBytes ?? 0;
    return bytes;
  }

  #sum(count: 'receivedSamples' | 'backlogSamples'): number {
    return this.#channels.reduce((total, { session }) => total + session[count], 0);
  }

  #each(call: (session: Session, now: WallMs) => void): void {
    for (const { session } of this.#channels) this.#input((now) => call(session, now));
  }

  #endChannels(call: (session: Session, now: WallMs) => void): void {
    this.#arrivedAtEnd ??= this.#queue?.arrivedSamples;
    this.#each(call);
  }

  #input(call: (now: WallMs) => void): void {
    this.#takeHeldAudio();
    if (this.#lifecycle.over) return;
    try {
      call(performance.now());
      this.account();
    } catch (error) {
      this.fail(error);
    }
    this.#roomMade?.();
  }

  /** Only while it is open: it may be ended from inside another request's decoder, whose buffers are shared. */
  #takeHeldAudio(): void {
    if (this.#lifecycle.open) this.#queue?.flushBatch();
  }

  #emit(event: SessionEvent, channel: Channel): void {
    if (event.type === 'ended') {
      // Another channel may be waiting for this one's slot.
      void channel.release();
      this.#lifecycle.channelEnded(event.cause);
      return;
    }
    this.#client?.event(event, channel.index);
    this.#observer.event(event, channel);
    if (event.type !== 'final') return;
    this.#hasCheckpoint = true;
    const movable = event.cause !== 'close' && this.#lifecycle.open && this.#client?.resumable;
    if (movable && this.#services.draining) this.drop(leaving());
  }

  #tooLong(): BelayError {
    const { maxSessionSeconds } = this.#admitted.lease.limits;
    return new BelayError('SESSION_TOO_LONG', `a session may last ${maxSessionSeconds} s: start another`);
  }

  #release(error: BelayError | null, outcome: string): void {
    this.#account.close();
    const released = Promise.all(this.#channels.map((channel) => channel.release()));
    this.#roomMade?.();
    // The client is told last, so that its slot is free if it reconnects at once. If this gateway dies before the store
    // has the last usage, the client has not been told and so resumes, which meters the rest (G7).
    void within(VACATE_WITHIN_MS, released)
      .then(async () => {
        const waive = error !== null && outcome !== 'disconnected' && this.#client?.refunds?.(error);
        const lostToStall = this.#services.tenancy.link.justStalled && ['disconnected', 'SUPERSEDED'].includes(outcome);
        const rewind = this.#client?.resumable && (outcome === 'DRAINING' || lostToStall);
        const metered = this.#admitted.lease.release({ waive, rewind });
        this.#observer.ended(outcome, error);
        await metered;
        this.#client?.ended(error);
      })
      .catch((thrown) => toClientError(thrown, this.#observer.log))
      .finally(() => this.#services.streams.delete(this));
  }
}
