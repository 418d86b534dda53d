// Where `transcribe` and `eval` write: text to stdout or a file, and remarks and a line of progress to stderr.
import { appendFileSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

const CLEAR_LINE = '\r\x1b[K';

export interface Output {
  write(text: string): void;
  /** Resolves once everything has been written. */
  end(complete: boolean): Promise<void>;
}

const warned = new Set<string>();
let status = '';
/** When stdout and stderr are both a terminal, an unfinished line waits here, where a new status cannot erase it. */
let openLine = '';

/** A file's name or a gateway's message may hold a terminal's control codes. */
export const withoutControls = (text: string): string => text.replace(/\p{Cc}/gu, ' ');

function draw(line: string): void {
  if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE + line);
}

/** `interim` is text that may still change. */
export function progress(state: string, interim = ''): void {
  const columns = process.stderr.columns || 80;
  // Half the width, since a character may take two columns and a line that wraps cannot be redrawn.
  const room = Math.floor((columns - state.length - 3) / 2);
  const latest = room > 0 ? `${openLine} ${interim}`.trim().slice(-room) : '';
  status = withoutControls(`${state}  ${latest}`).slice(0, columns - 1);
  draw(status);
}

/** A line on stderr that stays. */
export function note(message: string): void {
  draw('');
  console.error(`belay: ${withoutControls(message)}`);
}

/** An ignored option is ignored for every recording, so each warning is printed once. */
export function warn(message: string): void {
  if (!warned.has(message)) note(`warning: ${message}`);
  warned.add(message);
}

export const stdout: Output = {
  write(text): void {
    if (!text) return;
    const pending = openLine + text;
    const held = process.stdout.isTTY && process.stderr.isTTY ? pending.lastIndexOf('\n') + 1 : pending.length;
    openLine = pending.slice(held);
    draw('');
    process.stdout.write(pending.slice(0, held));
    draw(status);
  },
  async end(): Promise<void> {
    draw('');
    await new Promise((resolve) => process.stdout.write(openLine, resolve));
    [status, openLine] = ['', ''];
  },
};

/** The file is named `.partial` until it is whole, so that it cannot pass for whole. */
export function outputFile(target: string): Output {
  const partial = `${target}.partial`;
  mkdirSync(dirname(target), { recursive: true });
  writeFileSync(partial, '');
  return {
    write: (text) => text && appendFileSync(partial, text),
    async end(complete): Promise<void> {
      draw('');
      if (complete) renameSync(partial, target);
      else if (statSync(partial).size === 0) rmSync(partial);
    },
  };
}
