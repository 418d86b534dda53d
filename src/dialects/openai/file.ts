// OpenAI's file API: its options.

import { z } from 'zod';
import { repeated } from '../../protocol/common.js';
import { languageTag } from '../../protocol/languages.js';
import { textQuery } from '../../protocol/text-options.js';
import { termsOfPrompt } from '../../text/terms/prompt.js';
import type { FileOrder } from '../file-transcript.js';
import { commonOptions, flag, textOptionsOf } from '../options.js';

const FORMATS = ['json', 'text', 'verbose_json', 'diarized_json', 'srt', 'vtt'] as const;
export const MAX_KNOWN_SPEAKERS = 4;

const speakerName = z.string().regex(/^[^\p{Cc}]{1,64}$/u, 'must be one line of 1 to 64 characters');

export const transcriptionOptions = commonOptions.pick({ model: true, language: true, tag: true }).extend({
  ...textQuery.shape,
  prompt: z.string().optional().describe('Its rare names, or the items of a glossary, count as key terms'),
  languages: z.array(languageTag).default([]).describe('Each language that it may be'),
  response_format: z.enum(FORMATS, `must be one of ${FORMATS.join(', ')}`).default('json'),
  timestamp_granularities: z.array(z.enum(['word', 'segment'], 'must be word or segment')).default(['segment']),
  stream: flag.describe('With json, text or diarized_json: server-sent events, as the text is ready'),
  diarize: flag.describe('With srt or vtt: each cue names its speaker'),
  known_speaker_names: repeated(speakerName, MAX_KNOWN_SPEAKERS)
    .default([])
    .describe('A name for each of known_speaker_references'),
  known_speaker_references: repeated(z.string(), MAX_KNOWN_SPEAKERS)
    .default([])
    .describe("From 2 to 10 s of each one's voice, as a data URL"),
});
export type TranscriptionOptions = z.output<typeof transcriptionOptions>;

/** Apps send a blank, or `auto`, for a setting that they leave alone. */
export function settingsIn(fields: URLSearchParams): URLSearchParams {
  const given = [...fields].filter(([name, value]) => value !== '' && !(/^languages?$/.test(name) && value === 'auto'));
  return new URLSearchParams(given);
}

export const isStreamed = ({ stream, response_format: format }: TranscriptionOptions): boolean =>
  stream && (format === 'json' || format === 'text' || format === 'diarized_json');

const showsSpeakers = ({ diarize, response_format: format }: TranscriptionOptions): boolean =>
  format === 'diarized_json' || (diarize && (format === 'srt' || format === 'vtt'));

export function transcriptionOrder(options: TranscriptionOptions, task: 'transcribe' | 'translate'): FileOrder {
  const { model, language, languages: among, keyterm = [], prompt } = options;
  const text = { ...textOptionsOf(options), keyterm: [...keyterm, ...termsOfPrompt(prompt)] };
  const diarize = showsSpeakers(options);
  return {
    request: { model, language, format: {}, text, detectLanguage: true, task: task === 'translate' ? task : undefined },
    diarize,
    known: diarize ? { names: options.known_speaker_names, references: options.known_speaker_references } : undefined,
    detection: language === undefined && among.length > 0 ? { option: 'languages', among } : undefined,
  };
}

/** The options that are set but can have no effect, each with the reason. */
export function unappliedOptions(options: TranscriptionOptions, given: URLSearchParams): [string, string][] {
  const { stream, diarize, language, prompt, response_format: format } = options;
  const notForFormat = `${format} has no place for it`;
  const reasons = {
    stream: stream && !isStreamed(options) && notForFormat,
    diarize: diarize && !showsSpeakers(options) && notForFormat,
    known_speaker_names: !showsSpeakers(options) && notForFormat,
    known_speaker_references: !showsSpeakers(options) && notForFormat,
    timestamp_granularities: format !== 'verbose_json' && notForFormat,
    languages: language !== undefined && 'language is set too',
    prompt: termsOfPrompt(prompt).length === 0 && 'only rare names and glossaries are acted on',
  };
  return Object.entries(reasons).filter(
    (entry): entry is [string, string] => entry[1] !== false && given.has(entry[0]),
  );
}
