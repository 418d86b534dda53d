import type { ListenOptions } from '../client/types.js';
import { type ListedModel, languageNames } from './access.js';
import { find, tabStorage } from './dom.js';

const DETECT = 'multi';

/** What the visitor chose. It stands until they change it, even while it cannot be applied. */
interface Choices {
  language?: string;
  format?: boolean;
  redact?: boolean;
  speakers?: boolean;
}

/** The language and the switches. They apply to the next stream. */
export class Options {
  readonly #language = find<HTMLSelectElement>('#language');
  readonly #switches = {
    format: find<HTMLInputElement>('#format'),
    redact: find<HTMLInputElement>('#redact'),
    speakers: find<HTMLInputElement>('#speakers'),
  };
  readonly #chosen: Choices = JSON.parse(tabStorage.get('options') || '{}');
  #offered = '';

  constructor() {
    this.#language.addEventListener('change', () => this.#choose({ language: this.#language.value }));
    for (const [name, box] of Object.entries(this.#switches)) {
      box.addEventListener('change', () => this.#choose({ [name]: box.checked }));
    }
    this.#showSwitches();
  }

  get query(): NonNullable<ListenOptions['query']> {
    return {
      language: this.#language.value || undefined,
      diarize: this.#switches.speakers.checked || undefined,
      smart_format: this.#switches.format.checked || undefined,
      redact: this.#switches.redact.checked ? ['pci', 'ssn', 'numbers'] : undefined,
    };
  }

  /** Starts on the browser's language, since detection is unsure of a short turn. */
  async offer({ languages, runtime }: ListedModel): Promise<void> {
    if (this.#offered === languages.join()) return;
    const names = await languageNames();
    this.#offered = languages.join();
    const choices = languages.filter((code) => code !== DETECT).map((code) => new Option(nameOf(code, names), code));
    choices.sort((a, b) => a.text.localeCompare(b.text));
    const detects = languages.includes(DETECT) || (runtime === 'offline' && languages.length > 1);
    if (detects) choices.unshift(new Option('Detect', DETECT));
    this.#language.replaceChildren(...choices);
    const preferred = [this.#chosen.language, navigator.language, navigator.language.split('-')[0], 'en'];
    const start = preferred.find((code) => choices.some(({ value }) => value === code));
    if (start) this.#language.value = start;
    find('#language-row').hidden = choices.length < 2;
    this.#showSwitches();
  }

  #choose(change: Choices): void {
    tabStorage.set('options', JSON.stringify(Object.assign(this.#chosen, change)));
    this.#showSwitches();
  }

  /** A switch that will not be applied must not look on. */
  #showSwitches(): void {
    const english = /^en\b/i.test(this.#language.value || 'en');
    for (const name of ['format', 'redact'] as const) {
      this.#switches[name].disabled = !english;
      this.#switches[name].checked = english && this.#chosen[name] === true;
    }
    this.#switches.speakers.checked = this.#chosen.speakers === true;
    find('#english-only').hidden = english;
    find('#unredacted').hidden = english || !this.#chosen.redact;
  }
}

function nameOf(code: string, names: Record<string, string>): string {
  try {
    return new Intl.DisplayNames('en', { type: 'language', fallback: 'none' }).of(code) ?? names[code] ?? code;
  } catch {
    // An operator may list any text as a language.
    return code;
  }
}
