import { type ErrorBody, errorBody } from '../../protocol/deepgram.js';
import type { BelayError } from '../../protocol/errors.js';

export const deepgramErrors = {
  schema: errorBody,
  body: ({ code, message }: BelayError, requestId: string): ErrorBody => ({
    err_code: code,
    err_msg: message,
    request_id: requestId,
  }),
};
