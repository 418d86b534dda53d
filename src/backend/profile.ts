import type { LegTiming } from '../contract/leg.js';
import type { OfflineFlavour, StreamingFlavour } from './flavours.js';

/** What a canary has learnt about a backend. */
export type Profile = StreamingProfile | OfflineProfile;

interface CommonProfile {
  readonly capacity: number;
  /** An engine's announcement, as sent. A different one means that another server has taken its address. */
  readonly announcement: string | undefined;
  /** Undefined for a stock server, which does not say. */
  readonly capitalsOnly: boolean | undefined;
}

export interface StreamingProfile extends CommonProfile {
  readonly runtime: 'streaming';
  readonly flavour: StreamingFlavour;
  readonly timing: LegTiming;
  /** Zeros after `Done` by the count of results. It can exceed `timing.serverPadding`, which has to be certain. */
  readonly countedPadding: number;
}

export interface OfflineProfile extends CommonProfile {
  readonly runtime: 'offline';
  readonly flavour: OfflineFlavour;
  readonly maxJobMs: number;
  /** Undefined when the server does not say. */
  readonly languages: readonly string[] | undefined;
  readonly translates: boolean;
}

export type Grid = Pick<LegTiming, 'chunk' | 'window'>;

/** How many results a server owes for this many samples. */
export function resultsDue({ chunk, window }: Grid, samples: number): number {
  return samples < window ? 0 : Math.floor((samples - window) / chunk) + 1;
}

/** How many samples a server needs for this many results. */
export function samplesFor({ chunk, window }: Grid, results: number): number {
  return window + (results - 1) * chunk;
}
