// A Realtime session's settings, and what they ask of Belay.
import { z } from 'zod';
import { BelayError } from '../../protocol/errors.js';
import { canonicalTag, isMulti } from '../../protocol/languages.js';
import {
  type AudioInput,
  PCM_RATE,
  type RealtimeSession,
  type SessionChange,
  turnDetection,
} from '../../protocol/realtime.js';
import { textQuery } from '../../protocol/text-options.js';
import { redactableLanguage } from '../../text/settings.js';
import { termsOfPrompt } from '../../text/terms/prompt.js';
import type { Offer, StreamRequest } from '../dialect.js';
import { commonOptions, textOptionsOf } from '../options.js';

export const realtimeOptions = commonOptions.pick({ model: true, traceparent: true, tag: true }).extend({
  ...textQuery.shape,
  intent: z.literal('transcription', 'must be transcription, since Belay has no spoken replies').optional(),
});

/** What a session cannot change: its tenant's offer, and the options in its URL. */
export type Terms = Offer & { readonly query?: Partial<z.output<typeof realtimeOptions>> };

/** OpenAI's models that have no turn detection. Their clients commit, and may not think to turn it off. */
const MANUAL_MODEL = /^gpt-(realtime-whisper|live-transcribe)/;

const FORMATS = {
  'audio/pcm': { encoding: 'linear16', sampleRate: PCM_RATE },
  'audio/pcmu': { encoding: 'mulaw', sampleRate: 8000 },
  'audio/pcma': { encoding: 'alaw', sampleRate: 8000 },
} as const;

/** The pause that ends a turn, for each eagerness of `semantic_vad`. */
const SEMANTIC_PAUSE_MS = { high: 300, medium: 500, auto: 500, low: 800 } as const;

/** How much longer it waits when the words sound unfinished. */
export const SEMANTIC_PATIENCE_MS = { high: 900, medium: 1500, auto: 1500, low: 3200 } as const;

export const DEFAULT_SETTINGS: AudioInput = {
  format: { type: 'audio/pcm', rate: PCM_RATE },
  transcription: {},
  turn_detection: turnDetection.parse({ type: 'server_vad' }),
};

/** What a change leaves out stays as it is. */
export function changedSession(settings: AudioInput, change: SessionChange | undefined): AudioInput {
  const { transcription = {}, turn_detection: asked, ...others } = change?.audio?.input ?? {};
  const { language, languages, ...kept } = settings.transcription;
  const namesLanguage = transcription.language !== undefined || transcription.languages !== undefined;
  const implied = MANUAL_MODEL.test(transcription.model ?? '') ? null : settings.turn_detection;
  const changed = asked ? turnDetection.parse({ type: 'server_vad', ...settings.turn_detection, ...asked }) : null;
  return {
    ...settings,
    ...others,
    turn_detection: asked === undefined ? implied : changed,
    transcription: { ...(namesLanguage ? kept : settings.transcription), ...transcription },
  };
}

/** The request that settings amount to, and its pool. It throws if the tenant cannot be served so. */
export function resolve(settings: AudioInput, terms: Terms): { pool: string; request: StreamRequest } {
  const { format, transcription, turn_detection: detection } = settings;
  const { pools, mayUse, forced, query: url = {} } = terms;
  const { model: named, language = '', languages = [], keywords = [], prompt } = transcription;
  // Clients always name an OpenAI model in their settings. So the URL's model applies, unless theirs names a pool.
  const chosen = pools.choose(named);
  const model = chosen.name === named || chosen !== pools.choose() ? named : (url.model ?? named);
  const inUrl = textOptionsOf(url);
  const text = { ...inUrl, keyterm: [...(inUrl.keyterm ?? []), ...keywords, ...termsOfPrompt(prompt)] };
  const [first, second] = new Set([language, ...languages].filter((tag) => tag && !isMulti(tag)).map(canonicalTag));
  // Given several languages, the model is left to detect one.
  const spoken = redactableLanguage(second ? undefined : first, text, forced);
  const pool = pools.choose(model, spoken ?? first, mayUse).name;
  if (!mayUse(pool)) throw new BelayError('POOL_NOT_ALLOWED', `the tenant may not use the pool "${pool}"`);
  const semantic = detection?.type === 'semantic_vad';
  const request = {
    model: second ? pool : model,
    language: spoken,
    detectLanguage: true,
    format: FORMATS[format.type],
    text,
    interims: true,
    turnEnds: true,
    endpointingMs: semantic ? SEMANTIC_PAUSE_MS[detection.eagerness] : (detection?.silence_duration_ms ?? null),
    clock: semantic,
  };
  return { pool, request };
}

export function sessionOf(id: string, input: AudioInput): RealtimeSession {
  return { id, object: 'realtime.transcription_session', type: 'transcription', audio: { input } };
}
