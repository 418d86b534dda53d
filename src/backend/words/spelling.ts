// Joins a server's tokens, or its characters if it gives no tokens, into words with times and confidences.
// `leg-text.ts` does this as a stream's results come, and `job-words.ts` once for an offline result.
import type { LegSample } from '../../contract/clocks.js';
import type { LegWord } from '../../contract/leg.js';

/** A token, or one character where there are no tokens to go by. A leading space starts a word. */
export interface TextUnit {
  readonly text: string;
  readonly at: LegSample;
  readonly logProbability: number;
}

export interface SpeltWord extends LegWord {
  /** Spelling can start afresh from the unit with this index. */
  readonly firstUnit: number;
}

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]/u;
/** Models put a space before Chinese and Japanese tokens, which their text then leaves out. */
const CJK = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー]/u;
export const SPOKEN = /[\p{L}\p{N}]/u;
const OPENS = /^[\p{Ps}\p{Pi}\p{Sc}¿¡]+$/u;
const CLOSES = /^[\p{Term}\p{Pe}\p{Pf}…]/u;

export const startsWord = (character: string): boolean => character === ' ' || UNSPACED.test(character);

interface Draft {
  text: string;
  firstUnit: number;
  firstToken: LegSample;
  lastToken: LegSample;
  logProbability: number;
  spokenUnits: number;
  joined: boolean;
}

/** Spells the units from `from` on, and adds their words to `words`, which holds those of the units before. */
export function spell(
  units: readonly TextUnit[],
  from: number,
  words: SpeltWord[],
  recase: (text: string) => string,
): void {
  let draft: Draft | undefined;
  // What has come since the last letter: spaces and punctuation, whose word is not yet known.
  let between = '';
  let betweenFrom = from;

  const finish = (): void => {
    if (!draft) return;
    const { text, firstUnit, firstToken, lastToken, logProbability, spokenUnits, joined } = draft;
    const confidence = Math.exp(logProbability / spokenUnits);
    words.push({ text: recase(text), firstToken, lastToken, confidence, joined, firstUnit });
  };

  for (let index = from; index < units.length; index++) {
    const { text, at, logProbability } = units[index] as TextUnit;
    if (!SPOKEN.test(text)) {
      if (draft && !between && !text.startsWith(' ') && !OPENS.test(text)) draft.text += text;
      else {
        if (!between) betweenFrom = index;
        between += text;
      }
      continue;
    }

    const before = draft?.text ?? words.at(-1)?.text;
    const spelt = between + text;
    const space = spelt.lastIndexOf(' ', between.length);
    const unspaced = UNSPACED.test(text) || (draft !== undefined && UNSPACED.test(draft.text));
    if (draft && space < 0 && !unspaced) {
      draft.text += spelt;
      draft.lastToken = at;
      draft.logProbability += logProbability;
      draft.spokenUnits++;
    } else {
      const loose = spelt.slice(0, Math.max(space, 0)).trim();
      const opening = OPENS.test(loose) ? loose : '';
      if (draft && !opening) draft.text += trailing(loose);
      finish();
      const cjk = CJK.test(text) && (before === undefined || CJK.test(before));
      draft = {
        text: opening + spelt.slice(space + 1),
        firstUnit: between ? betweenFrom : index,
        firstToken: at,
        lastToken: at,
        logProbability,
        spokenUnits: 1,
        joined: cjk || (space < 0 && (before !== undefined || unspaced)),
      };
    }
    between = '';
  }

  if (draft && !OPENS.test(between.trim())) draft.text += trailing(between.trim());
  finish();
}

/** Punctuation that stood alone joins the word before it: a stop directly, and a dash or an "&" after its space. */
function trailing(punctuation: string): string {
  return punctuation === '' || CLOSES.test(punctuation) ? punctuation : ` ${punctuation}`;
}

const LOWER_CASE = /\p{Ll}/u;
/** A cased model writes "I" and "OK" too, and ends "NASA." with a stop, so none of those proves anything. */
const SHOUTED = /(?:^| )(?!OK(?: |$))\p{Lu}{2,}(?: |$)/u;
const DOTLESS_I_LANGUAGE = /^(tr|az)(?![a-z])/i;

/** Whether a pool's model writes only capitals. Stock servers do not say, so their text has to show it. */
export class CaseEvidence {
  #seen: 'nothing' | 'capitals' | 'cased' = 'nothing';

  /** Any lower-case letter proves for good that it does not. */
  capitalsOnly(text: string): boolean {
    if (this.#seen === 'cased') return false;
    if (LOWER_CASE.test(text)) this.#seen = 'cased';
    else if (this.#seen === 'nothing' && SHOUTED.test(text)) this.#seen = 'capitals';
    return this.#seen === 'capitals';
  }
}

export function lowerCase(text: string, language: string | undefined): string {
  return language && DOTLESS_I_LANGUAGE.test(language) ? text.toLocaleLowerCase('tr') : text.toLowerCase();
}
