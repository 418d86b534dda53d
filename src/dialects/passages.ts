// Groups a file's words into utterances, sentences and paragraphs, as they are asked for.
import { spaceBefore } from '../protocol/common.js';
import type { Word } from '../session/events.js';
import { type FileSegment, type FileTranscript, type Passage, speakerOf } from './file-transcript.js';
import { inOrder, mapped, runsOf } from './lazy-lists.js';

/** Deepgram's default for `utt_split`. */
const PAUSE_SECONDS = 0.8;
const PARAGRAPH_PAUSE_SECONDS = 2;
const MAX_PARAGRAPH_SENTENCES = 5;

const SENTENCE_END = /[.!?…。！？؟।]["'”’»」』)]*$/u;
const TITLE = /^(mrs?|ms|dr|prof|st|sr|sra|vs)\.$/i;

export const endsSentence = (text: string): boolean => SENTENCE_END.test(text) && !TITLE.test(text);

/** One speaker's speech between pauses, on one channel. Without `splitSeconds`, any end of a turn counts as one too. */
export function utterancesOf(segments: readonly FileSegment[], rate: number, splitSeconds?: number): Iterable<Passage> {
  const pause = (splitSeconds ?? PAUSE_SECONDS) * rate;
  const turns = splitSeconds === undefined ? segments.filter(({ startsTurn }) => startsTurn) : [];
  const turnStarts = new Set(turns.map(({ words }) => words[0]));
  const breaks = (last: Word, word: Word): boolean =>
    last.speaker !== word.speaker || word.start - last.end >= pause || turnStarts.has(word);
  return mapped(runsOf(wordsIn(segments), breaks), (words) => ({ channel: segments[0]?.channel ?? 0, words }));
}

/** A sentence also ends with its utterance, since some models write no full stops. */
export function* sentencesOf(segments: readonly FileSegment[], rate: number): Generator<Passage> {
  for (const { channel, words } of utterancesOf(segments, rate)) {
    for (const sentence of runsOf(words, ({ text }) => endsSentence(text))) yield { channel, words: sentence };
  }
}

/** One speaker's sentences up to a long pause, and five at most. */
export function paragraphsOf(sentences: Iterable<Passage>, rate: number): Iterable<Passage[]> {
  return runsOf(sentences, (last, sentence, { length }) => {
    const pause = startOf(sentence) - (last.words.at(-1)?.end ?? 0);
    const another = last.channel !== sentence.channel || speakerOf(last) !== speakerOf(sentence);
    return length === MAX_PARAGRAPH_SENTENCES || another || pause >= PARAGRAPH_PAUSE_SECONDS * rate;
  });
}

const startOf = ({ words }: Passage): number => words[0]?.start ?? 0;

/** Where two people talk at once, each one's passage stays whole. */
export const conversation = <T extends Passage>(lists: readonly Iterable<T>[]): Iterable<T> => inOrder(lists, startOf);

export const sentencesIn = ({ channels, stream }: FileTranscript): Iterable<Passage> =>
  conversation(channels.map((segments) => sentencesOf(segments, stream.sampleRate)));

export function* wordsIn(passages: Iterable<Passage>): Generator<Word> {
  for (const { words } of passages) yield* words;
}

/** The words with their spaces, a word at a time. */
export const textIn = (passages: Iterable<Passage>): Iterable<string> =>
  mapped(wordsIn(passages), (word, index) => (index === 0 ? word.text : spaceBefore(word) + word.text));
