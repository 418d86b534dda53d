import { mp3Seconds } from './frames.js';
import type { FileFormat } from './sniff.js';

/** Enough of a file for the functions below. */
export const STATED_LENGTH_BYTES = 8192;
const ASF_FILE_PROPERTIES = Buffer.from('a1dcab8c47a9cf118ee400c00c205365', 'hex');

/** A writer that cannot go back to fill in a length leaves a large round one, less its header at most. */
export function isPlaceholder(bytes: number): boolean {
  const near = (unit: number, slack: number): boolean =>
    bytes >= unit - slack && Math.abs(bytes - Math.round(bytes / unit) * unit) <= slack;
  // sox writes 0x7f000000 in AIFF, and 0x7ffff000 in WAV.
  return bytes > 2 ** 40 || near(1e8, 128) || near(2 ** 28, 65_536) || (bytes >= 0x7f00_0000 && near(2 ** 24, 1024));
}

function cafBytes(head: Buffer): number {
  for (let at = 8; at + 12 <= head.length; ) {
    const end = at + 12 + Number(head.readBigUInt64BE(at + 4));
    if (head.toString('latin1', at, at + 4) === 'data') return end;
    at = end;
  }
  return 0;
}

function asfBytes(head: Buffer): number {
  const at = head.indexOf(ASF_FILE_PROPERTIES);
  return at >= 0 && at + 48 <= head.length ? Number(head.readBigUInt64LE(at + 40)) : 0;
}

/** By demuxer, for the formats in which ffmpeg takes a file that is cut off for a shorter one. */
const STATED_BYTES: Record<string, (head: Buffer) => number> = {
  aiff: (head) => head.readUInt32BE(4),
  asf: asfBytes,
  au: (head) => head.readUInt32BE(8),
  avi: (head) => head.readUInt32LE(4),
  caf: cafBytes,
  w64: (head) => Number(head.readBigUInt64LE(16)),
  wav: (head) => head.readUInt32BE(4), // Only the big-endian kind is stored.
};

/** How long a stored file's header says that it is: zero for a placeholder, and nothing if its format does not say. */
export function statedBytes(head: Buffer, { demuxer }: FileFormat): number | undefined {
  const bytes = head.length < 24 ? undefined : STATED_BYTES[demuxer]?.(head);
  return bytes && isPlaceholder(bytes) ? 0 : bytes;
}

/** How much audio a piped file's header says that it has, or zero. */
export function statedSeconds(head: Buffer, { demuxer }: FileFormat): number {
  if (demuxer === 'mp3') return mp3Seconds(head);
  if (demuxer !== 'flac' || head.length < 26) return 0;
  const samples = head.readUIntBE(21, 5) % 2 ** 36;
  return isPlaceholder(samples) ? 0 : samples / (head.readUIntBE(18, 3) >> 4) || 0;
}
