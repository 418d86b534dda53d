import type { Word } from '../client/types.js';
import type { ListedModel } from './access.js';
import { element, find } from './dom.js';

const CALLSIGN_WORDS = [
  'hello yes stop please thanks goodbye',
  'zero one two three four five six seven eight nine',
  'alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike ' +
    'november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu',
];

/** Names the model. For `callsign` it lists the words that it knows, and marks those that have been heard. */
export class ModelPanel {
  readonly #words = new Map<string, HTMLElement>();

  constructor() {
    for (const group of CALLSIGN_WORDS) {
      const list = find('#vocabulary').appendChild(element('ul'));
      for (const word of group.split(' ')) this.#words.set(word, list.appendChild(element('li', word)));
    }
  }

  show({ name, runtime, languages }: ListedModel): void {
    find('#model-panel').hidden = false;
    find('#model').textContent = name;
    find('#offline').hidden = runtime !== 'offline';
    find('#languages').textContent = languages.length > 1 ? `It knows ${languages.length} languages.` : '';
    find('#vocabulary').hidden = name !== 'callsign';
  }

  mark(heard: readonly Word[]): void {
    for (const { text } of heard) this.#words.get(text)?.classList.add('heard');
  }

  clearMarks(): void {
    for (const item of this.#words.values()) item.classList.remove('heard');
  }
}
