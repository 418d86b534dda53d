import type { LimitsConfig } from '../config/schema.js';

/** The limits in force for one tenant. */
export type Limits = LimitsConfig['default'] & { readonly plan?: string | undefined };

/** Rounded down, but never to nothing. The small term keeps 0.29 of 100 from coming to 28. */
export const slotsOfShare = (share: number, capacity: number): number =>
  Math.max(1, Math.floor(share * capacity + 1e-9));
