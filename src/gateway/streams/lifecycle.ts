import type { SessionConfig } from '../../config/schema.js';
import type { WallMs } from '../../contract/clocks.js';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import type { EndCause } from '../../session/events.js';
import { leaving } from '../services.js';
import { Alarm } from './alarm.js';

/** How long a session that may not go on gets to deliver the text at hand. */
const EVICTION_MS = 1000;
/** After these, only the text at hand is delivered. After any other, the audio that has come is decoded first. */
const EVICTIONS: readonly ErrorCode[] = [
  'REVOKED',
  'TENANT_SUSPENDED',
  'ENDED_BY_ADMIN',
  'QUOTA_SPENT',
  'BACKLOG_TOO_LONG',
  'INTERNAL',
];

/** What a lifecycle asks of its transcription. */
interface LifecyclePorts {
  /** The client can go on at another gateway. */
  resumable(): boolean;
  /** Gives the channels the audio that was held back for them. */
  takeHeldAudio(): void;
  /** Each channel decodes all that it has, and ends. */
  closeChannels(): void;
  /** Each channel delivers the text at hand, and ends. */
  abortChannels(): void;
  /** Sees that the client has a checkpoint to resume from. */
  giveCheckpoint(): void;
  /** The last call. `outcome` is `closed`, `disconnected` or the error's code. */
  ended(error: BelayError | null, outcome: string): void;
}

/**
 * How a transcription ends. Its state only moves forward, and from `flushing` on each state has a deadline:
 *
 *     open -> closing -> flushing -> aborting -> over
 *
 * `closing` follows the client's own close. A failure enters at the state that its cause allows.
 */
export class Lifecycle {
  closedByClient = false;
  readonly #ports: LifecyclePorts;
  readonly #settings: SessionConfig;
  readonly #deadline = new Alarm(() => this.#overdue?.());
  /** What happens at the present state's deadline. */
  #overdue: (() => void) | undefined;
  #state: 'open' | 'closing' | 'flushing' | 'aborting' | 'over' = 'open';
  #started = false;
  #openChannels: number;
  #allClosed = true;
  #error: BelayError | null = null;

  constructor(channelCount: number, settings: SessionConfig, ports: LifecyclePorts) {
    this.#openChannels = channelCount;
    this.#settings = settings;
    this.#ports = ports;
  }

  get open(): boolean {
    return this.#state === 'open';
  }

  get over(): boolean {
    return this.#state === 'over';
  }

  /** It fails with this error if it is still open then. */
  expireAt(time: WallMs, error: () => BelayError): void {
    this.#overdue = () => this.open && this.fail(error());
    this.#deadline.set(time);
  }

  /** The channels have started, so a failure that came earlier can now take effect. */
  started(): void {
    this.#started = true;
    if (this.#error) this.fail(this.#error);
  }

  close(): void {
    if (!this.open) return;
    this.#state = 'closing';
    this.closedByClient = true;
    this.#ports.closeChannels();
  }

  /** The first cause stands, and a later one can only hasten the end. */
  fail(error: BelayError): void {
    if (this.over) return;
    this.#error ??= error;
    if (!this.#started) return;
    // A superseded session goes on elsewhere, so a final from here would repeat its words.
    if (error.code === 'SUPERSEDED' || (error.code === 'INTERNAL' && this.#state === 'aborting')) this.drop();
    else if (EVICTIONS.includes(error.code)) this.#abort(EVICTION_MS);
    else if (error.code === 'DRAINING' && this.open && this.#ports.resumable()) this.#handOver();
    else this.#flush();
  }

  drop(error: BelayError | null = this.#error): void {
    this.#end(error ?? new BelayError('BAD_REQUEST', 'the client left'), error?.code ?? 'disconnected');
  }

  /** A channel that ends unasked takes the others with it. */
  channelEnded(cause: EndCause): void {
    this.#allClosed &&= cause === 'closed';
    const error = this.closedByClient && this.#allClosed ? null : (this.#error ?? endError(cause, this.#settings));
    if (--this.#openChannels === 0) this.#end(error, error?.code ?? 'closed');
    else if (error && !this.#error) this.fail(error);
  }

  #flush(): void {
    this.#ports.takeHeldAudio();
    if (this.#state !== 'open' && this.#state !== 'closing') return;
    this.#state = 'flushing';
    const graceMs = 2 * this.#settings.finalizeTimeoutMs;
    this.#overdue = () =>
      this.#error?.code === 'DRAINING' && this.#ports.resumable() ? this.#handOver() : this.#abort(graceMs);
    this.#deadline.set(performance.now() + graceMs);
    this.#ports.closeChannels();
  }

  #abort(withinMs: number): void {
    if (this.#state === 'aborting') return;
    this.#state = 'aborting';
    this.#overdue = () => this.drop();
    this.#deadline.set(performance.now() + withinMs);
    this.#ports.abortChannels();
  }

  /** Closes at the last checkpoint, for the client to resume from. A flush here could cut a word in two. */
  #handOver(): void {
    this.#ports.giveCheckpoint();
    this.drop(leaving());
  }

  #end(error: BelayError | null, outcome: string): void {
    if (this.over) return;
    this.#state = 'over';
    this.#deadline.cancel();
    this.#ports.ended(error, outcome);
  }
}

/** The error for an end that the core found by itself. */
function endError(cause: EndCause, { idleTimeoutMs, maxBacklogMs, outageTimeoutMs }: SessionConfig): BelayError {
  switch (cause) {
    case 'idle':
      return new BelayError('NET-0001', `no audio or KeepAlive came for ${idleTimeoutMs / 1000} s`);
    case 'backlog':
      return new BelayError('BACKLOG_TOO_LONG', `over ${maxBacklogMs / 1000} s of audio waited: send it more slowly`);
    case 'finalizeFlood':
      return new BelayError('TOO_MANY_FINALIZES', 'too many Finalize messages waited: send one for each turn');
    case 'outage':
      return new BelayError('NO_BACKEND', `no recognizer could be reached for ${outageTimeoutMs / 1000} s`);
    default:
      return new BelayError('INTERNAL', 'the session ended unasked');
  }
}
