/**
 * Every error that a client can get. `status` answers a request or refuses an upgrade, and `close` ends a stream. The
 * key is the `err_code` that clients see and the `reason` that metrics carry, so it never changes.
 */
const ERRORS = {
  BAD_OPTION: { status: 400, close: 1008 },
  BAD_REQUEST: { status: 400, close: 1008 },
  BAD_CHECKPOINT: { status: 400, close: 1008 },
  UNSUPPORTED_LANGUAGE: { status: 400, close: 1008 },
  REMOTE_CONTENT_ERROR: { status: 400, close: 1008 },
  'DATA-0000': { status: 400, close: 1008 },
  INVALID_AUTH: { status: 401, close: 1008 },
  REVOKED: { status: 401, close: 1008 },
  QUOTA_SPENT: { status: 402, close: 1008 },
  MISSING_SCOPE: { status: 403, close: 1008 },
  TENANT_SUSPENDED: { status: 403, close: 1008 },
  POOL_NOT_ALLOWED: { status: 403, close: 1008 },
  FOREIGN_ORIGIN: { status: 403, close: 1008 },
  NOT_FOUND: { status: 404, close: 1008 },
  METHOD_NOT_ALLOWED: { status: 405, close: 1008 },
  'NET-0001': { status: 408, close: 1011 },
  CONFLICT: { status: 409, close: 1008 },
  NEEDS_REDIS: { status: 409, close: 1008 },
  SUPERSEDED: { status: 409, close: 1008 },
  ENDED_BY_ADMIN: { status: 409, close: 1008 },
  TOO_LARGE: { status: 413, close: 1009 },
  BACKLOG_TOO_LONG: { status: 413, close: 1008 },
  SESSION_TOO_LONG: { status: 413, close: 1008 },
  UNSUPPORTED_MEDIA: { status: 415, close: 1008 },
  STREAM_LIMIT: { status: 429, close: 1008 },
  RATE_LIMIT: { status: 429, close: 1008 },
  TOO_MANY_FINALIZES: { status: 429, close: 1008 },
  TOO_MANY_CALLBACKS: { status: 429, close: 1008 },
  SLOW_READER: { status: 429, close: 1008 },
  INTERNAL: { status: 500, close: 1011 },
  NO_CAPACITY: { status: 503, close: 1013 },
  NO_BACKEND: { status: 503, close: 1013 },
  INCOMPLETE: { status: 503, close: 1013 },
  REQUEST_LOST: { status: 503, close: 1013 },
  DRAINING: { status: 503, close: 1012 },
  KEYS_UNAVAILABLE: { status: 503, close: 1013 },
  STORE_UNAVAILABLE: { status: 503, close: 1013 },
  PLAN_MISSING: { status: 503, close: 1013 },
} as const;

export type ErrorCode = keyof typeof ERRORS;

/** An error that a client is told about. Its message names the cause, and never holds a token or a transcript. */
export class BelayError extends Error {
  override readonly name = 'BelayError';
  readonly code: ErrorCode;
  readonly retryAfterSeconds: number | undefined;

  constructor(code: ErrorCode, message: string, retryAfterSeconds?: number) {
    super(message);
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }

  get status(): number {
    return ERRORS[this.code].status;
  }

  get closeCode(): number {
    return ERRORS[this.code].close;
  }
}
