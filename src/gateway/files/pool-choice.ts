import type { Pool } from '../../backend/pool.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import type { Principal } from '../../tenancy/tokens.js';
import type { Services } from '../services.js';

export type FileRequest = StreamRequest & { readonly task?: 'translate' | undefined };

export interface PoolChoice {
  /** Names the pool and the language, so that admission comes to the same. */
  readonly request: StreamRequest;
  /** Where the file will be decoded. */
  readonly pool: Pool;
}

export const detectsLanguage = ({ runtime, languages }: Pool): boolean =>
  runtime === 'offline' && languages?.length !== 1;

/**
 * Chooses as a call would, but prefers a pool that can translate or detect the language, if that is asked for.
 * `candidates` are the languages that the file may be in: none means any, and undefined asks for no detection.
 */
export function choosePool(
  { pools, tenancy }: Pick<Services, 'pools' | 'tenancy'>,
  { tenant }: Principal,
  asked: FileRequest,
  candidates: readonly string[] | undefined,
): PoolChoice {
  const mayUse = (name: string): boolean => tenancy.rules.limitsOf(tenant).pools?.includes(name) ?? true;
  const find = (language: string | undefined, able: (pool: Pool) => boolean): PoolChoice | undefined => {
    const fits = (chosen: Pool): boolean => mayUse(chosen.name) && able(pools.forFile(chosen, language));
    const fitting = new Set(pools.all.filter(fits).map(({ name }) => name));
    const chosen = pools.choose(asked.model, language, (name) => (fitting.size > 0 ? fitting.has(name) : mayUse(name)));
    const pool = pools.forFile(chosen, language);
    return able(pool) ? { request: { ...asked, model: chosen.name, language }, pool } : undefined;
  };
  const suits = (pool: Pool): boolean => asked.task !== 'translate' || pool.translates;

  const mustDetect = candidates !== undefined && candidates.length !== 1;
  const language = candidates?.length === 1 ? candidates[0] : asked.language;
  const choice =
    (mustDetect ? find(undefined, (pool) => suits(pool) && detectsLanguage(pool)) : undefined) ??
    firstServed(mustDetect && candidates.length > 0 ? candidates : [language], (each) => find(each, suits));
  if (choice) return choice;
  throw new BelayError('BAD_OPTION', 'this model cannot translate: use a pool that runs a multilingual Whisper');
}

/** Throws the last refusal if none of the languages is served. */
function firstServed<T>([language, ...others]: readonly (string | undefined)[], find: (language?: string) => T): T {
  try {
    return find(language);
  } catch (error) {
    if (others.length === 0) throw error;
    return firstServed(others, find);
  }
}
