// What `belay eval` prints: one object for programs, and the same as text for people.
import type { Load } from './callers.js';
import { type Counts, errorRate, type Score } from './score.js';

const WORST_FILES = 5;
const DIFFERENCES_SHOWN = 8;
const MAX_SHOWN_CHARACTERS = 100;

/** Of a recording, or with `--multichannel` of one of its channels. */
export interface Result extends Score {
  readonly file: string;
  readonly channel: number | undefined;
  readonly wer: number;
  readonly audio_seconds: number;
  readonly text: string;
}

export interface Measured {
  readonly results: Result[];
  readonly failed: { file: string; error: string }[];
  /** Recordings with no reference beside them. */
  readonly skipped: string[];
  /** The time that the uploads took. */
  elapsedSeconds?: number;
  load?: Load;
}

export interface Report extends Counts, Pick<Measured, 'results' | 'failed' | 'skipped'> {
  readonly wer: number;
  readonly files: number;
  /** Each channel counts, as it does for usage. */
  readonly audio_seconds: number;
  readonly elapsed_seconds?: number;
  /** Seconds of audio in a second. */
  readonly speed?: number;
  readonly calls?: number;
  readonly refused?: number;
  readonly broken_calls?: number;
  readonly turns?: number;
  readonly finalize_ms?: Record<'p50' | 'p95' | 'max', number | null>;
}

const rounded = (value: number): number => Math.round(value * 1000) / 1000;
const percent = (fraction: number): string => `${(100 * fraction).toFixed(1)}%`;
const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? '' : 's'}`;

export function reportOf({ results, failed, skipped, elapsedSeconds, load }: Measured): Report {
  const sum = (name: keyof Counts | 'audio_seconds'): number => results.reduce((total, each) => total + each[name], 0);
  const [words, errors] = [sum('words'), sum('errors')];
  return {
    words,
    errors,
    wer: errorRate({ words, errors }),
    substitutions: sum('substitutions'),
    deletions: sum('deletions'),
    insertions: sum('insertions'),
    files: new Set(results.map(({ file }) => file)).size,
    audio_seconds: rounded(sum('audio_seconds')),
    ...(elapsedSeconds && {
      elapsed_seconds: rounded(elapsedSeconds),
      speed: rounded(sum('audio_seconds') / elapsedSeconds),
    }),
    ...(load && loadFigures(load)),
    failed,
    skipped,
    results,
  };
}

function loadFigures({ calls, waitsMs, refusals, faults }: Load): Partial<Report> {
  const sorted = Float64Array.from(waitsMs).sort();
  const quantile = (share: number): number | null =>
    sorted.length > 0 ? Math.round(10 * (sorted[Math.ceil(share * sorted.length) - 1] as number)) / 10 : null;
  const finalize_ms = { p50: quantile(0.5), p95: quantile(0.95), max: quantile(1) };
  return { calls, refused: refusals.length, broken_calls: faults.length, turns: sorted.length, finalize_ms };
}

export function textOf(report: Report): string {
  const { words, errors, substitutions, deletions, insertions, speed, finalize_ms: waits, turns = 0 } = report;
  const wrong = report.results.filter((result) => result.errors > 0);
  const worst = wrong.sort((one, other) => other.errors - one.errors || other.wer - one.wer).slice(0, WORST_FILES);
  const left = [
    ...(report.failed.length > 0 ? [`${report.failed.length} failed`] : []),
    ...(report.skipped.length > 0 ? [`${report.skipped.length} had no text`] : []),
  ];
  const kinds = `${substitutions} wrong, ${deletions} lost, ${insertions} added`;
  const lines = [
    ...(worst.length > 0 ? ['Most errors, as [said → heard]:', ...worst.flatMap(linesOf), ''] : []),
    `Recordings  ${report.files}, with ${report.audio_seconds.toFixed(1)} s of audio${left.map((each) => `; ${each}`).join('')}`,
    `Word error  ${percent(report.wer)}: ${count(errors, 'error')} in ${count(words, 'word')} (${kinds})`,
  ];
  if (speed) lines.push(`Speed       ${speed.toFixed(1)} times real time, one file at a time`);
  if (waits) {
    const figures = `p50 ${waits.p50} ms, p95 ${waits.p95} ms, at most ${waits.max} ms, over ${count(turns, 'turn')}`;
    lines.push(`Calls       ${report.calls} at once: ${report.refused} refused, ${report.broken_calls} broken`);
    lines.push(`Finalize    ${turns > 0 ? figures : 'no turn was found in the audio'}`);
  }
  // A file's name may hold a terminal's control codes.
  return lines.map((line) => `${line.replace(/\p{Cc}/gu, ' ')}\n`).join('');
}

function linesOf({ file, channel, errors, words, differences }: Result): string[] {
  const short = (text: string): string =>
    text.length > MAX_SHOWN_CHARACTERS ? `${text.slice(0, MAX_SHOWN_CHARACTERS)}…` : text || '∅';
  const more = differences.length - DIFFERENCES_SHOWN;
  return [
    `  ${file}${channel === undefined ? '' : `, channel ${channel}`}: ${errors} in ${count(words, 'word')}`,
    ...differences
      .slice(0, DIFFERENCES_SHOWN)
      .map(({ after, said, heard }) => `    ${after && `${after} `}[${short(said)} → ${short(heard)}]`),
    ...(more > 0 ? [`    and ${more} more, which --json lists`] : []),
  ];
}
