import type { LegTiming } from '../contract/leg.js';

export const FLAVOUR_NAMES = {
  engine: "Belay's engine",
  cpp: "sherpa-onnx's C++ server",
  python: "sherpa-onnx's Python server",
} as const;
export type Flavour = keyof typeof FLAVOUR_NAMES;

/** What a canary has learnt about a backend. */
export interface Profile {
  readonly flavour: Flavour;
  readonly timing: LegTiming;
  /** Zeros after `Done` by the count of results. It can exceed `timing.serverPadding`, which has to be certain. */
  readonly countedPadding: number;
  readonly capacity: number;
  /** An engine's announcement, as sent. A different one means that another server has taken its address. */
  readonly announcement: string | undefined;
  /** Undefined for a stock server, which does not say. */
  readonly capitalsOnly: boolean | undefined;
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
