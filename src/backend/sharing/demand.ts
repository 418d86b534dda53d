// Who wants a pool's slots: the sessions on this gateway, and the counts by which other gateways know of them.
import type { CutRequest } from '../../contract/leg.js';
import type { BelayError } from '../../protocol/errors.js';

/** A session, as a pool sees it. */
export interface SlotSession {
  readonly tenant: string;
  /** The lease that its slots serve. */
  readonly owner: string | null;
  /** Its client is sending no audio, so another tenant's call may have its slot. Null while it is too new to tell. */
  readonly idle?: (() => boolean | null) | undefined;
  /** Ends a file that can get no slot. */
  refuse?(error: BelayError): void;
  /** The trace context for an engine: of the session, or of the answer that is awaited. */
  traceparent(request?: CutRequest): string | undefined;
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

/** A slot that is held on this gateway, as its backend and its pool see it. */
export interface UsedSlot {
  readonly user: SlotUser;
  readonly spare: boolean;
  /** Undefined while it holds no connection or handshake. */
  readonly vacated: Promise<void> | undefined;
}

/**
 * The store keeps each count as it keeps a backend's slots, under a name that no backend can have, so it lapses when its
 * gateway dies (G6).
 *
 *     uploads       files that have been admitted, and have not yet asked for a slot
 *     fallback      calls that were admitted to the fallback, and have no slot yet
 *     claims        calls that wait for a slot
 *     file-queues   gateways on which a file waits for a slot
 *     idle          streams that hold a slot and send no audio
 *     unheard       streams that have just connected and sent no audio yet, which may turn out to be calls or idle
 */
type Count = 'uploads' | 'fallback' | 'claims' | 'file-queues' | 'idle' | 'unheard';

/** Names one of a pool's counts: of one tenant, or of all. */
export type Counter = (count: Count, tenant?: string) => string;

export function counterOf(pool: string): Counter {
  return (count, tenant) => `${count}@${pool}${tenant === undefined ? '' : `@${encodeURIComponent(tenant)}`}`;
}

/** Names the count of a backend's slots that files hold. */
export const filesOn = (backend: string): string => `files@${backend}`;
