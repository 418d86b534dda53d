import { createRequire } from 'node:module';
import { z } from 'zod';
import { json, okJson, type Route, route } from '../http/route.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;
type Direction = 'input' | 'output';

const { version, description } = createRequire(import.meta.url)('../../../package.json');

const ADMIN_SERVER = {
  url: '{origin}',
  description: 'The admin port',
  variables: { origin: { default: 'http://127.0.0.1:9090' } },
};

/** Describes every route in `routes`, which may still grow until the first request. */
export function openApiRoute(routes: readonly Route[]): Route {
  let reply: ReturnType<typeof json> | undefined;
  return route('GET /openapi.json', null, {
    port: 'both',
    summary: 'This document',
    replies: okJson('OpenAPI 3.1', z.looseObject({ openapi: z.string() })),
    handle() {
      reply ??= json(documentOf(routes));
      return reply;
    },
  });
}

function documentOf(routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const each of routes) paths[each.path] = { ...paths[each.path], [each.method.toLowerCase()]: operationOf(each) };
  const token = { type: 'http', scheme: 'bearer', bearerFormat: 'JWT', description: 'Each route names its scope' };
  return {
    openapi: '3.1.0',
    info: { title: 'Belay', version, description, license: { name: 'Apache-2.0', identifier: 'Apache-2.0' } },
    servers: [{ url: '/' }],
    paths,
    components: { securitySchemes: { token } },
  };
}

function operationOf(spec: Route): object {
  const { method, path, port, scope, summary, params, query, body, upload, replies, errors } = spec;
  const refusal = { description: 'A refusal', content: { 'application/json': errors.schema } };
  const responses = Object.entries({ ...replies, default: refusal }).map(([status, { description, content }]) => [
    status,
    { description, content: content && contentOf(content, 'output') },
  ]);
  const sent = upload ?? (body && { 'application/json': body });
  return {
    operationId: method.toLowerCase() + path.replace(/\W+(\w?)/g, (_, letter) => letter.toUpperCase()),
    summary,
    tags: [port === 'both' ? 'service' : port],
    servers: port === 'admin' ? [ADMIN_SERVER] : undefined,
    security: scope ? [{ token: [scope] }] : [],
    parameters: [...parametersOf(params, 'path'), ...parametersOf(query, 'query')],
    requestBody: sent && { required: !body?.safeParse({}).success, content: contentOf(sent, 'input') },
    responses: Object.fromEntries(responses),
  };
}

function parametersOf(schema: z.ZodType | undefined, place: 'path' | 'query'): object[] {
  if (!schema) return [];
  const { properties = {}, required = [] } = jsonSchemaOf(schema, 'input');
  const meant = jsonSchemaOf(schema, 'output').properties as Record<string, JsonSchema> | undefined;
  return Object.entries(properties as Record<string, JsonSchema>).map(([name, written]) => {
    // A flag arrives as text, but a generated client should offer a boolean.
    const { description, ...type } = meant?.[name]?.type === 'boolean' ? meant[name] : written;
    return { name, in: place, required: required.includes(name), description, schema: type };
  });
}

function contentOf(schemas: Readonly<Record<string, z.ZodType>>, io: Direction): object {
  return Object.fromEntries(Object.entries(schemas).map(([type, each]) => [type, { schema: jsonSchemaOf(each, io) }]));
}

function jsonSchemaOf(schema: z.ZodType, io: Direction): JsonSchema {
  const { $schema: _, ...converted } = z.toJSONSchema(schema, {
    io,
    unrepresentable: 'any',
    // zod marks a file with a `contentEncoding`, which OpenAPI 3.1 would read as bytes encoded into text.
    override: ({ jsonSchema }) => {
      if (jsonSchema.format === 'binary') delete jsonSchema.contentEncoding;
    },
  });
  return converted;
}
