import type { ListenOptions } from '../client/types.js';
import type { ListedModel } from './access.js';
import { find } from './dom.js';

const DETECT = 'multi';
const isEnglish = (language: string): boolean => /^en\b/i.test(language);

/** The language and the switches. They apply to the next stream. */
export class Options {
  readonly #language = find<HTMLSelectElement>('#language');
  readonly #format = find<HTMLInputElement>('#format');
  readonly #redact = find<HTMLInputElement>('#redact');
  #offered = '';

  constructor() {
    this.#language.addEventListener('change', () => this.#enableSwitches());
  }

  get query(): NonNullable<ListenOptions['query']> {
    return {
      language: this.#language.value || undefined,
      smart_format: this.#format.checked || undefined,
      redact: this.#redact.checked ? ['pci', 'ssn', 'numbers'] : undefined,
    };
  }

  /** Starts on the browser's language, since detection is unsure of a short turn. */
  offer({ languages, runtime }: ListedModel): void {
    if (this.#offered === languages.join()) return;
    this.#offered = languages.join();
    const choices = languages.filter((code) => code !== DETECT).map((code) => new Option(nameOf(code), code));
    choices.sort((a, b) => a.text.localeCompare(b.text));
    const detects = languages.includes(DETECT) || (runtime === 'offline' && languages.length > 1);
    this.#language.replaceChildren(...(detects ? [new Option('Detect', DETECT)] : []), ...choices);
    const own = [navigator.language, navigator.language.split('-')[0]].find((code) => code && languages.includes(code));
    if (own) this.#language.value = own;
    find('#language-row').hidden = this.#language.length < 2;
    this.#enableSwitches();
  }

  get #inEnglish(): boolean {
    return isEnglish(this.#language.value || 'en');
  }

  /** A switch that will not be applied must not look on. */
  #enableSwitches(): void {
    for (const box of [this.#format, this.#redact]) {
      box.disabled = !this.#inEnglish;
      box.checked &&= this.#inEnglish;
    }
    find('#english-only').hidden = this.#inEnglish;
  }
}

function nameOf(code: string): string {
  try {
    return new Intl.DisplayNames('en', { type: 'language' }).of(code) ?? code;
  } catch {
    // An operator may list any text as a language.
    return code;
  }
}
