// The time that one request may take, with its redirects.
import { OutboundError, outboundError } from './errors.js';

export interface TimeLimits {
  /** How long the server may keep us waiting. */
  readonly idleMs: number;
  /** For the whole exchange, with its redirects. */
  readonly totalMs: number;
  readonly signal: AbortSignal;
}

export interface TimedExchange {
  readonly signal: AbortSignal;
  readonly idleMs: number;
  errorFor(thrown: unknown): unknown;
  /** Closes its connections. */
  end(): void;
}

export function timed({ signal, idleMs, totalMs }: TimeLimits): TimedExchange {
  signal.throwIfAborted();
  const over = new AbortController();
  const late = new OutboundError('stalled', `it took more than ${totalMs / 1000} s`);
  const timer = setTimeout(() => over.abort(late), totalMs);
  const end = (): void => {
    clearTimeout(timer);
    signal.removeEventListener('abort', end);
    over.abort(signal.reason);
  };
  signal.addEventListener('abort', end);
  const errorFor = (thrown: unknown): unknown =>
    over.signal.aborted ? over.signal.reason : outboundError(thrown, idleMs);
  return { signal: over.signal, idleMs, errorFor, end };
}
