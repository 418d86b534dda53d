// The two file APIs, with files by URL and replies by callback. Times are seconds of the file's audio.
import { z } from 'zod';
import { alternative, metadata, word } from './deepgram.js';

const MAX_URL_CHARS = 8192;

export const webUrl = z
  .url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' })
  .max(MAX_URL_CHARS, `may have ${MAX_URL_CHARS} characters at most`);

export const linkBody = z.object({ url: webUrl.describe('The file. Its origin must be in `outbound.allow`') });

export const audioFile = z.file().describe('Audio or video in any usual format, which is found from the bytes');

const timed = { start: z.number(), end: z.number() };

const { speaker } = word.shape;

const paragraphs = z.object({
  transcript: z.string(),
  paragraphs: z.array(
    z.object({ ...timed, sentences: z.array(z.object({ ...timed, text: z.string() })), num_words: z.int(), speaker }),
  ),
});
export type Paragraphs = z.infer<typeof paragraphs>;

const fileChannel = z.object({
  alternatives: z.tuple([alternative.extend({ paragraphs: paragraphs.optional() })]),
  detected_language: z.string().optional(),
  language_confidence: z.number().optional().describe('The share of the words that were heard in that language'),
});
export type FileChannel = z.infer<typeof fileChannel>;

const utterance = alternative.extend({ ...timed, id: z.string(), channel: z.int(), speaker });
export type Utterance = z.infer<typeof utterance>;

export const prerecordedReply = z.object({
  metadata: metadata.omit({ type: true }),
  results: z.object({
    channels: z.tuple([fileChannel], fileChannel),
    utterances: z.array(utterance).optional().describe('With `utterances=true`: the speech between pauses'),
  }),
});
export type PrerecordedReply = z.infer<typeof prerecordedReply>;

const transcription = z.object({
  text: z.string(),
  usage: z.object({ type: z.literal('duration'), seconds: z.int() }),
  languages: z
    .array(z.object({ code: z.string() }))
    .optional()
    .describe('Those detected, the commonest first'),
});
export type PlainTranscription = z.infer<typeof transcription>;

const segment = z.object({
  ...timed,
  id: z.int(),
  text: z.string(),
  avg_logprob: z.number(),
  // These describe Whisper's decoder. Typed clients require them, so they hold values that no filter rejects.
  seek: z.literal(0),
  tokens: z.array(z.int()),
  temperature: z.literal(0),
  compression_ratio: z.literal(1),
  no_speech_prob: z.literal(0),
});

const verboseTranscription = transcription.extend({
  task: z.enum(['transcribe', 'translate']),
  language: z.string().describe('The code of the language spoken, or `und` if the model does not say'),
  duration: z.number(),
  segments: z.array(segment).optional(),
  words: z.array(z.object({ ...timed, word: z.string() })).optional(),
});
export type VerboseTranscription = z.infer<typeof verboseTranscription>;

const diarizedSegment = z.object({
  ...timed,
  type: z.literal('transcript.text.segment'),
  id: z.string(),
  text: z.string(),
  speaker: z.string().describe('A known name, or else a letter'),
});
export type DiarizedSegment = z.infer<typeof diarizedSegment>;

const diarizedTranscription = transcription.extend({
  task: z.literal('transcribe'),
  duration: z.number(),
  segments: z.array(diarizedSegment),
});
export type DiarizedTranscription = z.infer<typeof diarizedTranscription>;

export const anyTranscription = z.union([transcription, verboseTranscription, diarizedTranscription]);

export const openAiErrorBody = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.null(), code: z.string() }),
});
export type OpenAiErrorBody = z.infer<typeof openAiErrorBody>;
