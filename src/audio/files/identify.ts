import { setImmediate } from 'node:timers/promises';
import { AudioError } from '../format.js';
import { startsMp3Frame } from '../frames.js';
import {
  type FileFormat,
  formatBySignature,
  ID3,
  SIGNATURE_BYTES,
  SNIFF_BYTES,
  sniff,
  TAGGED_FORMAT,
} from '../sniff.js';
import { probeFormat } from './ffmpeg.js';
import type { FileOptions } from './output.js';
import type { Upload } from './upload.js';

const ID3_HEADER_BYTES = 10;
const APE_HEADER_BYTES = 32;
/** More zeros than any format starts with. */
const PADDING = Buffer.alloc(8);

/** The length of the tag that these bytes start with, or zero. Tags can come before any format. */
function tagBytes(head: Buffer): number {
  const text = head.toString('latin1');
  if (text.startsWith('APETAGEX') && head.length >= 16) return APE_HEADER_BYTES + head.readUInt32LE(12);
  if (!ID3.test(text)) return 0;
  const size = head.subarray(6, ID3_HEADER_BYTES).reduce((sum, byte) => sum * 128 + byte, 0);
  const hasFooter = head.readUInt8(5) & 0x10;
  return size + ID3_HEADER_BYTES * (hasFooter ? 2 : 1);
}

async function skipZeros(upload: Upload): Promise<void> {
  for await (const bytes of upload) {
    const at = bytes.findIndex((byte) => byte !== 0);
    if (at >= 0) return upload.unread(bytes.subarray(at));
    await setImmediate();
  }
}

/**
 * Finds a file's format, and leaves the upload where that format starts, past any tags and padding. It finds none only
 * where the file may be raw audio, and then leaves the upload at its start.
 */
export async function identify(
  upload: Upload,
  mayBeRaw: boolean,
  options: FileOptions,
): Promise<{ format: FileFormat; asSent: boolean } | undefined> {
  let tagged = false;
  let asSent = true;
  for (; ; asSent = false) {
    const start = await upload.peek(SIGNATURE_BYTES);
    const format = formatBySignature(start);
    if (format) return { format, asSent };
    const tag = tagBytes(start);
    if (tag > 0) await upload.skip(tag);
    else if ((tagged || !mayBeRaw) && start.subarray(0, PADDING.length).equals(PADDING)) await skipZeros(upload);
    else break;
    tagged ||= tag > 0;
    await setImmediate();
  }
  if (tagged && startsMp3Frame(await upload.peek(4))) return { format: TAGGED_FORMAT, asSent };
  const head = await upload.peek(SNIFF_BYTES);
  const found = sniff(head);
  if (found) {
    // The demuxer of a stored file finds its own way to the first frame.
    if (found.format.piped) await upload.skip(found.start);
    return { format: found.format, asSent };
  }
  if (tagged) return { format: TAGGED_FORMAT, asSent };
  if (mayBeRaw) return undefined;
  const format = await probeFormat(head, options);
  if (format) return { format, asSent };
  throw new AudioError(
    'unsupported',
    'the file is not audio in a known format: send one such as WAV, MP3 or M4A, or set encoding for raw audio',
  );
}
