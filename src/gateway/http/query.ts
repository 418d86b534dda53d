// Reads a query, or a form's fields, with a schema that says which options may repeat.
import { z } from 'zod';
import { parsed } from '../../protocol/common.js';

/** The options that a schema knows, by name. */
export function fieldsOf(schema: z.core.$ZodType | undefined): z.ZodRawShape {
  if (schema instanceof z.ZodPipe) return fieldsOf(schema.in);
  return schema instanceof z.ZodObject ? schema.shape : {};
}

function takesArray(field: z.core.$ZodType | undefined): boolean {
  if (field instanceof z.ZodOptional || field instanceof z.ZodDefault) return takesArray(field.unwrap());
  return field instanceof z.ZodPipe ? takesArray(field.in) : field instanceof z.ZodArray;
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
  for (const [name, field] of Object.entries(fieldsOf(schema))) {
    if (options.has(name) && takesArray(field)) input[name] = options.getAll(name);
  }
  return parsed(schema, input, 'BAD_OPTION');
}
