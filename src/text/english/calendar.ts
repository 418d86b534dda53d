// Dates and times of day.
import { keyAfter, keyAt, keyBefore, type Match, type Rule, setOf, type Token } from '../tokens.js';
import type { Region } from './digit-strings.js';
import { isStreet, LABELS } from './idioms.js';
import { MONTHS, NUMBER_WORDS, withOrdinalSuffix, ZEROS } from './number-words.js';
import { type Digits, readGroup, readTwoDigits, readWhole, readYear, type Whole } from './read-number.js';

const WEEKDAYS = 'monday tuesday wednesday thursday friday saturday sunday';
/** These months are verbs too, so "march fifth" needs a year, a word such as "on", a capital or a clause to itself. */
const VERBS = setOf('may march');
export const BEFORE_DATE =
  setOf(`on of by until till from since before after is it's was for about due to through in born
  ${WEEKDAYS}`);
/** After these, "three thirty" is a time. */
export const BEFORE_TIME = setOf('at until till by around before after');
/** These also begin a range of amounts, so they make a time only of a quarter hour. */
export const BEFORE_RANGE = setOf('from between');
const DAYS = setOf(`today tomorrow tonight yesterday ${WEEKDAYS}`);
const COUNTED = setOf(
  'dollar dollars euro euros pounds percent point seconds minutes hours days weeks months years people',
);
/** These have a capital without beginning a sentence. */
const AFTER_TIME = setOf(`${WEEKDAYS} eastern central mountain pacific est edt cst cdt mst mdt pst pdt bst gmt utc`);

const capitalized = (month: string): string => month.charAt(0).toUpperCase() + month.slice(1);

function readDay(tokens: readonly Token[], at: number): Whole | undefined {
  const written = /^(\d\d?)(st|nd|rd|th)?$/.exec(keyAt(tokens, at));
  const day = written ? { value: Number(written[1]), ordinal: !!written[2], end: at + 1 } : readWhole(tokens, at);
  return day && day.value >= 1 && day.value <= 31 ? day : undefined;
}

/** A year that goes on from the token before it, or from its comma, and that no further number follows. */
function yearAfter(tokens: readonly Token[], at: number): Digits | undefined {
  const year = keyAfter(tokens, at) || tokens[at - 1]?.trail === ',' ? readYear(tokens, at) : undefined;
  return year && !NUMBER_WORDS.has(keyAfter(tokens, year.end)) ? year : undefined;
}

/** "January 5th", "January 5, 2024" and "January 2024". */
export const monthFirst: Rule = (tokens, at) => {
  const key = keyAt(tokens, at);
  if (!MONTHS.has(key)) return undefined;
  const month = capitalized(key);
  const dayAt = keyAfter(tokens, at + 1) === 'the' ? at + 2 : at + 1;
  const day = keyAfter(tokens, dayAt) ? readDay(tokens, dayAt) : undefined;
  const year = day && yearAfter(tokens, day.end);
  if (day && year) return { end: year.end, text: `${month} ${day.value}, ${year.digits}` };
  const onlyYear = keyAfter(tokens, at + 1) ? yearAfter(tokens, at + 1) : undefined;
  if (onlyYear) return { end: onlyYear.end, text: `${month} ${onlyYear.digits}` };
  if (!day || NUMBER_WORDS.has(keyAfter(tokens, day.end))) return undefined;
  const before = keyBefore(tokens, at);
  const dated = before ? BEFORE_DATE.has(before) || tokens[at]?.core === month : day.ordinal && day.value > 2;
  if (VERBS.has(key) && !dated) return undefined;
  return { end: day.end, text: `${month} ${day.ordinal ? withOrdinalSuffix(day.value) : day.value}` };
};

/** "5th of January", with or without a year. */
export const dayFirst: Rule = (tokens, at) => {
  const day = readDay(tokens, at);
  const month = day?.ordinal && keyAfter(tokens, day.end) === 'of' ? keyAfter(tokens, day.end + 1) : '';
  if (!day || !MONTHS.has(month)) return undefined;
  const year = yearAfter(tokens, day.end + 2);
  const text = `${withOrdinalSuffix(day.value)} of ${capitalized(month)}`;
  return year ? { end: year.end, text: `${text} ${year.digits}` } : { end: day.end + 2, text };
};

/** "pm", "p.m." or "p m". */
function readMeridiem(tokens: readonly Token[], at: number): Match | undefined {
  const key = keyAfter(tokens, at);
  if (/^[ap]\.?m$/.test(key)) return { text: key.replace('.', '').toUpperCase(), end: at + 1 };
  const spelt = /^[ap]$/.test(key) && tokens[at + 1]?.key === 'm';
  return spelt ? { text: `${key.toUpperCase()}M`, end: at + 2 } : undefined;
}

