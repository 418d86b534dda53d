import { z } from 'zod';
import { configSchema } from '../../src/config/schema.js';
import { tenantLimits } from '../../src/protocol/tenants.js';
import { type Row, table } from './table.js';

type Schema = z.core.JSONSchema.JSONSchema;

const jsonSchemaOf = (schema: z.ZodType): Schema => z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });

function defaultOf({ default: value }: Schema): string {
  const text = Array.isArray(value) ? value.join(', ') : typeof value === 'object' ? '' : String(value ?? '');
  return text && `\`${text}\``;
}

/** A row for each key that has a description. Any other key must hold keys that do. */
function rowsOf(schema: Schema, path: string, required = false): Row[] {
  if (schema.description)
    return [[`\`${path}\``, defaultOf(schema) || (required ? 'required' : ''), schema.description]];
  const { properties, items, additionalProperties } = schema;
  if (properties) {
    return Object.entries(properties).flatMap(([key, value]) =>
      rowsOf(value as Schema, path ? `${path}.${key}` : key, schema.required?.includes(key)),
    );
  }
  if (items) return rowsOf(items as Schema, `${path}[]`);
  if (additionalProperties) return rowsOf(additionalProperties as Schema, `${path}.NAME`);
  throw new Error(`the configuration key ${path} has no description: give it one with .describe()`);
}

export function configurationKeys(): string {
  const { pools, session, limits, ...others } = jsonSchemaOf(configSchema).properties as Record<string, Schema>;
  // `limits.default` is a tenant's limits with defaults added, which drops their descriptions.
  const defaults = limits?.properties?.default as Schema;
  for (const [key, limit] of Object.entries(jsonSchemaOf(tenantLimits).properties ?? {})) {
    Object.assign(defaults.properties?.[key] as Schema, { description: (limit as Schema).description });
  }
  const sections = {
    'Under `pools.NAME`': pools?.additionalProperties,
    'Under `session`': session,
    'Under `limits`': limits,
    'Other keys': { properties: others },
  };
  return Object.entries(sections)
    .map(([title, schema]) => `## ${title}\n\n${table(['Key', 'Default', 'Meaning'], rowsOf(schema as Schema, ''))}`)
    .join('\n\n');
}
