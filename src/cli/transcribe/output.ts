import { appendFileSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

const CLEAR_LINE = '\r\x1b[K';

/** Writes one recording's transcript to stdout, and a line of progress to stderr if that is a terminal. */
export class Output {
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

  /** `interim` is text that may still change. */
  progress(given: string, interim = ''): void {
    const status = this.#label + given;
    // Half the width, since a character may take two columns and a line that wraps cannot be redrawn.
    const room = Math.floor(((process.stderr.columns || 80) - status.length - 3) / 2);
    const latest = room > 0 ? `${this.#openLine} ${interim}`.trim().slice(-room) : '';
    this.#status = `${status}  ${latest}`.replace(/\p{Cc}/gu, ' ').slice(0, (process.stderr.columns || 80) - 1);
    this.#draw(this.#status);
  }

  /** A line on stderr that stays. */
  note(message: string): void {
    this.#draw('');
    console.error(`belay: ${message.replace(/\p{Cc}/gu, ' ')}`);
  }

  /** Resolves once everything has been written. */
  async end(text: string, _complete = true): Promise<void> {
    this.#draw('');
    await new Promise((resolve) => process.stdout.write(this.#openLine + text, resolve));
  }

  #draw(line: string): void {
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE + line);
  }
}

/** Writes the transcript to a file instead. It is named `.partial` until it is whole, so that it cannot pass for whole. */
export class OutputFile extends Output {
  readonly #target: string;
  readonly #partial: string;

  constructor(target: string, label: string) {
    super(label);
    this.#target = target;
    this.#partial = `${target}.partial`;
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(this.#partial, '');
  }

  override write(text: string): void {
    if (text) appendFileSync(this.#partial, text);
  }

  override async end(text: string, complete: boolean): Promise<void> {
    await super.end('', complete);
    this.write(text);
    if (complete) renameSync(this.#partial, this.#target);
    else if (statSync(this.#partial).size === 0) rmSync(this.#partial);
  }
}

export function minutesAndSeconds(seconds: number): string {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, '0')}`;
}
