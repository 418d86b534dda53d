// What gateways share: leases on sessions and slots, usage, records, callback jobs, and notices, which are the facts
// that every gateway keeps a copy of. redis-store.ts makes each change in one run of a Lua script, and memory-store.ts
// does the same for a gateway that runs alone. Gateways reach either through link.ts, which deals with outages.
//
// Any call may reject when the store is out of reach, and any call is safe to repeat.
import type { CallbackStore } from './callbacks.js';
import type { RequestStore } from './requests.js';
import type { UsageLabel, UsageStore } from './usage.js';

/** Redis serves nobody else while a script runs, so a large batch goes in parts. */
export function inParts<T>(items: readonly T[], size: number): T[][] {
  const length = Math.ceil(items.length / size);
  return Array.from({ length }, (_, part) => items.slice(part * size, (part + 1) * size));
}

export interface Candidate {
  /** The same on every gateway: the backend's address. */
  readonly id: string;
  readonly capacity: number;
}

export interface SlotRequest {
  /** The one with the lowest occupied fraction is chosen, and the first of equals. */
  readonly candidates: readonly Candidate[];
  /** How many slots must stay free across the candidates. */
  readonly reserve: number;
  /** One more must stay free for each ticket of this counter: those who were waiting come first. */
  readonly behind?: string | undefined;
}

/**
 * What admission gives a session that gets its slot later: a file, a call that begins on a fallback, or a call with a
 * claim to the slot of a file or an idle stream.
 */
export type TicketKind = 'upload' | 'fallback' | 'claim';

export interface TicketRequest {
  readonly ticket: TicketKind;
  /** Tickets are counted under this name, and lapse as slots do. */
  readonly counter: string;
  /** Null sets no bound. */
  readonly limit: number | null;
}

export type Placement = SlotRequest | TicketRequest;

/** A slot or a ticket, as the store keeps it. */
export interface HeldSlot {
  readonly id: string;
  /** For a ticket, its counter. */
  readonly backend: string;
}

export interface SessionIdentity {
  readonly id: string;
  readonly tenant: string;
  readonly pool: string;
  readonly gateway: string;
  readonly startedAtMs: number;
}

export interface Admission extends SessionIdentity {
  readonly placement: Placement;
  /** Names the slot to be taken, and so this attempt. */
  readonly slotId: string;
  /**
   * 0 for a new session. For a resume it is the time, so that resumes stay in order through an outage,
   * and the store raises it past the session's last if it has to.
   */
  readonly epoch: number;
  readonly streams: number;
  /** The tenant's other sessions must hold fewer of this pool's slots than this. Null sets no bound. */
  readonly poolSlots: number | null;
  /** New sessions and resumes are counted apart, so that a drain does not use up a tenant's rate. */
  readonly perMinute: number;
  readonly monthlyAudioMs: number | null;
  /** YYYY-MM, in UTC. */
  readonly month: string;
}

export type Refusal =
  | { readonly refused: 'quota' | 'streams' | 'share' | 'capacity' }
  | { readonly refused: 'rate'; readonly retryAfterMs: number };

export type AdmissionResult =
  { readonly refused?: undefined; readonly backend: string; readonly epoch: number } | Refusal;

export interface SessionReport extends SessionIdentity {
  /** A file that is done again under a later epoch is billed afresh, and its earlier bill is taken back. */
  readonly epoch: number;
  /** Where this connection started, in the session's metered audio. */
  readonly fromMs: number;
  /** Where it has got to. Only what it has not yet reported is billed (G7). */
  readonly audioMs: number;
  /** The UTC day that the new audio belongs to: YYYY-MM-DD. */
  readonly day: string;
  readonly slots: readonly HeldSlot[];
  /** The lease is returned, not renewed. */
  readonly ended: boolean;
  readonly label: UsageLabel;
  /** The session gave its client nothing, so all that it was billed for is taken back. */
  readonly waived: boolean;
}

export type LiveSession = SessionIdentity & Pick<SessionReport, 'epoch' | 'audioMs' | 'slots'>;

export interface Receipt {
  /** A later epoch holds the session. */
  readonly stale: boolean;
  /** The tenant's audio in the report's month. */
  readonly monthAudioMs: number;
}

/** A fact that every gateway keeps a copy of, such as a revocation. Of two with one key, the later `atMs` stands. */
export interface Notice {
  readonly key: string;
  readonly value: string;
  readonly atMs: number;
  /** Null keeps it until it is replaced. */
  readonly expiresAtMs: number | null;
}

export interface Publication extends Omit<Notice, 'atMs'> {
  /** Without it the notice is new: the store dates it, later than the one that it replaces. */
  readonly atMs?: number;
  /** For a change that builds on what stood before: the date of that, or 0 if nothing did. */
  readonly seenAtMs?: number;
}

/** A resume publishes its epoch under this key, for the session's earlier holder to see. */
export const resumedKey = (sessionId: string): string => `resumed:${sessionId}`;

export interface Cursor {
  /** Changes when the store has lost its data. */
  readonly generation: string;
  /** Changes when the store may have lost its latest writes, as in a failover. */
  readonly connection: number;
  readonly position: number;
}

export interface News {
  readonly cursor: Cursor;
  /** Those published after the cursor, or from the start if it no longer applies. A full page means there are more. */
  readonly notices: readonly Notice[];
  /** How many have polled within `SETTINGS.silentMs`. */
  readonly gateways: number;
  /** False while the store is known to have lost notices that nobody has put back. */
  readonly whole: boolean;
  /** The age of its generation. */
  readonly ageMs: number;
}

export interface Store {
  readonly usage: UsageStore;
  readonly requests: RequestStore;
  readonly callbacks: CallbackStore;
  /** Checks the tenant's limits, takes a slot and records the session, all or nothing (G5). */
  admit(admission: Admission): Promise<AdmissionResult>;
  /** Takes back an admission whose answer never came, if it was made. */
  withdraw(admission: Admission): Promise<void>;
  /** Gives the backend or the counter, or null when there is no room. */
  takeSlot(id: string, request: Placement): Promise<string | null>;
  /** Also recreates those that are missing. */
  renewSlots(slots: readonly HeldSlot[]): Promise<void>;
  freeSlot(slot: HeldSlot): Promise<void>;
  occupancy(backends: readonly string[]): Promise<number[]>;
  /** Writes usage, and renews, recreates or returns each lease. Gives one receipt for each report. */
  report(reports: readonly SessionReport[]): Promise<Receipt[]>;
  /** Null lists those of all tenants. */
  sessions(tenant: string | null): Promise<LiveSession[]>;
  /** Publishes all of them, or none and gives false if one would replace a notice later than its `seenAtMs`. */
  publish(notices: readonly Publication[]): Promise<boolean>;
  /** Counts this gateway as alive, and reads what has been published. */
  poll(gateway: string, cursor: Cursor | null): Promise<News>;
  /** Sets what `poll` gives as `whole`, unless the generation has changed. */
  markWhole(generation: string, whole: boolean): Promise<void>;
  /** Stops counting this gateway. */
  leave(gateway: string): Promise<void>;
  close(): void;
}