function readClock(tokens: readonly Token[], at: number): { hour: number; minutes: string; end: number } | undefined {
  const key = keyAt(tokens, at);
  const written = /^(\d\d?)(?:[:.]([0-5]\d))?$/.exec(key);
  if (written) return { hour: Number(written[1]), minutes: written[2] ?? '', end: at + 1 };
  const hour = NUMBER_WORDS.get(key);
  if (!hour || hour.ordinal) return undefined;
  const minutes = keyAfter(tokens, at + 1) ? readTwoDigits(tokens, at + 1) : undefined;
  if (!minutes || minutes.digits > '59') return { hour: hour.value, minutes: '', end: at + 1 };
  return { hour: hour.value, minutes: minutes.digits, end: minutes.end };
}

export const timeOfDay: Rule = (tokens, at) => {
  const clock = readClock(tokens, at);
  if (!clock || clock.hour < 1 || clock.hour > 12) return undefined;
  const { hour, minutes, end } = clock;
  const hours = /^0\d/.test(keyAt(tokens, at)) ? `0${hour}` : `${hour}`;
  const time = minutes ? `${hours}:${minutes}` : hours;
  const meridiem = readMeridiem(tokens, end);
  // "Which one am I?"
  const verb = !minutes && tokens[end]?.core === 'am' && keyAfter(tokens, end + 1) === 'i';
  if (verb && !BEFORE_TIME.has(keyBefore(tokens, at))) return undefined;
  if (meridiem) return { end: meridiem.end, text: `${time} ${meridiem.text}`, trail: trailOf(tokens, meridiem.end) };
  const next = keyAfter(tokens, end);
  if (next === "o'clock") return { end, text: time };
  const moreDigits = next !== '' && !ZEROS.has(next) && readGroup(tokens, end) !== undefined;
  const counted = COUNTED.has(next) || isStreet(tokens, end);
  const spelt = minutes !== '' && end > at + 1 && !moreDigits && !counted;
  const partOfDay = next === 'in' && /^(morning|afternoon|evening)$/.test(keyAfter(tokens, end + 2));
  const ranged = /^(15|30|45)$/.test(minutes) && isInRange(tokens, at);
  const timed = BEFORE_TIME.has(keyBefore(tokens, at)) || partOfDay || DAYS.has(next) || ranged;
  return spelt && timed ? { end, text: time } : undefined;
};

/** In Britain "nineteen forty five" is a time after "at" and a year after "in". After other words it is left alone. */
export function timeOrYear(tokens: readonly Token[], at: number, region: Region): Match | number | undefined {
  const hour = region === 'GB' ? readWhole(tokens, at) : undefined;
  const late = hour && !hour.ordinal && hour.value > 12 && hour.value <= 23;
  const minutes = late && keyAfter(tokens, hour.end) ? readTwoDigits(tokens, hour.end) : undefined;
  if (!hour || !minutes || minutes.digits > '59') return undefined;
  const [{ end }, before] = [minutes, keyBefore(tokens, at)];
  const inString = keyAfter(tokens, end) && readGroup(tokens, end);
  if (inString || LABELS.has(before) || /^(in|since|of|year|born)$/.test(before)) return undefined;
  const timed = before === 'at' && !COUNTED.has(keyAfter(tokens, end)) && !isStreet(tokens, end);
  return timed ? { end, text: `${hour.value}:${minutes.digits}` } : end;
}

/** Either end of "from nine thirty to ten thirty". */
function isInRange(tokens: readonly Token[], at: number): boolean {
  let first = /^(to|and)$/.test(keyBefore(tokens, at)) ? at - 1 : at;
  while (first < at && first > at - 4 && NUMBER_WORDS.has(keyBefore(tokens, first))) first--;
  return BEFORE_RANGE.has(keyBefore(tokens, first));
}

/** The last stop of "p.m." goes with the others, unless it also ends the sentence. */
function trailOf(tokens: readonly Token[], end: number): string {
  const { key, trail } = tokens[end - 1] as Token;
  if (!key.includes('.') || !trail.startsWith('.')) return trail;
  const next = tokens[end];
  const goesOn = next && (/^[\p{Ll}(]/u.test(next.text) || AFTER_TIME.has(next.key) || MONTHS.has(next.key));
  return trail === '.' && !goesOn ? trail : trail.slice(1);
}
