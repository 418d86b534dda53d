// Who wants a pool's slots: the sessions on this gateway, and the counts by which other gateways know of them.
import type { BelayError } from '../../protocol/errors.js';
import type { Backend } from '../servers/backend.js';

/** A session, as a pool sees it. */
export interface SlotSession {
  readonly tenant: string;
  /** Its client is sending no audio, so another tenant's call may have its slot. Null while it is too new to tell. */
  readonly idle?: (() => boolean | null) | undefined;
  /** Ends a file that can get no slot. */
  refuse?(error: BelayError): void;
}

/** The leg or the job that a slot is for. It is not called after the slot is released. */
export interface SlotUser extends SlotSession {
  readonly file: boolean;
  /** It could do without the slot now. */
  spare(): boolean;
  /** Asks for the slot back, and tells whether it will come. If no call waits, it would only refill the reserve. */
  giveBack(callWaits: boolean): boolean;
  /** The backend is draining or has failed. */
  leave(): void;
  /** Is called every few seconds, to check on the connection. */
  sweep(): void;
}

/** What a session asks for when it waits for a slot. */
export interface SlotWait {
  readonly session: SlotSession;
  readonly owner: string | null;
  /** Another backend is better, if one has room. */
  readonly avoid?: Backend | undefined;
  /** Fires when it no longer waits. */
  readonly signal: AbortSignal;
}

/**
 * The store keeps each count as it keeps a backend's slots, under a name that no backend can have, so it lapses when its
 * gateway dies (G6).
 */
export interface Counters {
  /** Files that have been admitted, and have not yet asked for a slot. */
  readonly uploads: string;
  /** Calls that were admitted to the fallback, and have no slot yet. */
  readonly onFallback: string;
  /** Calls that wait for a slot. */
  readonly claims: string;
  /** Gateways on which a file waits for a slot. */
  readonly fileQueues: string;
  /** Streams that hold a slot and send no audio: one tenant's, or all. */
  idle(tenant?: string): string;
  /** Streams that have just connected and sent no audio yet, which may turn out to be calls or idle. */
  unheard(tenant?: string): string;
  /** Those of a backend's slots that files hold. */
  filesOn(backend: string): string;
}

export function countersOf(pool: string): Counters {
  const suffix = (tenant?: string): string => (tenant === undefined ? '' : `@${encodeURIComponent(tenant)}`);
  return {
    uploads: `uploads@${pool}`,
    onFallback: `fallback@${pool}`,
    claims: `claims@${pool}`,
    fileQueues: `file-queues@${pool}`,
    idle: (tenant) => `idle@${pool}${suffix(tenant)}`,
    unheard: (tenant) => `unheard@${pool}${suffix(tenant)}`,
    filesOn: (backend) => `files@${backend}`,
  };
}
