// What a client labels a request with: tags for its usage and its record, and pairs that it wants echoed.
import { z } from 'zod';

const MAX_TAGS = 20;
const MAX_EXTRAS = 20;

export const tagOption = z
  .array(z.string().max(128, 'may be 128 characters at most'))
  .max(MAX_TAGS, `may be given ${MAX_TAGS} times at most`)
  .transform((tags) => [...new Set(tags.filter(Boolean))])
  .optional()
  .describe("Labels the request's usage and its record");

export const extraOption = z
  .array(z.string().max(2048, 'may be 2048 characters at most'))
  .max(MAX_EXTRAS, `may be given ${MAX_EXTRAS} times at most`)
  .optional()
  .describe('key:value, to be echoed in the metadata. It is not stored');

export interface Labels {
  readonly tag?: string[] | undefined;
  readonly extra?: string[] | undefined;
}

/** Each is left out if it was not given. A value may hold colons, and the last one for a key stands. */
export function echoOf({ tag = [], extra = [] }: Labels): { tags?: string[]; extra?: Record<string, string> } {
  const pairs = extra.filter(Boolean).map((pair) => {
    const [key, ...value] = pair.split(':');
    return [key, value.join(':')];
  });
  return { ...(tag.length > 0 && { tags: tag }), ...(pairs.length > 0 && { extra: Object.fromEntries(pairs) }) };
}
