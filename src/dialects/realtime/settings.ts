// A Realtime session's settings, and what they ask of Belay.
import type { DeclaredFormat } from '../../audio/format.js';
import type { AudioInput, RealtimeSession, SessionChange, TurnDetection } from '../../protocol/realtime.js';
import { PCM_RATE } from '../../protocol/realtime.js';
import type { TextOptions } from '../../protocol/text-options.js';
import type { StreamSettings } from '../dialect.js';
import { termsOfPrompt } from '../options.js';

/** OpenAI's models that have no turn detection. Their clients commit, and may not think to turn it off. */
const MANUAL_MODEL = /^gpt-(realtime-whisper|live-transcribe)/;

const FORMATS = {
  'audio/pcm': { encoding: 'linear16', sampleRate: PCM_RATE },
  'audio/pcmu': { encoding: 'mulaw', sampleRate: 8000 },
  'audio/pcma': { encoding: 'alaw', sampleRate: 8000 },
} as const;

/** The pause that ends a turn, for each eagerness of `semantic_vad`. */
const SEMANTIC_PAUSE_MS = { high: 300, medium: 500, auto: 500, low: 800 } as const;

/** How much longer it waits when the words call for more. */
export const SEMANTIC_PATIENCE_MS = { high: 900, medium: 1500, auto: 1500, low: 3200 } as const;

export const DEFAULT_SETTINGS: AudioInput = {
  format: { type: 'audio/pcm', rate: PCM_RATE },
  transcription: {},
  turn_detection: { type: 'server_vad', threshold: 0.5, prefix_padding_ms: 300, silence_duration_ms: 500 },
};

/** What a change leaves out stays as it is. */
export function changedSession(settings: AudioInput, change: SessionChange | undefined): AudioInput {
  const { transcription = {}, ...others } = change?.audio?.input ?? {};
  const { language, languages, ...kept } = settings.transcription;
  const namesLanguage = transcription.language !== undefined || transcription.languages !== undefined;
  return {
    ...settings,
    ...(MANUAL_MODEL.test(transcription.model ?? '') && { turn_detection: null }),
    ...others,
    transcription: { ...(namesLanguage ? kept : settings.transcription), ...transcription },
  };
}

export const formatOf = ({ format }: AudioInput): DeclaredFormat => FORMATS[format.type];

export function languagesOf({ transcription: { language, languages = [] } }: AudioInput): string[] {
  return [...new Set([language ?? '', ...languages])].filter(Boolean);
}

export function realtimeTextOptions(
  { transcription: { keywords = [], prompt } }: AudioInput,
  inUrl: TextOptions,
): TextOptions {
  return { ...inUrl, keyterm: [...(inUrl.keyterm ?? []), ...keywords, ...termsOfPrompt(prompt)] };
}

/** How the session core is to find the ends of turns. */
export function turnSettingsOf(detection: TurnDetection | null): StreamSettings {
  if (!detection) return { endpointingMs: null, clock: false };
  if (detection.type === 'server_vad') return { endpointingMs: detection.silence_duration_ms, clock: false };
  return { endpointingMs: SEMANTIC_PAUSE_MS[detection.eagerness], clock: true };
}

export function sessionOf(id: string, input: AudioInput): RealtimeSession {
  return { id, object: 'realtime.transcription_session', type: 'transcription', audio: { input } };
}
