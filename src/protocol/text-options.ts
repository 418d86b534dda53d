// The options that turn spoken words into written ones, under Deepgram's names.
import { z } from 'zod';
import { repeated, shortText } from './common.js';

export const MAX_TERMS = 200;
const MAX_REPLACEMENTS = 200;
export const MAX_PHRASE_CHARS = 100;

/** What `redact` takes, and the class that each name stands for. */
export const REDACT_CLASSES = {
  pci: 'pci',
  credit_card: 'pci',
  credit_card_expiration: 'pci',
  cvv: 'pci',
  ssn: 'ssn',
  numbers: 'numbers',
  true: 'numbers',
  aggressive_numbers: 'aggressive_numbers',
} as const;
export type RedactClass = (typeof REDACT_CLASSES)[keyof typeof REDACT_CLASSES];

export const keyterms = repeated(shortText(MAX_PHRASE_CHARS), MAX_TERMS);

const REPLACEMENT = 'must be find:replacement, with a letter or a digit to find';
const replacement = shortText(2 * MAX_PHRASE_CHARS).regex(/^$|^[^:]*[\p{L}\p{N}]/u, REPLACEMENT);
const replacements = repeated(replacement, MAX_REPLACEMENTS);

/** Clients also send a list with commas, and `false` or a blank for none. */
export const redactNames = (values: readonly string[]): string[] =>
  values
    .flatMap((value) => value.split(','))
    .map((name) => name.trim().toLowerCase())
    .filter((name) => name !== '' && name !== 'false');

const redactions = z.array(z.string()).superRefine((values, context) => {
  const unknown = redactNames(values).find((name) => !Object.hasOwn(REDACT_CLASSES, name));
  if (unknown === undefined) return;
  const known = 'pci, ssn, numbers or aggressive_numbers';
  context.addIssue(`${unknown.slice(0, 40)} is not supported, and would come unredacted: use ${known}`);
});

const flag = z.stringbool({ error: 'must be true or false' }).optional();

/** As a query gives them. */
export const textQuery = z.object({
  punctuate: flag.describe("False takes away the model's punctuation and capitals, unless smart_format is set"),
  smart_format: flag.describe('English: numbers, money, dates, times, phone numbers and addresses as they are written'),
  numerals: flag.describe('English: numbers as digits'),
  no_delay: flag.describe('With smart_format, never let an unfinished number delay the end of a turn'),
  dictation: flag.describe('English: "comma", "period" and the like become punctuation'),
  profanity_filter: flag.describe('English: an asterisk for each letter'),
  keyterm: keyterms.optional().describe('Words that sound like this phrase become it'),
  keywords: keyterms.optional().describe('As keyterm, with an optional :boost'),
  replace: replacements.optional().describe('find:replacement'),
  redact: redactions.optional().describe('pci, ssn, numbers or aggressive_numbers'),
});
export type TextOptions = z.output<typeof textQuery>;

/** One value or a list. It keeps its form, so that what an operator stored reads back the same. */
const checkedAs = (list: z.ZodType<string[], string[]>): z.ZodType<string | string[]> =>
  z.union([z.string(), z.array(z.string())]).superRefine((given, context) => {
    for (const { message } of list.safeParse([given].flat()).error?.issues ?? []) context.addIssue(message);
  });

/** The options that all of a tenant's requests get, as the config file and `/admin/tenants` give them. */
export const forcedOptions = z.strictObject({
  smart_format: z.boolean().optional(),
  numerals: z.boolean().optional(),
  no_delay: z.boolean().optional(),
  dictation: z.boolean().optional(),
  profanity_filter: z.boolean().optional(),
  keyterm: checkedAs(keyterms).optional(),
  keywords: checkedAs(keyterms).optional(),
  replace: checkedAs(replacements).optional(),
  redact: z.union([z.boolean(), checkedAs(redactions)]).optional(),
});
export type ForcedOptions = z.output<typeof forcedOptions>;
