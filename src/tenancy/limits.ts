import type { LimitsConfig } from '../config/schema.js';

/** The limits in force for one tenant. */
export type Limits = LimitsConfig['default'];
