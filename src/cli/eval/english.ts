// The ways in which English writes the same speech, for the scorer. Texts and words are in lower case.
import { wordList } from '../../text/english/dictionary.js';
import { MONTHS, NUMBER_WORDS, withOrdinalSuffix, ZEROS } from '../../text/english/number-words.js';
import { type Digits, readGroup, readWhole } from '../../text/english/read-number.js';
import { type Token, tokenOf } from '../../text/tokens.js';

/** No number has more words than this. */
const NUMBER_SPAN = 32;
const CURRENCIES: Readonly<Record<string, readonly [unit: string, hundredth: string, hundredths: string]>> = {
  $: ['dollar', 'cent', 'cents'],
  '€': ['euro', 'cent', 'cents'],
  '£': ['pound', 'penny', 'pence'],
};

/** Applied to a text in this order, while it still has its punctuation. */
const SIGNS: readonly (readonly [RegExp, string])[] = [
  [/(?<![\p{L}.])([ap])\.m\b\.?/gu, '$1m '],
  [/\b(\d\d?)[:.]00 ?(?=[ap]m\b|o'clock)/g, '$1 '],
  [/\b(\d\d?)\.(\d\d) ?(?=[ap]m\b)/g, '$1 $2 '],
  [/(?<![\d:])(1[0-2]|0?\d):00(?![\d:])/g, "$1 o'clock"],
  // A number with several stops is a date or a phone number.
  [/(?<![\d.])(\d+)\.(?=\d+(?!\.?\d))/g, '$1 point '],
  [/(?<!\S)\.(?=\d)/g, 'point '],
  // A fraction, so that "1/2" is not "12".
  [/(?<![\d/])(\d)[/⁄](\d)(?![\d/])/g, '$1 over $2'],
  // These mean no. Without the hyphen they are hesitations.
  [/\b(?:uh-uh|mm-mm)\b/g, 'uhuh'],
  [/(?<=[\p{L}\d])\.(?=(?:com|org|net|edu|gov|io|co|uk)\b|[\p{L}\d.]{1,64}@)/gu, ' dot '],
  // Initials, as in "U.S.".
  [/(?<=(?<![\p{L}'])\p{L})\.(?=\p{L}(?!\p{L}))/gu, ''],
  [/%/g, ' percent '],
  [/&/g, ' and '],
  [/@/g, ' at '],
  [/\+/g, ' plus '],
];

/** Applied to the words, with one space between them. */
const SPELLINGS: readonly (readonly [string, string])[] = [
  // These mean yes, so they are words, unlike the hesitations after them.
  ['m+ h+m+|mhm+', 'mhm'],
  ['uh huh', 'uhhuh'],
  ['u+h+|u+m+|uhm|erm|h+m+|mmm+|(?<!\\d )mm', ''],
  ["won't", 'will not'],
  ["can'?t|cannot", 'can not'],
  ["let's", 'let us'],
  ["(do|does|did|is|are|was|were|has|have|had|would|could|should|must|need)n'?t", '$1 not'],
  ["(\\S+)'s (been|got)", '$1 has $2'],
  ["(\\S+)'d (been|better)", '$1 had $2'],
  ["i'?m", 'i am'],
  ["(\\S+)'re", '$1 are'],
  ["(\\S+)'ve", '$1 have'],
  ["(\\S+)'ll", '$1 will'],
  ["(i|you|he|she|it|we|they|that|who)'d", '$1 would'],
  ["(he|she|it|that|there|here|what|who|where|how)'s", '$1 is'],
  ['gonna', 'going to'],
  ['wanna', 'want to'],
  ['gotta', 'got to'],
  ['ok|o k', 'okay'],
  ['alright', 'all right'],
  ['good bye', 'goodbye'],
  ['e mail(s|ed)?', 'email$1'],
  ['per cent', 'percent'],
  ['mr', 'mister'],
  ['mrs', 'missus'],
  ['dr', 'doctor'],
  [`(\\d+|${[...NUMBER_WORDS.keys()].join('|')}) ([ap]) m`, '$1 $2m'],
  [`(${[...MONTHS].join('|')}) (\\d\\d?)(?:st|nd|rd|th)`, '$1 $2'],
  ['(dollars?|euros?|pounds?) and((?: \\S+){1,2} (?:cents?|penny|pence))', '$1$2'],
];
const SPELLING_RULES = SPELLINGS.map(([from, to]) => [new RegExp(`(?<!\\S)(?:${from})(?!\\S)`, 'g'), to] as const);

/** From British to American. A change is made only from a word of the one dictionary to a word of the other. */
const RESPELLINGS: readonly (readonly [RegExp, string])[] = [
  [/our/, 'or'],
  [/([iy])s(?=[aei])(?!.*[iy]s[aei])/, '$1z'],
  [/re(?=s?$)/, 'er'],
  [/ll(?=[eio])/, 'l'],
  [/[ao]e/, 'e'],
  [/ence/, 'ense'],
  [/que/, 'ck'],
  [/mme/, 'm'],
  [/grey/, 'gray'],
];

const dictionary = (spelling: string): string[] => [10, 20, 35, 40, 50].flatMap((size) => wordList(spelling, size));
const AMERICAN = new Set([...dictionary('american'), 'check', 'checks', 'program', 'programs', 'meter', 'meters']);
const AMERICAN_FOR = new Map(
  dictionary('british').map((word) => [
    word,
    RESPELLINGS.map(([from, to]) => word.replace(from, to)).find((each) => AMERICAN.has(each)),
  ]),
);

const rewritten = (text: string, rules: readonly (readonly [RegExp, string])[]): string =>
  rules.reduce((result, [from, to]) => result.replace(from, to), text);

/** Writes signs as they are spoken: "$1.50" as "1 dollar 50 cents", and "9:00" as "9 o'clock". */
export function spellEnglishSigns(text: string): string {
  const money = /([$€£]) ?(\d+(?:,\d{3})*)(?:\.(\d+))?( (?:thousand|[mb]illion|trillion)\b)?/g;
  const signed = text.replace(/(?<!\S)[-−](?=[$€£]?\d)/g, 'minus ');
  const spoken = signed.replace(money, (_, sign: string, whole: string, fraction = '', scale = '') => {
    const [unit, hundredth, hundredths] = CURRENCIES[sign] ?? [];
    if (scale || (fraction && fraction.length !== 2)) return ` ${whole}${fraction && `.${fraction}`}${scale} ${unit}s `;
    const cents = Number(fraction);
    const units = whole === '0' && cents > 0 ? '' : `${whole} ${unit}${whole === '1' ? '' : 's'}`;
    return ` ${units} ${cents > 0 ? `${cents} ${cents === 1 ? hundredth : hundredths}` : ''} `;
  });
  return rewritten(spoken, SIGNS);
}

/** Drops hesitations, and gives one spelling to words that have several. */
export function usualEnglish(words: readonly string[]): string[] {
  const usual = rewritten(words.join(' '), SPELLING_RULES).replaceAll("'", '').match(/\S+/g) ?? [];
  return usual.map((word) => AMERICAN_FOR.get(word) ?? word);
}

export function englishNumberAt(words: readonly string[], at: number): Digits | undefined {
  const [before = '', word = '', next = ''] = [words[at - 1], words[at], words[at + 1]];
  const isNumber = (other: string): boolean => /^\d/.test(other) || NUMBER_WORDS.has(other);
  const alone = (digits: string | number): Digits => ({ digits: `${digits}`, end: at + 1 });
  if (ZEROS.has(word))
    return [before, next].some((other) => isNumber(other) || other === 'point') ? alone(0) : undefined;
  const decade = word.endsWith('ties') && NUMBER_WORDS.get(word.replace(/ies$/, 'y'));
  if (decade) return alone(`${decade.value}s`);
  if (/^\d/.test(word)) {
    // A scale after digits, as in "2 million", stands for its zeros.
    const scale = /^\d{1,3}$/.test(word) ? NUMBER_WORDS.get(next) : undefined;
    return scale && scale.value >= 100 && !scale.ordinal
      ? { digits: `${+word * scale.value}`, end: at + 2 }
      : undefined;
  }
  if (!isNumber(word) && !isNumber(next)) return undefined;

  const tokens = words.slice(at, at + NUMBER_SPAN).map((text) => tokenOf({ text } as Token));
  const bare = NUMBER_WORDS.get(word);
  const whole = readWhole(tokens, 0) ?? (bare && { ...bare, end: 1 });
  // "June 3" is read as "June third".
  const ordinal = whole?.ordinal && !MONTHS.has(before);
  if (whole) return { digits: ordinal ? withOrdinalSuffix(whole.value) : `${whole.value}`, end: at + whole.end };
  // What is left for this to read is "double two".
  const group = readGroup(tokens, 0);
  return group && { ...group, end: at + group.end };
}
