import type { Final, Interim, Word } from '../client/types.js';
import { clock, element, find } from './dom.js';

/** A recording is sent without endpointing, so its turns are found from the words' times. */
const TURN_GAP_SECONDS = 1;
const FOLLOW_WITHIN_PX = 48;

/** The turns on the page. Finals are appended, and each interim replaces the last. */
export class TranscriptView {
  readonly #sheet = find('#sheet');
  readonly #turns = find('#turns');
  #open: HTMLElement | undefined;
  #lastWordEnd = 0;
  /** Where the current stream's clock starts, in its recording. */
  #originSeconds = 0;

  constructor() {
    // A notice takes room from the sheet, which must not pass for the reader scrolling back.
    let lastHeight = 0;
    new ResizeObserver(() => {
      const { scrollHeight, scrollTop, clientHeight } = this.#sheet;
      if (lastHeight > 0 && scrollHeight - scrollTop - lastHeight < FOLLOW_WITHIN_PX)
        this.#sheet.scrollTop = scrollHeight;
      lastHeight = clientHeight;
    }).observe(this.#sheet);
  }

  /** The settled words, a line for each turn, under the name of each file. */
  get text(): string {
    const lines = [...this.#turns.querySelectorAll('.file, .settled')].map((line) =>
      line.matches('.file')
        ? `[${find('.name', line).textContent}: ${find('.outcome', line).textContent}]`
        : line.textContent,
    );
    return `${lines.filter(Boolean).join('\n')}\n`;
  }

  /** Later words begin a new turn. A guess that was never settled goes. */
  breakTurn(originSeconds = 0): void {
    if (this.#open) find('.interim', this.#open).textContent = '';
    if (this.#open && !hasText(this.#open)) this.#open.remove();
    this.#open = undefined;
    this.#originSeconds = originSeconds;
  }

  /** Puts a file's heading below what is there. */
  append(heading: HTMLElement): void {
    this.#turns.append(heading);
    this.#sheet.scrollTop = this.#sheet.scrollHeight;
  }

  /** The heading of a file that is not over stays, since it shows the progress. */
  clear(): void {
    this.#turns.replaceChildren(...this.#turns.querySelectorAll('.file:not([data-over])'));
    this.#open = undefined;
  }

  /** Keeps the newest words in view, unless the reader has scrolled back. */
  show(result: Interim | Final): void {
    const { scrollHeight, scrollTop, clientHeight } = this.#sheet;
    const following = scrollHeight - scrollTop - clientHeight < FOLLOW_WITHIN_PX;
    if (result.type === 'final') this.#settle(result);
    else this.#guess(result);
    if (following) this.#sheet.scrollTop = this.#sheet.scrollHeight;
  }

  #guess({ text, words: [first] }: Interim): void {
    if (first) this.#open ??= this.#newTurn(first.start);
    if (this.#open) find('.interim', this.#open).textContent = first ? spaceBefore(first, this.#open) + text : '';
  }

  #settle(final: Final): void {
    if (this.#open) find('.interim', this.#open).textContent = '';
    for (const word of final.words) {
      if (this.#open && hasText(this.#open) && word.start - this.#lastWordEnd > TURN_GAP_SECONDS)
        this.#open = undefined;
      this.#open ??= this.#newTurn(word.start);
      find('.settled', this.#open).append(element('span', spaceBefore(word, this.#open) + word.text));
      this.#lastWordEnd = word.end;
    }
    if (final.truncated || final.gaps.length > 0) {
      this.#open ??= this.#newTurn(final.start);
      find('.settled', this.#open).append(element('span', ' [some audio was not transcribed]', 'missing'));
    }

    if (!this.#open) return;
    if (!hasText(this.#open)) this.#open.remove();
    else if (final.speechFinal) find('.latency', this.#open).textContent = latencyOf(final);
    else return;
    this.#open = undefined;
  }

  #newTurn(startSeconds: number): HTMLElement {
    const turn = find('.turn', document.importNode(find<HTMLTemplateElement>('#turn').content, true));
    find('.time', turn).textContent = clock(this.#originSeconds + startSeconds);
    return this.#turns.appendChild(turn);
  }
}

function hasText(turn: HTMLElement): boolean {
  return find('.settled', turn).hasChildNodes();
}

function spaceBefore(word: Word, turn: HTMLElement): string {
  return hasText(turn) && !word.joined ? ' ' : '';
}

function latencyOf({ latencyMs }: Final): string {
  return latencyMs < 1 ? '<1 ms' : `${Math.round(latencyMs)} ms`;
}
