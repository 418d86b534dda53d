import { expect, test } from 'vitest';
import { z } from 'zod';
import { clientMessage, errorBody, serverMessage } from '../../src/protocol/deepgram.js';

type Schema = z.core.JSONSchema.JSONSchema;

/** One line for each field, with `?` after one that may be left out. */
function fields(schema: Schema, path: string): string[] {
  const variants = (schema.oneOf ?? schema.anyOf) as Schema[] | undefined;
  if (variants)
    return variants.flatMap((variant) =>
      fields(variant, `${(variant.properties?.type as Schema | undefined)?.const ?? path}`),
    );
  const element = schema.prefixItems?.[0] ?? schema.items ?? schema.additionalProperties;
  if (element) return fields(element as Schema, `${path}[]`);
  if (!schema.properties) return [`${path}: ${schema.type ?? 'any'}`];
  return Object.entries(schema.properties).flatMap(([name, field]) =>
    fields(field as Schema, `${path}.${name}${schema.required?.includes(name) ? '' : '?'}`),
  );
}

// Clients in the field depend on each line. Add fields freely, and change or remove none.
test('the wire format changes only on purpose', async () => {
  const lines = [clientMessage, serverMessage, errorBody].flatMap((schema) => fields(z.toJSONSchema(schema), 'error'));
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('deepgram.fields.txt');
});
