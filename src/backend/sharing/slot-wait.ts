import type { Backend } from '../servers/backend.js';

/** What a session asks for when it waits for a slot. */
export interface SlotWait {
  readonly owner: string | null;
  readonly tenant: string;
  /** Another backend is better, if there is one. */
  readonly avoid?: Backend | undefined;
  /** False once it no longer waits. */
  wanted(): boolean;
}
