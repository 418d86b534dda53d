// SRT and WebVTT from timed words.

import { transcriptOf } from '../protocol/common.js';
import { inOrder } from './lazy-lists.js';
import { endsSentence } from './passages.js';

type SubtitleFormat = 'srt' | 'vtt';

/** Times are in seconds. */
export interface TimedWord {
  readonly text: string;
  readonly start: number;
  readonly end: number;
  /** No space goes before it. */
  readonly joined: boolean;
  /** Who said it. A cue has one speaker, and shows this. */
  readonly name?: string | undefined;
}

// Two lines of 42 columns, for at most 7 s, is the usual rule in broadcasting.
const LINE_COLUMNS = 42;
const MAX_CUE_SECONDS = 7;
/** A short cue stays up this long, if the next one leaves room. */
const MIN_CUE_SECONDS = 1;
const PAUSE_SECONDS = 0.6;
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3000-\u303f\uff01-\uff60]/gu;

interface Cue {
  readonly startMs: number;
  readonly endMs: number;
  readonly words: readonly TimedWord[];
}

/** A whole subtitle file, a cue at a time, from each channel's words. Cues overlap only where two people talk at once. */
export function* subtitles(format: SubtitleFormat, channels: readonly Iterable<TimedWord>[]): Generator<string> {
  const writer = new SubtitleWriter(format);
  const cues = channels.map((words) => cuesOf(words));
  for (const cue of inOrder(cues, ({ startMs }) => startMs)) yield writer.write([cue]);
  yield writer.end();
}

/** Writes a subtitle file as its words come, holding only the open cue. Each call returns the text to append. */
export class SubtitleWriter {
  readonly #format: SubtitleFormat;
  #header: string;
  #count = 0;
  /** It is made again with each call's words, which may join it or lengthen it. */
  #open: Cue | undefined;

  constructor(format: SubtitleFormat) {
    this.#format = format;
    this.#header = format === 'vtt' ? 'WEBVTT\n\n' : '';
  }

  add(words: readonly TimedWord[]): string {
    const cues = [...cuesOf([...(this.#open?.words ?? []), ...words], this.#open?.startMs)];
    this.#open = cues.pop();
    return this.write(cues);
  }

  end(): string {
    return this.write(this.#open ? [this.#open] : []);
  }

  /** For cues that are whole and in order, in place of `add`. */
  write(cues: readonly Cue[]): string {
    const text = this.#header + cues.map((cue) => written(cue, ++this.#count, this.#format)).join('');
    this.#header = '';
    return text;
  }
}

/** Gathers one channel's words into cues that do not overlap, from `fromMs` on. */
function* cuesOf(words: Iterable<TimedWord>, fromMs = 0): Generator<Cue> {
  let open: TimedWord[] = [];
  for (const given of words) {
    // A line break in a word could end its cue and forge another.
    const word = { ...given, text: given.text.replace(/[\s\p{Cc}]+/gu, ' ').trim() };
    if (!word.text) continue;
    if (breaksBefore(word, open)) {
      const cue = cueOf(open, fromMs, word);
      yield cue;
      fromMs = cue.endMs;
      open = [];
    }
    open.push(word);
  }
  if (open.length > 0) yield cueOf(open, fromMs);
}

function cueOf(words: readonly TimedWord[], fromMs: number, next?: TimedWord): Cue {
  const [start, end] = [words[0]?.start ?? 0, words.at(-1)?.end ?? 0];
  // The last cue is not lengthened, since the recording may end with it.
  const shownUntil = next ? Math.min(next.start, Math.max(end, start + MIN_CUE_SECONDS)) : end;
  const startMs = Math.max(fromMs, Math.round(start * 1000));
  return { startMs, endMs: Math.max(startMs + 1, Math.round(shownUntil * 1000)), words };
}

function written({ startMs, endMs, words }: Cue, number: number, format: SubtitleFormat): string {
  const times = [startMs, endMs].map((ms) => timestamp(ms, format)).join(' --> ');
  const name = words[0]?.name;
  const label = name === undefined ? '' : format === 'vtt' ? `<v ${ESCAPE.vtt(name)}>` : `[${ESCAPE.srt(name)}] `;
  return `${format === 'srt' ? `${number}\n` : ''}${times}\n${label}${ESCAPE[format](linesOf(words).join('\n'))}\n\n`;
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
    word.name !== last.name ||
    word.start - last.end >= PAUSE_SECONDS ||
    word.end - first.start > MAX_CUE_SECONDS ||
    (endsSentence(last.text) && word.start - first.start >= MIN_CUE_SECONDS) ||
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

/**
 * In columns: East Asian characters take two, and combining marks none. Each word tries every split of its cue, and
 * `string-width` is about 80 times slower on text that is not ASCII.
 */
function widest(lines: readonly string[]): number {
  return Math.max(...lines.map((line) => line.replace(WIDE, '..').replace(/\p{Mn}/gu, '').length));
}

function timestamp(ms: number, format: SubtitleFormat): string {
  const hours = String(Math.floor(ms / 3_600_000)).padStart(2, '0');
  const rest = new Date(ms).toISOString().slice(14, 23);
  return `${hours}:${format === 'srt' ? rest.replace('.', ',') : rest}`;
}
