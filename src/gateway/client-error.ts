import { BelayError } from '../protocol/errors.js';
import type { Logger } from '../telemetry/logger.js';

/** What to tell a client about something thrown. A fault of our own goes to the log, and the client gets no detail. */
export function toClientError(thrown: unknown, log: Logger): BelayError {
  if (thrown instanceof BelayError) return thrown;
  // The stack alone, since an error's other fields may hold what the client sent (G11).
  log.error({ stack: thrown instanceof Error ? thrown.stack : String(thrown) }, 'internal error');
  return new BelayError('INTERNAL', "the gateway failed; its log has the cause under this request's id");
}
