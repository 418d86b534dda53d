import type { Backend } from '../servers/backend.js';

/** What a session asks for when it waits for a slot. */
export interface SlotWait {
  readonly owner: string | null;
  readonly tenant: string;
  /** Another backend is better, if one has room. */
  readonly avoid?: Backend | undefined;
  /** Fires when it no longer waits. */
  readonly signal: AbortSignal;
}
