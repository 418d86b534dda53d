import type { Pool } from '../../backend/pool.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import type { FileOrder } from '../../dialects/file-transcript.js';
import { BelayError } from '../../protocol/errors.js';
import { redactableLanguage } from '../../text/settings.js';
import type { Services } from '../services.js';
import type { Requester } from '../streams/admission.js';
import { noteUnknownModel } from '../streams/placement.js';

interface PoolChoice {
  /** With its pool and language filled in, so that admission makes the same choice. */
  readonly request: StreamRequest;
  /** Where the file will be decoded. */
  readonly pool: Pool;
}

const detects = ({ runtime, languages }: Pool): boolean => runtime === 'offline' && languages?.length !== 1;

/** Chooses as a call would, but prefers a pool that can translate, or detect the language, if that is asked for. */
export function choosePool(
  { pools, tenancy }: Pick<Services, 'pools' | 'tenancy'>,
  { principal, note }: Requester,
  { request: asked, detection }: FileOrder,
): PoolChoice {
  noteUnknownModel({ pools }, note, asked.model);
  const limits = tenancy.rules.limitsOf(principal.tenant);
  const allowed = pools.all.filter(({ name }) => limits.pools?.includes(name) ?? true);
  const find = (
    named: string | undefined,
    able: (pool: Pool) => boolean,
    detectLanguage = asked.detectLanguage,
  ): PoolChoice | undefined => {
    const languageIn = (pool: Pool): string | undefined => named ?? (detectLanguage ? undefined : pool.defaultLanguage);
    const fitting = allowed.filter((each) => able(pools.forFile(each, languageIn(each))));
    const preferred = fitting.length > 0 ? fitting : allowed;
    const chosen = pools.choose(asked.model, named, (name) => preferred.some((each) => each.name === name));
    const language = languageIn(chosen);
    const pool = pools.forFile(chosen, language);
    return able(pool) ? { request: { ...asked, model: chosen.name, language, detectLanguage }, pool } : undefined;
  };
  const doesTask = (pool: Pool): boolean => asked.task !== 'translate' || pool.translates;
  // Redaction refuses most languages, and leaves none to be detected.
  const permitted = (language?: string): string | undefined =>
    redactableLanguage(language, asked.text ?? {}, limits.options ?? {});
  const languages = (detection?.among.length ? detection.among : [asked.language]).map(permitted);

  if (detection && detection.among.length !== 1) {
    const redacted = permitted() !== undefined;
    const choice = redacted ? undefined : find(undefined, (pool) => doesTask(pool) && detects(pool), true);
    if (choice) return choice;
    note.ignore(detection.option, redacted ? 'redact works only in English' : 'this model cannot detect a language');
  }
  const choice = firstServed(languages, (language) => find(language, doesTask));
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
