// The turns on the page. Finals are appended, and each interim replaces the last.
import type { Final, Interim, Word } from '../client/types.js';
import { clock, element, find, tabStorage } from './dom.js';

/** A recording is sent without endpointing, so its turns are found from the words' times. */
const TURN_GAP_SECONDS = 1;
const FOLLOW_WITHIN_PX = 48;
const UNFINISHED_FILE = '.file:not([data-over])';

const sheet = find('#sheet');
const turns = find('#turns');
let open: HTMLElement | undefined;
let cleared: Element[] = [];
let lastWord: Word | undefined;

const scrollToEnd = (): void => sheet.scrollTo(0, sheet.scrollHeight);
/** Whether a sheet of this height shows the newest words. If not, the reader has scrolled back. */
const isAtEnd = (height: number): boolean => sheet.scrollHeight - sheet.scrollTop - height < FOLLOW_WITHIN_PX;

// The page's own serialization of its nodes, in which the visitor's words and file names are escaped.
turns.innerHTML = tabStorage.get('transcript');
scrollToEnd();
// A notice takes room from the sheet, which must not pass for the reader scrolling back.
let lastHeight = 0;
new ResizeObserver(() => {
  if (lastHeight > 0 && isAtEnd(lastHeight)) scrollToEnd();
  lastHeight = sheet.clientHeight;
}).observe(sheet);

/** The settled words, a line for each turn, under the name of each file. */
export function text(): string {
  const lines = [...turns.querySelectorAll('.file, .settled')].map((line) =>
    line.matches('.file')
      ? `[${find('.name', line).textContent}: ${find('.outcome', line).textContent}]`
      : line.textContent,
  );
  return `${lines.filter(Boolean).join('\n')}\n`;
}

/** Later words begin a new turn. An interim that was never settled goes. */
export function breakTurn(): void {
  if (open) find('.interim', open).textContent = '';
  if (open && !hasText(open)) open.remove();
  open = undefined;
}

/** The heading of a file that is not over stays, since it shows the progress. */
export function clear(): void {
  breakTurn();
  const gone = [...turns.children].filter((line) => !line.matches(UNFINISHED_FILE));
  for (const line of gone) line.remove();
  if (gone.length > 0) cleared = gone;
}

/** Puts back what was last cleared, above all that has come since. */
export function undoClear(): void {
  turns.prepend(...cleared.splice(0));
}

/** Keeps the settled text for the next load of the page, and tells whether it could. */
export function store(): boolean {
  const copy = turns.cloneNode(true) as HTMLElement;
  for (const interim of copy.querySelectorAll('.interim')) interim.textContent = '';
  for (const turn of copy.querySelectorAll<HTMLElement>('.turn')) if (!hasText(turn)) turn.remove();
  for (const file of copy.querySelectorAll<HTMLElement>(UNFINISHED_FILE)) {
    file.dataset.over = 'stopped';
    find('.outcome', file).prepend('Stopped at ');
  }
  return tabStorage.set('transcript', copy.innerHTML) || !copy.hasChildNodes();
}

/** `originSeconds` is where its stream began, in the recording. The view follows, unless the reader has scrolled back. */
export function show(result: Interim | Final, originSeconds: number): void {
  const following = isAtEnd(sheet.clientHeight);
  if (result.type === 'final') settle(result, originSeconds);
  else showInterim(result, originSeconds);
  if (following) scrollToEnd();
}

function showInterim({ text, words: [first] }: Interim, originSeconds: number): void {
  if (first) open ??= newTurn(originSeconds + first.start);
  if (open) find('.interim', open).textContent = first ? spaceBefore(first, open) + text : '';
}

function settle(final: Final, originSeconds: number): void {
  if (open) find('.interim', open).textContent = '';
  for (const word of final.words) {
    const another = word.speaker !== lastWord?.speaker || word.start - (lastWord?.end ?? 0) > TURN_GAP_SECONDS;
    if (open && hasText(open) && another) open = undefined;
    open ??= newTurn(originSeconds + word.start);
    const settled = find('.settled', open);
    if (word.speaker !== undefined && !hasText(open))
      settled.append(element('span', `Speaker ${word.speaker}:`, 'speaker'));
    settled.append(element('span', spaceBefore(word, open) + word.text));
    find('#no-speakers').hidden = word.speaker !== undefined || !find<HTMLInputElement>('#speakers').checked;
    lastWord = word;
  }
  if (final.truncated || final.gaps.length > 0) {
    open ??= newTurn(originSeconds + final.start);
    find('.settled', open).append(element('span', ' [some audio was not transcribed]', 'missing'));
  }
  if (open && final.speechFinal) find('.latency', open).textContent = latencyOf(final);
  if (open && (final.speechFinal || !hasText(open))) breakTurn();
}

function newTurn(startSeconds: number): HTMLElement {
  const turn = fromTemplate('#turn');
  find('.time', turn).textContent = clock(startSeconds);
  return turns.appendChild(turn);
}

const fromTemplate = (selector: string): HTMLElement =>
  find('*', document.importNode(find<HTMLTemplateElement>(selector).content, true));

const hasText = (turn: HTMLElement): boolean => find('.settled', turn).hasChildNodes();

const spaceBefore = (word: Word, turn: HTMLElement): string => (hasText(turn) && !word.joined ? ' ' : '');

const latencyOf = ({ latencyMs }: Final): string => (latencyMs < 1 ? '<1 ms' : `${Math.round(latencyMs)} ms`);

/** A file's name, which goes below all that is in the transcript, with how far it has got and how it ended. */
export class FileHeading {
  readonly #element = turns.appendChild(fromTemplate('#file-heading'));
  readonly #outcome = find('.outcome', this.#element);
  readonly #bar = find<HTMLProgressElement>('progress', this.#element);
  #heardWords = false;

  constructor(name: string, seconds: number) {
    find('.name', this.#element).textContent = name;
    this.#bar.max = seconds;
    this.advance(0, false);
    scrollToEnd();
  }

  advance(seconds: number, heardWords: boolean): void {
    this.#heardWords ||= heardWords;
    this.#bar.value = seconds;
    this.#outcome.textContent = `${clock(this.#bar.value)} of ${clock(this.#bar.max)}`;
  }

  finish(): void {
    this.#bar.value = this.#bar.max;
    this.#element.dataset.over = 'finished';
    this.#outcome.textContent = `Finished, ${clock(this.#bar.max)}${this.#heardWords ? '' : ', with no words heard'}`;
  }

  stop(outcome = `Stopped at ${this.#outcome.textContent}`): void {
    this.#element.dataset.over = 'stopped';
    this.#outcome.textContent = outcome;
  }
}
