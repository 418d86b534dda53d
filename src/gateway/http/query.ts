// Reads a query, or a form's fields, with a schema that says which options may repeat.
import { z } from 'zod';
import { parsed } from '../../protocol/common.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const listsBySchema = new WeakMap<z.ZodType, ReadonlySet<string>>();

const takesArray = ({ type, anyOf }: JsonSchema): boolean => type === 'array' || (anyOf?.some(takesArray) ?? false);

function listsOf(schema: z.ZodType): ReadonlySet<string> {
  let lists = listsBySchema.get(schema);
  if (!lists) {
    const { properties = {} } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
    lists = new Set(Object.keys(properties).filter((name) => takesArray(properties[name] as JsonSchema)));
    listsBySchema.set(schema, lists);
  }
  return lists;
}

/** Clients spell a repeated option as `name`, `name[]` or `name[0]`. */
export function withoutBrackets(options: Iterable<[string, string]>): URLSearchParams {
  return new URLSearchParams(
    [...options].map(([name, value]): [string, string] => [name.replace(/\[\d*\]$/, ''), value]),
  );
}

/** A field that takes an array gets every value of its option, in order. Any other gets the last. */
export function parsedOptions<T>(schema: z.ZodType<T>, given: URLSearchParams): T {
  const options = withoutBrackets(given);
  const input: Record<string, string | string[]> = Object.fromEntries(options);
  for (const name of listsOf(schema)) if (options.has(name)) input[name] = options.getAll(name);
  return parsed(schema, input, 'BAD_OPTION');
}
