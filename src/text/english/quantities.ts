// Money and percentages.
import { keyAfter, keyAt, keyBefore, type Match, type Rule, setOf, type Token } from '../tokens.js';
import type { Region } from './digit-strings.js';
import { writeAmount } from './numbers.js';
import { type Amount, type Digits, readAmount, readTwoDigits } from './read-number.js';

export const CURRENCIES: ReadonlyMap<string, string> = new Map([
  ['dollar', '$'],
  ['dollars', '$'],
  ['euro', '€'],
  ['euros', '€'],
  ['pound', '£'],
  ['pounds', '£'],
]);
const WEIGHT = /^(.*weigh.*|heav(y|ier)|lighter|stone|ounces?|baby|lose|lost|gain(ed)?)$/;
const WEIGHT_CUE_WORDS = 4;
const CENTS = setOf('cent cents pence');
const MINUS = setOf('minus negative');
/** What may follow "five dollars fifty". Any other word may be what there are fifty of. */
const AFTER_PRICE = setOf('a an per each for in on at to and or but please plus');

function readCents(tokens: readonly Token[], at: number): (Digits & { named: boolean }) | undefined {
  const start = keyAfter(tokens, at) === 'and' ? at + 1 : at;
  const cents = keyAfter(tokens, start) ? readAmount(tokens, start) : undefined;
  if (!cents || cents.whole > 99 || cents.fraction || cents.scale) return undefined;
  const digits = `${cents.whole}`.padStart(2, '0');
  const next = keyAfter(tokens, cents.end);
  if (CENTS.has(next)) return { digits, end: cents.end + 1, named: true };
  const bare = start === at && cents.whole >= 10 && (next === '' || AFTER_PRICE.has(next));
  return bare ? { digits, end: cents.end, named: false } : undefined;
}

/** The "a" of "a dollar fifty". */
function readArticle(tokens: readonly Token[], at: number): Amount | undefined {
  const one = tokens[at]?.key === 'a' && CURRENCIES.has(keyAfter(tokens, at + 1)) && readCents(tokens, at + 2);
  return one ? { whole: 1, fraction: '', scale: '', end: at + 1 } : undefined;
}

/** Pounds are money in Britain unless a word nearby shows a weight, and elsewhere only with pence. */
function isSterling(tokens: readonly Token[], at: number, end: number, region: Region): boolean {
  const near = tokens.slice(Math.max(0, at - WEIGHT_CUE_WORDS), end + WEIGHT_CUE_WORDS);
  return region === 'GB' && keyAfter(tokens, end) !== 'of' && !near.some(({ key }) => WEIGHT.test(key));
}

export function money(tokens: readonly Token[], at: number, region: Region): Match | number | undefined {
  const amount = readAmount(tokens, at) ?? readArticle(tokens, at);
  if (!amount) return undefined;
  const unit = keyAfter(tokens, amount.end);
  const sign = CURRENCIES.get(unit);
  if (!sign) {
    // "Nineteen ninety nine dollars" has no one reading, but "one twenty five dollars" must not become "1 $25".
    const second = unit && amount.whole < 100 && !amount.fraction ? readTwoDigits(tokens, amount.end) : undefined;
    if (second && CURRENCIES.has(keyAfter(tokens, second.end))) return second.end;
    return CENTS.has(unit) ? { end: amount.end, text: writeAmount(amount, 1000) } : undefined;
  }
  const cents = amount.fraction || amount.scale ? undefined : readCents(tokens, amount.end + 1);
  if (sign === '£' && !cents?.named && !isSterling(tokens, at, amount.end + 1, region)) return undefined;
  const fraction =
    cents?.digits ?? (amount.fraction && !amount.scale ? amount.fraction.padEnd(2, '0') : amount.fraction);
  return { end: cents?.end ?? amount.end + 1, text: sign + writeAmount({ ...amount, fraction }, 1000) };
}

export const percentage: Rule = (tokens, at) => {
  const amount = readAmount(tokens, at);
  if (!amount) return undefined;
  const unit = keyAfter(tokens, amount.end);
  const words = unit === 'percent' ? 1 : unit === 'per' && keyAfter(tokens, amount.end + 1) === 'cent' ? 2 : 0;
  return words > 0 ? { end: amount.end + words, text: `${writeAmount(amount, 10_000)}%` } : undefined;
};

/** "Minus five degrees". In "ten minus five" the word is no sign. */
export const negative: Rule = (tokens, at) => {
  if (!MINUS.has(keyAt(tokens, at)) || !keyAfter(tokens, at + 1)) return undefined;
  const amount = readAmount(tokens, at + 1);
  const degrees = amount && /^degrees?$/.test(keyAfter(tokens, amount.end)) && keyBefore(tokens, at) !== 'or';
  return degrees ? { end: amount.end, text: `-${writeAmount(amount, 10_000)}` } : undefined;
};
