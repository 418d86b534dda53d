import type { WallMs } from './clocks.js';

/** The request for a cut that a backend's work will answer. */
export interface CutRequest {
  readonly cause: 'finalize' | 'endpoint' | 'close';
  readonly requestedAt: WallMs;
}
