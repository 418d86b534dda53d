// The language and the switches. They apply to the next stream.
import type { ListenOptions } from '../client/types.js';
import { type ListedModel, request } from './access.js';
import { find, tabStorage } from './dom.js';

const DETECT = 'multi';

const language = find<HTMLSelectElement>('#language');
const format = find<HTMLInputElement>('#format');
const redact = find<HTMLInputElement>('#redact');
const speakers = find<HTMLInputElement>('#speakers');
/** What the visitor chose, by each control's id. It stands until they change it, even while it cannot be applied. */
const chosen: Record<string, string | boolean> = JSON.parse(tabStorage.get('options') || '{}');
let offered = '';

find('#options').addEventListener('change', ({ target }) => {
  const { id, checked } = target as HTMLInputElement;
  chosen[id] = target === language ? language.value : checked;
  tabStorage.set('options', JSON.stringify(chosen));
  showSwitches();
});
showSwitches();

export const chosenQuery = (): ListenOptions['query'] => ({
  language: language.value || undefined,
  diarize: speakers.checked || undefined,
  smart_format: format.checked || undefined,
  redact: redact.checked ? ['pci', 'ssn', 'numbers'] : undefined,
});

/** Starts on the browser's language, since detection is unsure of a short turn. */
export async function offerLanguages({ languages, runtime }: ListedModel): Promise<void> {
  if (offered === languages.join()) return;
  // For the languages that the browser has no name for.
  const { body: names } = await request<Record<string, string>>('demo/web/languages.json');
  offered = languages.join();
  const choices = languages.filter((code) => code !== DETECT).map((code) => new Option(nameOf(code, names), code));
  choices.sort((a, b) => a.text.localeCompare(b.text));
  const detects = languages.includes(DETECT) || (runtime === 'offline' && languages.length > 1);
  if (detects) choices.unshift(new Option('Detect', DETECT));
  language.replaceChildren(...choices);
  const preferred = [chosen.language, navigator.language, navigator.language.split('-')[0], 'en'];
  const start = preferred.find((code) => choices.some(({ value }) => value === code));
  if (start) language.value = String(start);
  find('#language-row').hidden = choices.length < 2;
  showSwitches();
}

/** A switch that will not be applied must not look on. */
function showSwitches(): void {
  const english = /^en\b/i.test(language.value || 'en');
  format.disabled = redact.disabled = !english;
  for (const box of [format, redact, speakers]) box.checked = !box.disabled && chosen[box.id] === true;
  find('#english-only').hidden = english;
  find('#unredacted').hidden = english || !chosen.redact;
}

function nameOf(code: string, names: Record<string, string>): string {
  try {
    return new Intl.DisplayNames('en', { type: 'language', fallback: 'none' }).of(code) ?? names[code] ?? code;
  } catch {
    // An operator may list any text as a language.
    return code;
  }
}
