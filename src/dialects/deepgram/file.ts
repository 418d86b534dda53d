// Deepgram's prerecorded API.

import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { repeated } from '../../protocol/common.js';
import type { Alternative } from '../../protocol/deepgram.js';
import {
  type FileChannel,
  type Paragraphs,
  type PrerecordedReply,
  type Utterance,
  webUrl,
} from '../../protocol/files.js';
import { languageTag, MULTI } from '../../protocol/languages.js';
import {
  detectedLanguages,
  type FileOrder,
  type FileTranscript,
  type Passage,
  speakerOf,
  timesOf,
} from '../file-transcript.js';
import { type Lazy, LazyText } from '../lazy-json.js';
import { mapped } from '../lazy-lists.js';
import { commonOptions, commonRequest, flag } from '../options.js';
import { conversation, paragraphsOf, sentencesIn, textIn, utterancesOf, wordsIn } from '../passages.js';
import { deepgramWordOf, diarizeOptions, diarizes, meanConfidence, metadataOf } from './words.js';

export const prerecordedOptions = commonOptions.extend({
  multichannel: flag.describe('A transcript for each channel, of up to 20'),
  ...diarizeOptions,
  utterances: flag,
  utt_split: z
    .string()
    .regex(/^(\d{1,6}(\.\d*)?|\.\d+)$/, 'must be a number of seconds, such as 0.8')
    .transform(Number)
    .optional()
    .describe('With utterances: the pause that parts two, in seconds'),
  paragraphs: flag.describe('smart_format turns it on too'),
  detect_language: repeated(languageTag, 100)
    .default([])
    .transform((given) => given.filter((value) => !/^false$/i.test(value)))
    .describe('true, or each language that it may be'),
  callback: z
    .string()
    .transform((given) => (/^(false)?$/i.test(given) ? undefined : given))
    .pipe(webUrl.optional())
    .optional()
    .describe(
      "Gives the request's id at once, and sends the reply to this URL, whose origin must be in outbound.allow",
    ),
  callback_method: z
    .string()
    .toUpperCase()
    .pipe(z.enum(['POST', 'PUT'], 'must be POST or PUT'))
    .optional()
    .describe('POST, unless it is PUT'),
});
export type PrerecordedOptions = z.output<typeof prerecordedOptions>;

export function prerecordedOrder(options: PrerecordedOptions): FileOrder {
  const { detect_language: detect } = options;
  const among = detect.filter((value) => !/^true$/i.test(value));
  const detection = detect.length > 0 ? { option: 'detect_language', among } : undefined;
  return { request: commonRequest(options), diarize: diarizes(options), detection };
}

/** Its lists can be read once. */
export function prerecorded(
  transcript: FileTranscript,
  sha256: string,
  options: PrerecordedOptions,
): Lazy<PrerecordedReply> {
  const { stream, audioChannels, channels, warnings } = transcript;
  // Channels that were kept apart only to tell the speakers make one transcript.
  const groups = options.multichannel ? channels.map((segments) => [segments]) : [channels];
  return {
    metadata: metadataOf(stream, options, sha256, audioChannels, warnings),
    results: {
      channels: mapped(groups, (group) => channelOf({ ...transcript, channels: group }, options)),
      utterances: options.utterances ? utterancesIn(transcript, options) : undefined,
    },
  };
}

function channelOf(transcript: FileTranscript, options: PrerecordedOptions): Lazy<FileChannel> {
  const [only, second] = transcript.channels;
  const passages = (): Iterable<Passage> => (only && !second ? only : sentencesIn(transcript));
  const paragraphs = options.paragraphs || options.smart_format ? paragraphsIn(transcript) : undefined;
  const detecting = options.detect_language.length > 0 || options.language === MULTI;
  const heard = detecting ? detectedLanguages(transcript.channels) : [];
  const [detected] = heard;
  const languages = detected && heard.map(({ code }) => code);
  return {
    alternatives: [{ ...alternativeOf(transcript, passages), languages, paragraphs }],
    detected_language: detected?.code ?? (options.detect_language.length > 0 ? transcript.language : undefined),
    language_confidence: detected?.share,
  };
}

function alternativeOf({ stream }: FileTranscript, passages: () => Iterable<Passage>): Lazy<Alternative> {
  return {
    transcript: new LazyText(textIn(passages())),
    confidence: meanConfidence(wordsIn(passages())),
    words: mapped(wordsIn(passages()), (word) => deepgramWordOf(word, stream.sampleRate)),
  };
}

function utterancesIn(transcript: FileTranscript, options: PrerecordedOptions): Lazy<Utterance[]> {
  const { sampleRate } = transcript.stream;
  const byChannel = transcript.channels.map((segments) => utterancesOf(segments, sampleRate, options.utt_split));
  return mapped(conversation(byChannel), (utterance) => ({
    id: randomUUID(),
    channel: options.multichannel ? utterance.channel : 0,
    speaker: speakerOf(utterance),
    ...timesOf(utterance.words, sampleRate),
    ...alternativeOf(transcript, () => [utterance]),
  }));
}

function paragraphsIn(transcript: FileTranscript): Lazy<Paragraphs> {
  const { sampleRate } = transcript.stream;
  function* text(): Generator<string> {
    let before = '\n';
    for (const paragraph of paragraphsOf(sentencesIn(transcript), sampleRate)) {
      const speaker = speakerOf(paragraph[0]);
      yield speaker === undefined ? before : `${before}Speaker ${speaker}: `;
      yield* textIn(paragraph);
      before = '\n\n';
    }
  }
  const paragraphs = mapped(paragraphsOf(sentencesIn(transcript), sampleRate), (paragraph) => {
    const timed = paragraph.map((each) => ({ text: new LazyText(textIn([each])), ...timesOf(each.words, sampleRate) }));
    const words = paragraph.flatMap((sentence) => sentence.words);
    return { sentences: timed, speaker: words[0]?.speaker, num_words: words.length, ...timesOf(words, sampleRate) };
  });
  return { transcript: new LazyText(text()), paragraphs };
}
