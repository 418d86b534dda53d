import { BelayError } from '../protocol/errors.js';

const MAX_BYTES = 64 * 1024;

const utf8 = new TextDecoder();

/** The text of a frame, in a dialect whose audio comes in binary frames. */
export function controlText(frame: Uint8Array): string {
  if (frame.length > MAX_BYTES) throw new BelayError('DATA-0000', 'a text message may be 64 KiB at most');
  return utf8.decode(frame);
}
