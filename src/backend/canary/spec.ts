import type { Runtime } from '../../config/pool-links.js';
import type { PoolConfig } from '../../config/schema.js';
import { CANARY_CLIP, hearsCanaryClip } from '../../models/identity.js';
import { BackendFault } from '../wire/fault.js';
import { readClip } from './clip.js';
import type { Profile } from './profile.js';

type Timing = 'chunkMs' | 'windowMs' | 'tailMs' | 'leadInMs' | 'serverPaddingMs';

interface Clip {
  readonly samples: Int16Array;
  /** Without one, any will do. */
  readonly text?: string;
  /** It is Belay's own, in English, and was not chosen for this model. */
  readonly bundled?: true;
}

/** What a pool requires of a backend. */
export interface CanarySpec {
  readonly pool: Pick<PoolConfig, 'sampleRate' | 'maxActiveConnections' | 'languages' | Timing>;
  readonly clip?: Clip | undefined;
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

/** The pool's own clip, or else the bundled one if the model is known to hear it. With neither, silence is sent. */
export async function clipFor({ clip, pool }: CanarySpec, model: string | undefined): Promise<Clip | undefined> {
  if (clip || model === undefined || !hearsCanaryClip(model)) return clip;
  return { samples: await readClip(CANARY_CLIP.path, pool.sampleRate), text: CANARY_CLIP.text, bundled: true };
}

export function capacityOf({ pool }: CanarySpec, announced: { maxActiveConnections: number } | undefined): number {
  const capacity = Math.min(pool.maxActiveConnections ?? Infinity, announced?.maxActiveConnections ?? Infinity);
  if (capacity !== Infinity) return capacity;
  throw new BackendFault('broken', 'a stock server announces no limit: give its pool a maxActiveConnections');
}

export function checkHeard(clip: Clip | undefined, heard: string): void {
  if (clip?.text === undefined) return;
  const letters = lettersAndDigits(heard);
  const words = clip.text.split(' ').map(lettersAndDigits);
  // A sound model may miss a word of the bundled clip. A broken one writes nothing, or nonsense.
  const passed = clip.bundled
    ? words.filter((word) => letters.includes(word)).length >= words.length / 2
    : letters === words.join('');
  if (passed) return;
  throw new BackendFault('broken', "it does not hear the canary's text in its clip: check its model and runtime");
}

/** Letters and digits alone, so that a canary's text need not match the model's case or punctuation. */
export function lettersAndDigits(text: string): string {
  return text
    .toUpperCase()
    .normalize('NFKD')
    .replace(/[^\p{L}\p{N}]/gu, '');
}
