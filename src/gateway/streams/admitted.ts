import type { Context } from '@opentelemetry/api';
import type { Pool } from '../../backend/pool.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import type { Checkpoint } from '../../session/events.js';
import type { Slot } from '../../store/slots.js';
import type { Lease } from '../../tenancy/lease.js';
import type { RequestNote } from '../http/request-note.js';

/** A request, with all that admission gave it. */
export interface Admitted {
  readonly request: StreamRequest;
  readonly note: RequestNote;
  readonly live: boolean;
  readonly pool: Pool;
  readonly lease: Lease;
  /** One for each channel. */
  readonly slots: readonly Slot[];
  /** What a checkpoint is bound to. */
  readonly format: string;
  readonly checkpoint: Checkpoint | null;
  readonly trace: Context;
}
