import { appendFileSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

const CLEAR_LINE = '\r\x1b[K';

/** Where one recording's transcript goes. */
export interface Output {
  write(text: string): void;
  /** `guess` is text that may still change. */
  progress(status: string, guess?: string): void;
  /** Resolves once everything has been taken. */
  end(text: string, complete: boolean): Promise<void>;
}

/** The transcript on stdout, and one line of progress on stderr if that is a terminal. */
export class ScreenOutput implements Output {
  readonly #label: string;
  #status = '';
  /** When both go to a terminal, an unfinished line waits here, where redrawing the status cannot erase it. */
  #openLine = '';

  constructor(label: string) {
    this.#label = label;
  }

  write(text: string): void {
    if (!text) return;
    const pending = this.#openLine + text;
    const held = process.stdout.isTTY && process.stderr.isTTY ? pending.lastIndexOf('\n') + 1 : pending.length;
    this.#openLine = pending.slice(held);
    this.#draw('');
    process.stdout.write(pending.slice(0, held));
    this.#draw(this.#status);
  }

  progress(given: string, guess = ''): void {
    const status = this.#label + given;
    // Half the width, since a character may take two columns and a line that wraps cannot be redrawn.
    const room = Math.floor(((process.stderr.columns || 80) - status.length - 3) / 2);
    const latest = room > 0 ? `${this.#openLine} ${guess}`.trim().slice(-room) : '';
    this.#status = `${status}  ${latest}`.replace(/\p{Cc}/gu, ' ').slice(0, (process.stderr.columns || 80) - 1);
    this.#draw(this.#status);
  }

  /** A line on stderr that stays. */
  note(message: string): void {
    this.#draw('');
    console.error(`belay: ${message.replace(/\p{Cc}/gu, ' ')}`);
  }

  async end(text: string): Promise<void> {
    this.#draw('');
    await new Promise((resolve) => process.stdout.write(this.#openLine + text, resolve));
  }

  #draw(line: string): void {
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE + line);
  }
}

/** The transcript in a file. It is named `.partial` until it is whole, so that it cannot pass for whole. */
export class OutputFile implements Output {
  readonly #target: string;
  readonly #partial: string;
  readonly #screen: ScreenOutput;
  #empty = true;

  constructor(target: string, label: string) {
    this.#target = target;
    this.#partial = `${target}.partial`;
    this.#screen = new ScreenOutput(label);
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(this.#partial, '');
  }

  write(text: string): void {
    if (!text) return;
    this.#empty = false;
    appendFileSync(this.#partial, text);
  }

  progress(status: string, guess?: string): void {
    this.#screen.progress(status, guess);
  }

  async end(text: string, complete: boolean): Promise<void> {
    await this.#screen.end('');
    this.write(text);
    if (complete) renameSync(this.#partial, this.#target);
    else if (this.#empty) rmSync(this.#partial);
  }
}

export function minutesAndSeconds(seconds: number): string {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, '0')}`;
}
