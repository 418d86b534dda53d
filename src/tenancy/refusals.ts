import type { LimitsConfig } from '../config/schema.js';
import { BelayError, type ErrorCode } from '../protocol/errors.js';
import type { Refusal } from '../store/store.js';
import type { Principal } from './tokens.js';

/** A refusal of a token that is genuine, and so can be recorded for its tenant. */
export class Denial extends BelayError {
  readonly principal: Principal;

  constructor(principal: Principal, code: ErrorCode, message: string) {
    super(code, message);
    this.principal = principal;
  }
}

export const quotaSpent = ({ audioSecondsPerMonth }: LimitsConfig['default']): BelayError =>
  new BelayError('QUOTA_SPENT', `this month's ${audioSecondsPerMonth} s of audio are spent`);

export const superseded = (): BelayError =>
  new BelayError('SUPERSEDED', 'the session was resumed on another connection');

export function errorFor(refusal: Refusal, limits: LimitsConfig['default'], pool: string): BelayError {
  switch (refusal.refused) {
    case 'quota':
      return quotaSpent(limits);
    case 'streams':
      return new BelayError('STREAM_LIMIT', `the tenant is at its limit of ${limits.streams} streams at once`, 1);
    case 'share':
      return new BelayError('STREAM_LIMIT', `the tenant holds its whole share of the pool "${pool}"`, 1);
    case 'rate':
      return new BelayError(
        'RATE_LIMIT',
        `the tenant is at its limit of ${limits.streamsPerMinute} new streams a minute`,
        Math.ceil(refusal.retryAfterMs / 1000),
      );
    case 'capacity':
      return new BelayError('NO_CAPACITY', `the pool "${pool}" has no capacity left`, 1);
  }
}
