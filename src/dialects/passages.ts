// Groups a file's words into utterances, sentences and paragraphs, as they are asked for.
import { spaceBefore } from '../protocol/common.js';
import type { Word } from '../session/events.js';
import { type FileSegment, type FileTranscript, type Passage, speakerOf } from './file-transcript.js';

/** Deepgram's default for `utt_split`. */
const PAUSE_SECONDS = 0.8;
const PARAGRAPH_PAUSE_SECONDS = 2;
const MAX_PARAGRAPH_SENTENCES = 5;

const SENTENCE_END = /[.!?…。！？؟।]["'”’»」』)]*$/u;
const TITLE = /^(mrs?|ms|dr|prof|st|sr|sra|vs)\.$/i;

export const endsSentence = (text: string): boolean => SENTENCE_END.test(text) && !TITLE.test(text);

/** Cuts one channel's words where the speaker changes, and wherever `breaks` says. */
function* split(
  segments: Iterable<FileSegment>,
  breaks: (last: Word, word: Word, startsTurn: boolean) => boolean,
): Generator<Passage> {
  let passage: { channel: number; words: Word[] } | undefined;
  for (const segment of segments) {
    for (const word of segment.words) {
      const last = passage?.words.at(-1);
      const startsTurn = word === segment.words[0] && segment.startsTurn;
      if (!passage || !last || last.speaker !== word.speaker || breaks(last, word, startsTurn)) {
        if (passage) yield passage;
        passage = { channel: segment.channel, words: [] };
      }
      passage.words.push(word);
    }
  }
  if (passage) yield passage;
}

/** The speech between pauses. Without `splitSeconds`, any end of a turn counts as one too. */
export function utterancesOf(segments: Iterable<FileSegment>, rate: number, splitSeconds?: number): Iterable<Passage> {
  const pause = (splitSeconds ?? PAUSE_SECONDS) * rate;
  return split(
    segments,
    (last, word, startsTurn) => word.start - last.end >= pause || (splitSeconds === undefined && startsTurn),
  );
}

/** Pauses stand in for full stops, since some models write none. */
export function sentencesOf(segments: Iterable<FileSegment>, rate: number): Iterable<Passage> {
  return split(
    segments,
    (last, word, startsTurn) => endsSentence(last.text) || word.start - last.end >= PAUSE_SECONDS * rate || startsTurn,
  );
}

/** One speaker's sentences up to a long pause, and five at most. */
export function* paragraphsOf(sentences: Iterable<Passage>, rate: number): Generator<Passage[]> {
  let paragraph: Passage[] = [];
  for (const sentence of sentences) {
    const last = paragraph.at(-1);
    const pause = startOf(sentence) - (last?.words.at(-1)?.end ?? 0);
    const full = paragraph.length === MAX_PARAGRAPH_SENTENCES;
    const another = last?.channel !== sentence.channel || speakerOf(last) !== speakerOf(sentence);
    if (last && (full || another || pause >= PARAGRAPH_PAUSE_SECONDS * rate)) {
      yield paragraph;
      paragraph = [];
    }
    paragraph.push(sentence);
  }
  if (paragraph.length > 0) yield paragraph;
}

const startOf = ({ words }: Passage): number => words[0]?.start ?? 0;

/** Merges lists that are each in order. Where two people talk at once, each one's passage stays whole. */
export function* inOrder<T>(lists: readonly Iterable<T>[], start: (item: T) => number): Generator<T> {
  const heads = lists.map((list) => list[Symbol.iterator]()).map((rest) => ({ rest, next: rest.next() }));
  for (let open = heads; ; ) {
    open = open.filter(({ next }) => !next.done);
    if (open.length === 0) return;
    const first = open.reduce((a, b) => (start(b.next.value) < start(a.next.value) ? b : a));
    yield first.next.value;
    first.next = first.rest.next();
  }
}

export const conversation = <T extends Passage>(lists: readonly Iterable<T>[]): Iterable<T> => inOrder(lists, startOf);

export const sentencesIn = ({ channels, stream }: FileTranscript): Iterable<Passage> =>
  conversation(channels.map((segments) => sentencesOf(segments, stream.sampleRate)));

export function* wordsIn(passages: Iterable<Passage>): Generator<Word> {
  for (const { words } of passages) yield* words;
}

/** The words with their spaces, a word at a time. */
export function* textIn(passages: Iterable<Passage>): Generator<string> {
  let first = true;
  for (const word of wordsIn(passages)) {
    yield first ? word.text : spaceBefore(word) + word.text;
    first = false;
  }
}
