import stringWidth from 'string-width';
import { printable } from '../protocol/common.js';

export type Cell = string | number | readonly string[] | null | undefined;

/** Columns of numbers are set to the right, and an empty cell is a dash. */
export function table(headings: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const laidOut = headings.map((heading, column) => {
    const cells = rows.map((row) => row[column]);
    const texts = [heading, ...cells.map((cell) => printable([cell ?? []].flat().join(',')) || '-')];
    const width = texts.reduce((widest, text) => Math.max(widest, stringWidth(text)), 0);
    const numeric = cells.some((cell) => typeof cell === 'number');
    return texts.map((text) => {
      const padding = ' '.repeat(width - stringWidth(text));
      return numeric ? padding + text : text + padding;
    });
  });
  const line = (index: number): string =>
    laidOut
      .map((column) => column[index])
      .join('  ')
      .trimEnd();
  return Array.from({ length: rows.length + 1 }, (_, index) => line(index)).join('\n');
}
