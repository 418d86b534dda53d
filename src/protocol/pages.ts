// How a long list is asked for and given.
import { z } from 'zod';

const LIMIT = 'expected a whole number from 1 to 1000';

export const pageQuery = z.object({
  limit: z.coerce.number(LIMIT).int(LIMIT).min(1, LIMIT).max(1000, LIMIT).default(100),
  cursor: z
    .string()
    .regex(/^[\w-]*$/, 'expected the `next` of an earlier page')
    .optional()
    .describe('The `next` of the page before'),
});

export const nextPage = z.string().optional().describe('Give it as `cursor` for the next page. The last page has none');
