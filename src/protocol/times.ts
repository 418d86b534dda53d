import { z } from 'zod';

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
