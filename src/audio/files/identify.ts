import { setImmediate } from 'node:timers/promises';
import { AudioError, type FileFormat } from '../format.js';
import { MP3, startsMp3Frame } from '../frames.js';
import { formatBySignature, ID3, SIGNATURE_BYTES, SNIFF_BYTES, sniff } from '../sniff.js';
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

/**
 * Finds a file's format, and leaves the upload where that format starts, past any tags and padding. It finds none only
 * where the file is declared as raw audio, and then leaves the upload at its start.
 */
export async function identify(upload: Upload, isRaw: boolean, options: FileOptions): Promise<FileFormat | undefined> {
  let tagged = false;
  for (;;) {
    const start = await upload.peek(SIGNATURE_BYTES);
    const signed = formatBySignature(start);
    if (signed) return signed;
    const tag = tagBytes(start);
    if (tag > 0) await upload.skip(tag);
    else if ((tagged || !isRaw) && start.subarray(0, PADDING.length).equals(PADDING)) await upload.skipZeros();
    else break;
    tagged ||= tag > 0;
    await setImmediate();
  }
  if (tagged && startsMp3Frame(await upload.peek(4))) return MP3;
  const head = await upload.peek(SNIFF_BYTES);
  const found = sniff(head);
  // The demuxer of a stored file finds its own way to the first frame.
  if (found?.format.piped) await upload.skip(found.start);
  const format = found?.format ?? (tagged ? MP3 : undefined);
  if (format || isRaw) return format;
  const probed = await probeFormat(head, options);
  if (probed) return probed;
  throw new AudioError(
    'unsupported',
    'the file is not audio in a known format: send one such as WAV, MP3 or M4A, or set encoding for raw audio',
  );
}
