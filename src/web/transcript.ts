import type { Final, Interim, Word } from '../client/types.js';
import { clock, element, find, tabStorage } from './dom.js';

/** A recording is sent without endpointing, so its turns are found from the words' times. */
const TURN_GAP_SECONDS = 1;
const FOLLOW_WITHIN_PX = 48;
const UNFINISHED_FILE = '.file:not([data-over])';

/** The turns on the page. Finals are appended, and each interim replaces the last. */
export class TranscriptView {
  readonly #sheet = find('#sheet');
  readonly #turns = find('#turns');
  #open: HTMLElement | undefined;
  #cleared: Element[] = [];
  #lastWordEnd = 0;
  #lastSpeaker: number | undefined;
  /** Where the current stream's clock starts, in its recording. */
  #originSeconds = 0;

  constructor() {
    // The page's own serialization of its nodes, in which the visitor's words and file names are escaped.
    this.#turns.innerHTML = tabStorage.get('transcript');
    this.#sheet.scrollTop = this.#sheet.scrollHeight;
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

  /** Later words begin a new turn. An interim that was never settled goes. */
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
    this.breakTurn(this.#originSeconds);
    const gone = [...this.#turns.children].filter((line) => !line.matches(UNFINISHED_FILE));
    for (const line of gone) line.remove();
    if (gone.length > 0) this.#cleared = gone;
  }

  /** Puts back what was last cleared, above all that has come since. */
  undoClear(): void {
    this.#turns.prepend(...this.#cleared.splice(0));
  }

  /** Keeps the settled text for the next load of the page, and tells whether it could. */
  store(): boolean {
    const copy = this.#turns.cloneNode(true) as HTMLElement;
    for (const interim of copy.querySelectorAll('.interim')) interim.textContent = '';
    for (const turn of copy.querySelectorAll<HTMLElement>('.turn')) if (!hasText(turn)) turn.remove();
    for (const file of copy.querySelectorAll<HTMLElement>(UNFINISHED_FILE)) {
      file.dataset.over = 'stopped';
      find('.outcome', file).prepend('Stopped at ');
    }
    return tabStorage.set('transcript', copy.innerHTML) || !copy.hasChildNodes();
  }

  /** Keeps the newest words in view, unless the reader has scrolled back. */
  show(result: Interim | Final): void {
    const { scrollHeight, scrollTop, clientHeight } = this.#sheet;
    const following = scrollHeight - scrollTop - clientHeight < FOLLOW_WITHIN_PX;
    if (result.type === 'final') this.#settle(result);
    else this.#showInterim(result);
    if (following) this.#sheet.scrollTop = this.#sheet.scrollHeight;
  }

  #showInterim({ text, words: [first] }: Interim): void {
    if (first) this.#open ??= this.#newTurn(first.start);
    if (this.#open) find('.interim', this.#open).textContent = first ? spaceBefore(first, this.#open) + text : '';
  }

  #settle(final: Final): void {
    if (this.#open) find('.interim', this.#open).textContent = '';
    for (const word of final.words) {
      const another = word.speaker !== this.#lastSpeaker || word.start - this.#lastWordEnd > TURN_GAP_SECONDS;
      if (this.#open && hasText(this.#open) && another) this.#open = undefined;
      this.#open ??= this.#newTurn(word.start);
      const settled = find('.settled', this.#open);
      if (word.speaker !== undefined && !hasText(this.#open))
        settled.append(element('span', `Speaker ${word.speaker}:`, 'speaker'));
      settled.append(element('span', spaceBefore(word, this.#open) + word.text));
      this.#lastSpeaker = word.speaker;
      find('#no-speakers').hidden = word.speaker !== undefined || !find<HTMLInputElement>('#speakers').checked;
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

/** A file's name in the transcript, with how far it has got and how it ended. */
export class FileHeading {
  readonly element = find('.file', document.importNode(find<HTMLTemplateElement>('#file-heading').content, true));
  readonly #bar = find<HTMLProgressElement>('progress', this.element);
  #heardWords = false;

  constructor(name: string, seconds: number) {
    find('.name', this.element).textContent = name;
    this.#bar.max = seconds;
    this.advance(0, false);
  }

  advance(seconds: number, heardWords: boolean): void {
    this.#heardWords ||= heardWords;
    this.#bar.value = seconds;
    this.#say(this.#position);
  }

  finish(): void {
    this.#bar.value = this.#bar.max;
    this.element.dataset.over = 'finished';
    this.#say(`Finished, ${clock(this.#bar.max)}${this.#heardWords ? '' : ', with no words heard'}`);
  }

  stop(outcome = `Stopped at ${this.#position}`): void {
    this.element.dataset.over = 'stopped';
    this.#say(outcome);
  }

  get #position(): string {
    return `${clock(this.#bar.value)} of ${clock(this.#bar.max)}`;
  }

  #say(text: string): void {
    find('.outcome', this.element).textContent = text;
  }
}
