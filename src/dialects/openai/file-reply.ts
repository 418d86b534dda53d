// A whole transcript, in each of OpenAI's formats.

import { spaceBefore } from '../../protocol/common.js';
import type { BelayError } from '../../protocol/errors.js';
import type {
  DiarizedSegment,
  DiarizedTranscription,
  PlainTranscription,
  VerboseTranscription,
} from '../../protocol/files.js';
import { MULTI } from '../../protocol/languages.js';
import type { Word } from '../../session/events.js';
import { openAiErrors } from '../errors.js';
import { detectedLanguages, type FileTranscript, type Passage, speakerOf, timesOf } from '../file-transcript.js';
import { jsonParts, type Lazy, LazyText } from '../lazy-json.js';
import { mapped } from '../lazy-lists.js';
import { conversation, sentencesIn, sentencesOf, textIn, wordsIn } from '../passages.js';
import { subtitles, type TimedWord } from '../subtitles.js';
import type { TranscriptionOptions } from './file.js';

/** Keeps the logarithm finite, which JSON needs. */
const MIN_CONFIDENCE = 1e-4;

type Format = TranscriptionOptions['response_format'];
type Naming = Pick<FileTranscript, 'knownSpeakers'>;
type Options = TranscriptionOptions & { readonly task: VerboseTranscription['task'] };

const MEDIA_TYPES: Partial<Record<Format, string>> = { text: 'text/plain', srt: 'text/plain', vtt: 'text/vtt' };

export const mediaTypeOf = (format: Format): string => MEDIA_TYPES[format] ?? 'application/json';

/** Each word with the space before it, even the first. */
const spaced = (words: readonly Word[]): string => words.map((word) => spaceBefore(word) + word.text).join('');

/** A to Z, then AA and on. */
const letterOf = (index: number): string =>
  (index < 26 ? '' : letterOf(Math.floor(index / 26) - 1)) + String.fromCodePoint('A'.charCodeAt(0) + (index % 26));

/** A speaker's known name, or else the next letter that is nobody's name. `diarized_json` needs one for every word. */
function nameOf(speaker: number | undefined, { knownSpeakers = new Map() }: Naming, prefix = ''): string {
  if (speaker === undefined) return 'unknown';
  const names = new Map([...knownSpeakers].map(([name, known]) => [known, name]));
  let letter = -1;
  for (let each = 0; each <= speaker; each++) {
    if (!names.has(each))
      do letter++;
      while (knownSpeakers.has(letterOf(letter)));
  }
  return names.get(speaker) ?? prefix + letterOf(letter);
}

export function* transcriptionParts(transcript: FileTranscript, options: Options): Generator<string> {
  const { response_format: format } = options;
  if (format === 'srt' || format === 'vtt') yield* subtitles(format, timedWordsIn(transcript));
  else if (format === 'verbose_json') yield* jsonParts(verbose(transcript, options));
  else if (format === 'diarized_json') yield* jsonParts(diarized(transcript));
  else if (format === 'json') yield* jsonParts(plain(transcript));
  else {
    yield* textIn(sentencesIn(transcript));
    yield '\n';
  }
}

function plain(transcript: FileTranscript): Lazy<PlainTranscription> {
  const { stream, channels, language = MULTI } = transcript;
  const detected = language === MULTI ? detectedLanguages(channels) : [];
  return {
    text: new LazyText(textIn(sentencesIn(transcript))),
    usage: { type: 'duration', seconds: Math.ceil(stream.audioSeconds * stream.channelCount) },
    languages: detected.length > 0 ? detected.map(({ code }) => ({ code })) : undefined,
  };
}

function timedWordsIn(transcript: FileTranscript): Iterable<TimedWord>[] {
  return transcript.channels.map((segments) =>
    mapped(wordsIn(segments), (word) => ({
      ...word,
      ...timesOf([word], transcript.stream.sampleRate),
      name: word.speaker === undefined ? undefined : nameOf(word.speaker, transcript, 'Speaker '),
    })),
  );
}

function diarizedSegment(sentence: Passage, index: number, sampleRate: number, naming: Naming): Lazy<DiarizedSegment> {
  return {
    type: 'transcript.text.segment',
    id: `seg_${index}`,
    ...timesOf(sentence.words, sampleRate),
    text: new LazyText(textIn([sentence])),
    speaker: nameOf(speakerOf(sentence), naming),
  };
}

function diarized(transcript: FileTranscript): Lazy<DiarizedTranscription> {
  const { audioSeconds, sampleRate } = transcript.stream;
  const segments = mapped(sentencesIn(transcript), (sentence, index) =>
    diarizedSegment(sentence, index, sampleRate, transcript),
  );
  return { task: 'transcribe', duration: audioSeconds, ...plain(transcript), segments };
}

function verbose(transcript: FileTranscript, options: Options): Lazy<VerboseTranscription> {
  const { audioSeconds, sampleRate } = transcript.stream;
  const words = mapped(wordsIn(sentencesIn(transcript)), (word) => ({
    word: word.text,
    ...timesOf([word], sampleRate),
  }));
  const segments = mapped(phrasesIn(transcript), ({ words }, id) => ({
    id,
    ...timesOf(words, sampleRate),
    // As Whisper's do, a segment brings the space before it, and apps join segments with nothing between.
    text: spaced(words),
    avg_logprob: meanLogConfidence(words),
    seek: 0 as const,
    tokens: [],
    temperature: 0 as const,
    compression_ratio: 1 as const,
    no_speech_prob: 0 as const,
  }));
  const spoken = options.language ?? detectedLanguages(transcript.channels)[0]?.code ?? transcript.language ?? 'und';
  return {
    task: options.task,
    // A translation names the language of its text, and in full.
    language: options.task === 'translate' ? 'english' : spoken,
    duration: audioSeconds,
    ...plain(transcript),
    words: options.timestamp_granularities.includes('word') ? words : undefined,
    segments: options.timestamp_granularities.includes('segment') ? segments : undefined,
  };
}

/** Sentences that also end where a final does, so that none is long. */
function* phrasesIn({ channels, stream }: FileTranscript): Generator<Passage> {
  for (const segment of conversation(channels)) yield* sentencesOf([segment], stream.sampleRate);
}

function meanLogConfidence(words: readonly Word[]): number {
  return words.reduce((sum, { confidence }) => sum + Math.log(Math.max(confidence, MIN_CONFIDENCE)), 0) / words.length;
}

const event = (value: object): string => `data: ${[...jsonParts(value)].join('')}\n\n`;

/** A transcript as server-sent events. The deltas, joined, are the text that ends them. */
export class TranscriptEvents {
  readonly #withSpeakers: boolean;
  #text = '';
  #count = 0;

  constructor(withSpeakers: boolean) {
    this.#withSpeakers = withSpeakers;
  }

  sentence(sentence: Passage, sampleRate: number, naming: Naming = {}): string {
    const delta = this.#text === '' ? spaced(sentence.words).trimStart() : spaced(sentence.words);
    this.#text += delta;
    if (this.#withSpeakers) return event(diarizedSegment(sentence, this.#count++, sampleRate, naming));
    return event({ type: 'transcript.text.delta', delta });
  }

  /** The headers have long gone, so this carries the warnings. */
  done({ warnings }: FileTranscript): string {
    const done = { type: 'transcript.text.done', text: this.#text };
    return `${event(warnings.length > 0 ? { ...done, warnings } : done)}data: [DONE]\n\n`;
  }

  /** OpenAI's clients throw at any event with an `error`. */
  failed(error: BelayError): string {
    return event({ type: 'error', ...openAiErrors.body(error) });
  }
}
