// Which pool serves a request.
import type { Pool } from '../../backend/pool.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import type { FileOrder } from '../../dialects/file-transcript.js';
import { BelayError } from '../../protocol/errors.js';
import { redactableLanguage } from '../../text/settings.js';
import type { Requester } from '../http/request-note.js';
import type { Services } from '../services.js';

const DEEPGRAM_USES =
  'general|meeting|phonecall|voicemail|finance|conversationalai|video|medical|drivethru|automotive|atc';
/** Apps that were written for Deepgram or OpenAI send these, and mean any pool. */
const VENDOR_MODELS = [
  new RegExp(`^((nova(-[23])?|enhanced|base|2)(-(${DEEPGRAM_USES}))?|${DEEPGRAM_USES}|flux-general-(en|multi))$`),
  /^whisper(-(1|tiny|base|small|medium|large))?$/,
  /^gpt-((4o-(mini-)?|live-)?transcribe(-diarize)?|(4o-(mini-)?)?realtime(-(mini|preview|whisper|[\d.]+))?)(-latest|-\d{4}-\d\d-\d\d)?$/,
];

export const isKnownModel = ({ pools }: Services, model: string): boolean =>
  pools.knows(model) || VENDOR_MODELS.some((names) => names.test(model));

/** A mistyped `model` would otherwise go to another pool in silence. */
export function noteUnknownModel(services: Services, { note }: Requester, model: string | undefined): void {
  if (!model || isKnownModel(services, model)) return;
  note.ignore('model', 'no pool has that name or alias, so another was used. GET /v1/models lists them');
}

/** Throws `UNSUPPORTED_LANGUAGE` when no pool serves the request. */
export function poolFor({ pools, tenancy }: Services, tenant: string, model?: string, language?: string): Pool {
  return pools.choose(model, language, (name) => tenancy.rules.mayUse(tenant, name));
}

interface PoolChoice {
  /** With its pool and language filled in, so that admission makes the same choice. */
  readonly request: StreamRequest;
  /** Where the file will be decoded. */
  readonly pool: Pool;
}

const detects = ({ runtime, languages }: Pool): boolean => runtime === 'offline' && languages?.length !== 1;
/** None of its backends has answered yet. A file that waits for one is better than a transcript in the wrong language. */
const mayDetect = ({ runtime, languages }: Pool): boolean => runtime === undefined && languages?.length !== 1;

/** Chooses as a call would, but prefers a pool that can translate, or detect the language, if that is asked for. */
export function poolForFile(services: Services, requester: Requester, order: FileOrder): PoolChoice {
  const { pools, tenancy } = services;
  const { request: asked, detection } = order;
  noteUnknownModel(services, requester, asked.model);
  const limits = tenancy.rules.limitsOf(requester.principal.tenant);
  const allowed = pools.all.filter(({ name }) => limits.pools?.includes(name) ?? true);
  const find = (named: string | undefined, detector?: (pool: Pool) => boolean): PoolChoice | undefined => {
    const able = (pool: Pool): boolean => (asked.task !== 'translate' || pool.translates) && (detector?.(pool) ?? true);
    const detectLanguage = detector !== undefined || asked.detectLanguage;
    const languageIn = (pool: Pool): string | undefined => named ?? (detectLanguage ? undefined : pool.defaultLanguage);
    const fitting = allowed.filter((each) => able(pools.forFile(each, languageIn(each))));
    const preferred = fitting.length > 0 ? fitting : allowed;
    const chosen = pools.choose(asked.model, named, (name) => preferred.some((each) => each.name === name));
    const language = languageIn(chosen);
    const pool = pools.forFile(chosen, language);
    return able(pool) ? { request: { ...asked, model: chosen.name, language, detectLanguage }, pool } : undefined;
  };
  // Redaction refuses most languages, and leaves none to be detected.
  const permitted = (language?: string): string | undefined =>
    redactableLanguage(language, asked.text ?? {}, limits.options ?? {});
  const languages = (detection?.among.length ? detection.among : [asked.language]).map(permitted);

  if (detection && detection.among.length !== 1) {
    const redacted = permitted() !== undefined;
    const choice = redacted ? undefined : (find(undefined, detects) ?? find(undefined, mayDetect));
    if (choice) return choice;
    const why = redacted ? 'redact works only in English' : 'this model cannot detect a language';
    requester.note.ignore(detection.option, why);
  }
  const choice = firstServed(languages, find);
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
