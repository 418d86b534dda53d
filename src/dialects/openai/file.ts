// OpenAI's file transcription API.
import { z } from 'zod';
import type { BelayError } from '../../protocol/errors.js';
import {
  type OpenAiErrorBody,
  openAiErrorBody,
  type Transcription,
  type VerboseTranscription,
} from '../../protocol/files.js';
import type { Word } from '../../session/events.js';
import { type FileTranscript, timesOf, wordsOf } from '../file-transcript.js';
import { commonOptions } from '../options.js';
import { subtitles } from '../subtitles.js';
import { transcriptOf } from '../words.js';

const FORMATS = ['json', 'text', 'verbose_json', 'srt', 'vtt'] as const;
const GRANULARITIES = 'timestamp_granularities';
/** Keeps the logarithm finite, which JSON needs. */
const MIN_CONFIDENCE = 1e-4;

const ERROR_TYPES: Readonly<Record<number, string>> = {
  401: 'authentication_error',
  402: 'insufficient_quota',
  403: 'permission_error',
  429: 'rate_limit_error',
  500: 'server_error',
  503: 'server_error',
};

export const openAiErrors = {
  schema: openAiErrorBody,
  body: ({ code, message, status }: BelayError): OpenAiErrorBody => ({
    error: { message, type: ERROR_TYPES[status] ?? 'invalid_request_error', param: null, code },
  }),
};

export const transcriptionOptions = commonOptions.pick({ model: true, language: true }).extend({
  response_format: z.enum(FORMATS, `must be one of ${FORMATS.join(', ')}`).default('json'),
  [GRANULARITIES]: z.array(z.enum(['word', 'segment'], 'must be word or segment')).default(['segment']),
  stream: z
    .stringbool({ error: 'must be true or false' })
    .default(false)
    .describe('With json or text: server-sent events, which all come when the file is done'),
});
type Options = z.output<typeof transcriptionOptions>;

/** A form's fields, as `transcriptionOptions` takes them. Apps send a blank, or `auto`, for a setting left alone. */
export function optionsInput(fields: URLSearchParams): Record<string, unknown> {
  const given = [...fields].filter(([name, value]) => value !== '' && !(name === 'language' && value === 'auto'));
  const granularities = given.filter(([name]) => name.startsWith(GRANULARITIES)).map(([, value]) => value);
  return { ...Object.fromEntries(given), [GRANULARITIES]: granularities.length > 0 ? granularities : undefined };
}

export function renderTranscription(transcript: FileTranscript, options: Options): { mediaType: string; body: string } {
  const { response_format: format, stream } = options;
  const { audioSeconds, sampleRate } = transcript.stream;
  const words = wordsOf(transcript);
  if (format === 'srt' || format === 'vtt') {
    const timed = words.map((word) => ({ ...word, ...timesOf([word], sampleRate) }));
    return { mediaType: format === 'vtt' ? 'text/vtt' : 'text/plain', body: subtitles(format, timed) };
  }
  const text = transcriptOf(words);
  if (stream && format !== 'verbose_json') return { mediaType: 'text/event-stream', body: events(text) };
  if (format === 'text') return { mediaType: 'text/plain', body: `${text}\n` };
  const plain: Transcription = { text, usage: { type: 'duration', seconds: Math.ceil(audioSeconds) } };
  const body = JSON.stringify(format === 'json' ? plain : verbose(plain, transcript, options));
  return { mediaType: 'application/json', body };
}

function events(text: string): string {
  const messages = [
    { type: 'transcript.text.delta', delta: text },
    { type: 'transcript.text.done', text },
  ];
  return `${messages.map((message) => `data: ${JSON.stringify(message)}\n\n`).join('')}data: [DONE]\n\n`;
}

function verbose(plain: Transcription, transcript: FileTranscript, options: Options): VerboseTranscription {
  const { audioSeconds, sampleRate } = transcript.stream;
  const reply: VerboseTranscription = {
    task: 'transcribe',
    language: options.language ?? 'und',
    duration: audioSeconds,
    ...plain,
  };
  if (options[GRANULARITIES].includes('word')) {
    reply.words = wordsOf(transcript).map((word) => ({ word: word.text, ...timesOf([word], sampleRate) }));
  }
  if (options[GRANULARITIES].includes('segment')) {
    reply.segments = transcript.segments.map(({ words }, id) => ({
      id,
      ...timesOf(words, sampleRate),
      // As Whisper's do, a segment brings the space before it, and apps join segments with nothing between.
      text: `${words[0]?.joined ? '' : ' '}${transcriptOf(words)}`,
      avg_logprob: meanLogConfidence(words),
      seek: 0,
      tokens: [],
      temperature: 0,
      compression_ratio: 1,
      no_speech_prob: 0,
    }));
  }
  return reply;
}

function meanLogConfidence(words: readonly Word[]): number {
  return words.reduce((sum, { confidence }) => sum + Math.log(Math.max(confidence, MIN_CONFIDENCE)), 0) / words.length;
}
