// How each API tells its clients of an error, or of a warning.

import type { z } from 'zod';
import { headerText, type Warning } from '../protocol/common.js';
import { type ErrorBody, errorBody } from '../protocol/deepgram.js';
import type { BelayError } from '../protocol/errors.js';
import { type OpenAiErrorBody, openAiErrorBody } from '../protocol/files.js';

/** The format of one API's errors. */
export interface ErrorShape {
  readonly schema: z.ZodType;
  body(error: BelayError, requestId: string): unknown;
}

export const deepgramErrors = {
  schema: errorBody,
  body: ({ code, message }: BelayError, requestId: string): ErrorBody => ({
    err_code: code,
    err_msg: message,
    request_id: requestId,
  }),
};

const ERROR_TYPES: Readonly<Record<number, string>> = {
  401: 'authentication_error',
  402: 'insufficient_quota',
  403: 'permission_error',
  429: 'rate_limit_error',
  500: 'server_error',
  503: 'server_error',
};

/** For OpenAI's file API, and its Realtime handshake. */
export const openAiErrors = {
  schema: openAiErrorBody,
  body: ({ code, message, status }: BelayError): OpenAiErrorBody => ({
    error: { message, type: ERROR_TYPES[status] ?? 'invalid_request_error', param: null, code },
  }),
};

/** Proxies allow as little as 4 KiB for all of a reply's headers. */
const MAX_HEADER_CHARS = 1024;

const headerValue = (text: string): string => headerText(text).slice(0, MAX_HEADER_CHARS);

/** `belay-ignored` names the options that had no effect. `belay-warnings` has every message, the file's own first. */
export function warningHeaders(warnings: readonly Warning[]): Record<string, string> {
  const ignored = warnings.filter(({ type }) => type === 'ignored');
  const names = ignored.map(({ parameter }) => parameter.replace(/[^\w.-]/g, '_'));
  const messages = [...warnings.filter((each) => !ignored.includes(each)), ...ignored].map(({ message }) => message);
  return {
    ...(names.length > 0 && { 'belay-ignored': headerValue(names.join(', ')) }),
    ...(messages.length > 0 && { 'belay-warnings': headerValue(messages.join('; ')) }),
  };
}
