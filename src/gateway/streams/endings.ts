// The ways in which a stream ends before its client closes it: the errors, and the finals that go with them.
import type { SessionConfig } from '../../config/schema.js';
import { BelayError } from '../../protocol/errors.js';
import { BEGINNING } from '../../session/checkpoint.js';
import type { EndCause, Final } from '../../session/events.js';
import type { Lease } from '../../tenancy/lease.js';

export const leaving = (): BelayError => new BelayError('DRAINING', 'this gateway is shutting down: connect again');

export const tooLong = ({ limits }: Lease): BelayError =>
  new BelayError('SESSION_TOO_LONG', `a session may last ${limits.maxSessionSeconds} s: start another`);

/** The error for an end that the core found by itself. */
export function endError(cause: EndCause, { idleTimeoutMs, maxBacklogMs, outageTimeoutMs }: SessionConfig): BelayError {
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

/** Stretches a channel's last final over `samples` more, which it names as a gap. */
export function withGapAtEnd(final: Final, samples: number): Final {
  const end = final.end + samples;
  const adjoining = final.gaps.find((gap) => gap.end === final.end);
  const gaps = [...final.gaps.filter((gap) => gap !== adjoining), { start: adjoining?.start ?? final.end, end }];
  const gapSamples = final.checkpoint.gapSamples + samples;
  const checkpoint = { ...final.checkpoint, cut: end, replayFrom: end, phase: null, anchor: null, gapSamples };
  return { ...final, end, gaps, checkpoint, truncated: true };
}

/** It covers no audio. Its checkpoint lets a client that has had no other final go on in the same session. */
export const OPENING_FINAL: Final = {
  type: 'final',
  start: 0,
  end: 0,
  words: [],
  cause: 'silence',
  speechFinal: false,
  truncated: false,
  gaps: [],
  source: 'stream',
  language: undefined,
  checkpoint: BEGINNING,
  timing: null,
};
