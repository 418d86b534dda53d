// SRT and WebVTT from timed words.
import { transcriptOf } from './words.js';

export type SubtitleFormat = 'srt' | 'vtt';

/** Times are in seconds. */
export interface TimedWord {
  readonly text: string;
  readonly start: number;
  readonly end: number;
  /** No space goes before it. */
  readonly joined: boolean;
}

// Two lines of 42 columns, for at most 7 s, is the usual rule in broadcasting.
const LINE_COLUMNS = 42;
const MAX_CUE_SECONDS = 7;
/** A short cue stays up this long, if the next one leaves room. */
const MIN_CUE_SECONDS = 1;
const PAUSE_SECONDS = 0.6;
const SENTENCE_END = /[.!?…。！？؟।]["'”’»」』)]*$/u;
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3000-\u303f\uff01-\uff60]/gu;

/** A whole subtitle file. */
export function subtitles(format: SubtitleFormat, words: readonly TimedWord[]): string {
  const writer = new SubtitleWriter(format);
  return writer.add(words) + writer.end();
}

/** Writes a subtitle file piece by piece, holding only the open cue. Each call returns the text to append. */
export class SubtitleWriter {
  readonly #format: SubtitleFormat;
  #output: string;
  #cue: TimedWord[] = [];
  #count = 0;
  #lastEndMs = 0;

  constructor(format: SubtitleFormat) {
    this.#format = format;
    this.#output = format === 'vtt' ? 'WEBVTT\n\n' : '';
  }

  add(words: readonly TimedWord[]): string {
    for (const given of words) {
      // A line break in a word could end its cue and forge another.
      const word = { ...given, text: given.text.replace(/[\s\p{Cc}]+/gu, ' ').trim() };
      if (!word.text) continue;
      if (breaksBefore(word, this.#cue)) this.#closeCue(word.start);
      this.#cue.push(word);
    }
    return this.#take();
  }

  end(): string {
    this.#closeCue(null);
    return this.#take();
  }

  #take(): string {
    const output = this.#output;
    this.#output = '';
    return output;
  }

  #closeCue(nextStart: number | null): void {
    const [first, last] = [this.#cue[0], this.#cue.at(-1)];
    if (!first || !last) return;
    // The last cue is not lengthened, since the recording may end with it.
    const end = nextStart === null ? last.end : Math.min(nextStart, Math.max(last.end, first.start + MIN_CUE_SECONDS));
    const startMs = Math.max(this.#lastEndMs, Math.round(first.start * 1000));
    this.#lastEndMs = Math.max(startMs + 1, Math.round(end * 1000));

    const number = this.#format === 'srt' ? `${++this.#count}\n` : '';
    const times = [startMs, this.#lastEndMs].map((ms) => timestamp(ms, this.#format)).join(' --> ');
    this.#output += `${number}${times}\n${ESCAPE[this.#format](linesOf(this.#cue).join('\n'))}\n\n`;
    this.#cue = [];
  }
}

const ESCAPE: Record<SubtitleFormat, (text: string) => string> = {
  vtt: (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
  // SRT has no escapes, yet players obey <tags> and {\codes}. An invisible word joiner breaks up those, and arrows.
  srt: (text) => text.replace(/<(?=\S)|\{|--(?=>)/g, '$&\u2060'),
};

function breaksBefore(word: TimedWord, cue: readonly TimedWord[]): boolean {
  const [first, last] = [cue[0], cue.at(-1)];
  if (!first || !last) return false;
  return (
    word.start - last.end >= PAUSE_SECONDS ||
    word.end - first.start > MAX_CUE_SECONDS ||
    (SENTENCE_END.test(last.text) && word.start - first.start >= MIN_CUE_SECONDS) ||
    widest(linesOf([...cue, word])) > LINE_COLUMNS
  );
}

/** One line if it fits, or else the two that are most even. */
function linesOf(words: readonly TimedWord[]): string[] {
  let best = [transcriptOf(words)];
  let bestColumns = widest(best);
  if (bestColumns <= LINE_COLUMNS) return best;
  for (let split = 1; split < words.length; split++) {
    const lines = [transcriptOf(words.slice(0, split)), transcriptOf(words.slice(split))];
    const columns = widest(lines);
    if (columns < bestColumns) [best, bestColumns] = [lines, columns];
  }
  return best;
}

/** In columns: East Asian characters take two, and combining marks none. */
function widest(lines: readonly string[]): number {
  return Math.max(...lines.map((line) => line.replace(WIDE, '..').replace(/\p{Mn}/gu, '').length));
}

function timestamp(ms: number, format: SubtitleFormat): string {
  const hours = String(Math.floor(ms / 3_600_000)).padStart(2, '0');
  const rest = new Date(ms).toISOString().slice(14, 23);
  return `${hours}:${format === 'srt' ? rest.replace('.', ',') : rest}`;
}
