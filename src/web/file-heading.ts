import { clock, find } from './dom.js';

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
