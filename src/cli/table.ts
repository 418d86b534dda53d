import stringWidth from 'string-width';
import { printable } from '../protocol/common.js';

export type Cell = string | number | readonly string[] | null | undefined;

/** Columns of numbers are set to the right, and an empty cell is a dash. */
export function table(headings: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const lines = [headings, ...rows].map((row) => row.map((cell) => printable([cell ?? []].flat().join(',')) || '-'));
  const widths = headings.map((_, at) =>
    lines.reduce((widest, line) => Math.max(widest, stringWidth(line[at] ?? '')), 0),
  );
  const numeric = headings.map((_, at) => rows.some((row) => typeof row[at] === 'number'));
  const padded = (text: string, at: number): string => {
    const padding = ' '.repeat((widths[at] ?? 0) - stringWidth(text));
    return numeric[at] ? padding + text : text + padding;
  };
  return lines.map((line) => line.map(padded).join('  ').trimEnd()).join('\n');
}
