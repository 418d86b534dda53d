// What `belay eval` prints: one object for programs, and the same as text for people.
import { withoutControls } from '../transcribe/output.js';
import type { CallFigures } from './callers.js';
import { type Counts, errorRate, type Score } from './score.js';

const WORST_FILES = 5;
const DIFFERENCES_SHOWN = 8;
const MAX_SHOWN_CHARACTERS = 100;

/** Of a recording, or with `--multichannel` of one of its channels. */
interface Result extends Score {
  readonly file: string;
  readonly channel: number | undefined;
  readonly wer: number;
  readonly audio_seconds: number;
  readonly text: string;
}

export interface Measured extends Partial<CallFigures> {
  /** The time that the uploads took. */
  elapsed_seconds?: number;
  readonly failed: { file: string; error: string }[];
  /** Recordings with no reference beside them. */
  readonly skipped: string[];
  readonly results: Result[];
}

interface Report extends Counts, Measured {
  readonly wer: number;
  readonly files: number;
  /** Each channel counts, as it does for usage. */
  readonly audio_seconds: number;
  /** Seconds of audio in a second. */
  readonly speed?: number;
}

const rounded = (value: number): number => Math.round(value * 1000) / 1000;
const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? '' : 's'}`;

export function reportOf({ results, failed, skipped, elapsed_seconds: elapsed, ...calls }: Measured): Report {
  const sum = (name: keyof Counts | 'audio_seconds'): number => results.reduce((total, each) => total + each[name], 0);
  const [words, errors, audio] = [sum('words'), sum('errors'), sum('audio_seconds')];
  const kinds = { substitutions: sum('substitutions'), deletions: sum('deletions'), insertions: sum('insertions') };
  const size = { files: new Set(results.map(({ file }) => file)).size, audio_seconds: rounded(audio) };
  const pace = elapsed ? { elapsed_seconds: rounded(elapsed), speed: rounded(audio / elapsed) } : calls;
  return { words, errors, wer: errorRate({ words, errors }), ...kinds, ...size, ...pace, failed, skipped, results };
}

export function textOf(report: Report): string {
  const { words, errors, substitutions, deletions, insertions, speed, finalize_ms: waits, turns = 0 } = report;
  const wrong = report.results.filter((result) => result.errors > 0);
  const worst = wrong.sort((one, other) => other.errors - one.errors || other.wer - one.wer).slice(0, WORST_FILES);
  const failed = report.failed.length > 0 ? `; ${report.failed.length} failed` : '';
  const skipped = report.skipped.length > 0 ? `; ${report.skipped.length} had no text` : '';
  const kinds = `${substitutions} wrong, ${deletions} lost, ${insertions} added`;
  const lines = [
    ...(worst.length > 0 ? ['Most errors, as [said → heard]:', ...worst.flatMap(linesOf), ''] : []),
    `Recordings  ${report.files}, with ${report.audio_seconds.toFixed(1)} s of audio${failed}${skipped}`,
    `Word error  ${(100 * report.wer).toFixed(1)}%: ${count(errors, 'error')} in ${count(words, 'word')} (${kinds})`,
  ];
  if (speed) lines.push(`Speed       ${speed.toFixed(1)} times real time, one file at a time`);
  if (waits) {
    const figures = `p50 ${waits.p50} ms, p95 ${waits.p95} ms, at most ${waits.max} ms, over ${count(turns, 'turn')}`;
    lines.push(`Calls       ${report.calls} at once: ${report.refused} refused, ${report.broken_calls} broken`);
    lines.push(`Finalize    ${turns > 0 ? figures : 'no turn was found in the audio'}`);
  }
  return lines.map((line) => `${withoutControls(line)}\n`).join('');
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
