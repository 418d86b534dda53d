// This folder has the schemas of what crosses a wire, with a file for each API. Routes parse with them, and
// `/openapi.json` and the clients' types come from them. A small one that only its route needs is with that route.
// Here is what several APIs share.
import { z } from 'zod';
import { BelayError, type ErrorCode } from './errors.js';

/** An option that had no effect, or a part of a file that could not be read. */
export const warning = z.object({ parameter: z.string(), type: z.string(), message: z.string() });
export type Warning = z.infer<typeof warning>;

/** Audio that was not transcribed, in seconds. */
export const gap = z.object({ start: z.number(), end: z.number() });
export type Gap = z.infer<typeof gap>;

/** Deepgram's SDKs allow one string in place of a list of them. */
export const oneOrMore = z.preprocess((given) => (typeof given === 'string' ? [given] : given), z.array(z.string()));

/** An option that may be given several times. */
export const repeated = <T extends z.ZodType>(each: T, most: number): z.ZodArray<T> =>
  z.array(each).max(most, `may be given ${most} times at most`);

export const shortText = (most: number): z.ZodString => z.string().max(most, `may be ${most} characters at most`);

/** The first fault that a schema found, as `path: message`. */
export function firstIssue({ issues: [issue] }: z.ZodError): string {
  return [issue?.path.join('.'), issue?.message].filter(Boolean).join(': ');
}

/** Throws the first fault, as an error with that code. */
export function parsed<T>(schema: z.ZodType<T>, input: unknown, code: ErrorCode): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new BelayError(code, firstIssue(result.error));
}

/** Words are parted by a space, unless `joined` says otherwise, as in Chinese. */
interface Spaced {
  readonly text: string;
  readonly joined: boolean;
}

export const spaceBefore = ({ joined }: Pick<Spaced, 'joined'>): string => (joined ? '' : ' ');

export function transcriptOf(words: readonly Spaced[]): string {
  let text = '';
  for (const word of words) text += (text === '' ? '' : spaceBefore(word)) + word.text;
  return text;
}

/** Tags and names come from clients, so whatever a terminal would obey is spelt out, as JSON would spell it. */
export const printable = (text: string): string =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** The same, but tabs and line feeds stay. */
export const printableLines = (text: string): string => text.replace(/[^\t\n]+/g, printable);

/** A header may quote a client's text. A line break in that would start another header. */
export const headerText = (text: string): string => text.replace(/[^ -~]/g, '?');

const LIMIT = 'expected a whole number from 1 to 1000';

/** How a long list is asked for. */
export const pageQuery = z.object({
  limit: z.coerce.number(LIMIT).int(LIMIT).min(1, LIMIT).max(1000, LIMIT).default(100),
  cursor: z
    .string()
    .regex(/^[\w-]*$/, 'expected the `next` of an earlier page')
    .optional()
    .describe('The `next` of the page before'),
});

export const nextPage = z.string().optional().describe('Give it as `cursor` for the next page. The last page has none');

const EXPECTED = 'expected a day such as 2026-01-31, or a time with its zone such as 2026-01-31T14:02:00Z';
const day = z.iso.date();
const times = [-1, null].map((precision) => z.iso.datetime({ offset: true, precision }));

/** Gives milliseconds. A day, in UTC, stands for its first or its last millisecond. */
export function timeMs(edge: 'start' | 'end'): z.ZodType<number, string> {
  return (
    z
      .string(EXPECTED)
      // The plus sign of a zone reaches a query as a space, unless the caller encoded it.
      .overwrite((text) => text.replace(/(T[\d:.]+) (\d\d:\d\d)$/, '$1+$2'))
      .refine((text) => [day, ...times].some((schema) => schema.safeParse(text).success), EXPECTED)
      .transform((text) => Date.parse(text) + (edge === 'end' && !text.includes('T') ? 86_400_000 - 1 : 0))
  );
}
