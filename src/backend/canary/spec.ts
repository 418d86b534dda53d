import type { Runtime } from '../../config/pool-links.js';
import type { PoolConfig } from '../../config/schema.js';
import { BackendFault } from '../wire/fault.js';
import { readClip } from './clip.js';
import type { Profile } from './profile.js';

type Timing = 'chunkMs' | 'windowMs' | 'tailMs' | 'leadInMs' | 'serverPaddingMs';

/** What a pool requires of a backend. */
export interface CanarySpec {
  readonly pool: Pick<PoolConfig, 'sampleRate' | 'maxActiveConnections' | 'languages' | Timing>;
  /** Without a `text`, any will do. */
  readonly clip?: { readonly samples: Int16Array; readonly text?: string } | undefined;
  /** Gives the pool's runtime, having heard a backend's. A stock server announces none. */
  runtime(announced: Runtime | undefined): Runtime;
}

export interface CanaryReport<Kind extends Profile = Profile> {
  readonly profile: Kind;
  readonly lagMs: number;
}

/** Rejects when the pool's clip cannot be read. */
export async function canaryClip({ canary, sampleRate }: PoolConfig): Promise<CanarySpec['clip']> {
  return canary && { samples: await readClip(canary.clip, sampleRate), text: canary.text };
}

export function capacityOf({ pool }: CanarySpec, announced: { maxActiveConnections: number } | undefined): number {
  const capacity = Math.min(pool.maxActiveConnections ?? Infinity, announced?.maxActiveConnections ?? Infinity);
  if (capacity !== Infinity) return capacity;
  throw new BackendFault('broken', 'a stock server announces no limit: give its pool a maxActiveConnections');
}

export function checkHeard({ clip }: CanarySpec, heard: string): void {
  if (clip?.text === undefined || lettersAndDigits(heard) === lettersAndDigits(clip.text)) return;
  throw new BackendFault('broken', "it does not hear the canary's text in its clip: check its model and runtime");
}

/** Letters and digits alone, so that a canary's text need not match the model's case or punctuation. */
export function lettersAndDigits(text: string): string {
  return text
    .toUpperCase()
    .normalize('NFKD')
    .replace(/[^\p{L}\p{N}]/gu, '');
}
