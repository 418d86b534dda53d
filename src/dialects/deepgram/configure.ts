// Deepgram's `Configure` message, which changes key terms and `numerals` while a stream runs.
import { firstIssue } from '../../protocol/common.js';
import { configuration, type ServerMessage } from '../../protocol/deepgram.js';
import type { Command } from '../dialect.js';

const reply = (message: ServerMessage): Command => ({ type: 'reply', compose: () => [JSON.stringify(message)] });

/** All of it is applied, or none. A list of key terms takes the place of those before it. */
export function configure(message: unknown, requestId: string): Command[] {
  const { data, error } = configuration.safeParse(message);
  if (error) {
    const description = `${firstIssue(error)}. The stream goes on unchanged.`;
    return [reply({ type: 'ConfigureFailure', request_id: requestId, code: 'BAD_OPTION', description })];
  }
  const text = { ...data.features, ...(data.keyterms && { keyterm: data.keyterms, keywords: [] }) };
  return [{ type: 'configure', settings: { text } }, reply({ type: 'ConfigureSuccess', request_id: requestId })];
}
