/**
 * Everything in which a live call and a file are treated differently. Someone waits for each of a call's words, and
 * its audio cannot be paused. A file is read as fast as it is decoded, and only its whole transcript matters.
 * A request is admitted under one policy, and the rest of the gateway reads a field of it.
 */
export interface Policy {
  /** Its name in usage, records and traces. */
  readonly kind: 'live' | 'file';
  /**
   * Someone waits for each final. So the work goes ahead of files', a late answer is cut short, no final waits for
   * context, and latency is measured.
   */
  readonly urgent: boolean;
  /** The audio comes at the client's pace, so a client that sends none is pinged, and in the end timed out. */
  readonly clientPaced: boolean;
  /**
   * Its input can be paused. So it takes a slot only when it has audio, waits for one in a full pool, and waits for
   * memory instead of being ended.
   */
  readonly pausable: boolean;
  /** Audio is decoded before any cut asks for it, for interims and to have an answer ready. */
  readonly decodesAhead: boolean;
  /** An offline model's piece ends at every endpoint. Otherwise pieces run on, which costs less and gives context. */
  readonly piecesEndAtEndpoints: boolean;
  /** How long a stream may be without a backend before its pool's fallback takes over. */
  readonly fallBackAfterMs: number;
  /** It goes to the chosen pool's `files` pool if there is one, and never has a second pass. */
  readonly usesFilesPool: boolean;
  /** A drain refuses it at admission. A file is admitted only after it has been read, so its route checks first. */
  readonly refusedInDrain: boolean;
  /** The tenant's `maxSessionSeconds` applies. */
  readonly timeLimited: boolean;
}

export const CALL_POLICY: Policy = {
  kind: 'live',
  urgent: true,
  clientPaced: true,
  pausable: false,
  decodesAhead: true,
  piecesEndAtEndpoints: true,
  // A failover to another streaming backend is over well within this.
  fallBackAfterMs: 300,
  usesFilesPool: false,
  refusedInDrain: true,
  timeLimited: true,
};

export const FILE_POLICY: Policy = {
  kind: 'file',
  urgent: false,
  clientPaced: false,
  pausable: true,
  decodesAhead: false,
  piecesEndAtEndpoints: false,
  fallBackAfterMs: 5000,
  usesFilesPool: true,
  refusedInDrain: false,
  timeLimited: false,
};
