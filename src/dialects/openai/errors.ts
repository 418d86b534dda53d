// The errors of OpenAI's file API and of its Realtime handshake.
import type { BelayError } from '../../protocol/errors.js';
import { type OpenAiErrorBody, openAiErrorBody } from '../../protocol/files.js';

const ERROR_TYPES: Readonly<Record<number, string>> = {
  401: 'authentication_error',
  402: 'insufficient_quota',
  403: 'permission_error',
  429: 'rate_limit_error',
  500: 'server_error',
  503: 'server_error',
};

export const openAiErrors = {
  schema: openAiErrorBody,
  body: ({ code, message, status }: BelayError): OpenAiErrorBody => ({
    error: { message, type: ERROR_TYPES[status] ?? 'invalid_request_error', param: null, code },
  }),
};
