import type { z } from 'zod';
import type { Warning } from '../protocol/files.js';
import { ignoredHeader } from './options.js';

/** One for each option that `schema` does not know, and for each in `idle`, which it knows but cannot act on. */
export function ignoredWarnings(given: URLSearchParams, schema: z.ZodObject, idle: readonly string[]): Warning[] {
  const unknown = ignoredHeader(given, schema)['belay-ignored']?.split(', ') ?? [];
  return [...unknown, ...idle].map((parameter) => ({
    parameter,
    type: 'unsupported_model',
    message: `${parameter} had no effect`,
  }));
}

/** `belay-ignored` names the options that had no effect. `belay-warnings` has every message. */
export function warningHeaders(warnings: readonly Warning[]): Record<string, string> {
  const names = warnings.filter(({ parameter }) => parameter !== 'file').map(({ parameter }) => parameter);
  return {
    ...(names.length > 0 && { 'belay-ignored': [...new Set(names)].join(', ') }),
    ...(warnings.length > 0 && {
      'belay-warnings': warnings
        .map(({ message }) => message)
        .join('; ')
        .slice(0, 1024),
    }),
  };
}
