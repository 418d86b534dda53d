// What a file's headers state: how long it is, and so where the next recording starts if several were joined end to end.
import type { FileHandle } from 'node:fs/promises';
import { isPlaceholder } from '../containers/reader.js';
import type { FileFormat } from '../format.js';
import { mp3Seconds } from '../frames.js';
import { formatBySignature } from '../sniff.js';

/** Two for each second of the longest fragmented file, with room to spare. */
const MAX_BOXES = 500_000;
const BOX_HEADER_BYTES = 16;
const SIGNATURE_BYTES = 4;
/** Enough of a file's start to find its stated length in. */
const STATED_LENGTH_BYTES = 8192;
const ASF_FILE_PROPERTIES = Buffer.from('a1dcab8c47a9cf118ee400c00c205365', 'hex');

/** One recording in a stored file. */
export interface Recording {
  readonly file: FileHandle;
  readonly start: number;
  readonly end: number;
  /** The length that its header gives it, as `statedBytes` does. */
  readonly statedBytes: number | undefined;
}

export async function* recordingsIn(file: FileHandle, format: FileFormat): AsyncGenerator<Recording> {
  const { size } = await file.stat();
  for (let start = 0; start < size; ) {
    const head = await read(file, start, STATED_LENGTH_BYTES);
    const stated = statedBytes(head, format);
    let next: number | undefined;
    if (format.demuxer === 'mov') next = await nextMovie(file, start, size);
    else if (stated) next = await nextHeader(file, start + stated, head, format.demuxer);
    const end = next ?? size;
    yield { file, start, end, statedBytes: stated };
    start = end;
  }
}

/** An MP4 is a row of boxes, each with its length and type first. A second `ftyp` opens another movie. */
async function nextMovie(file: FileHandle, start: number, size: number): Promise<number | undefined> {
  let at = start;
  for (let boxes = 0; boxes < MAX_BOXES && at + BOX_HEADER_BYTES <= size; boxes++) {
    const header = await read(file, at, BOX_HEADER_BYTES);
    if (boxes > 1 && header.toString('latin1', 4, 8) === 'ftyp') return at;
    // A length of 1 stands for a longer one after the type, and 0 for the rest of the file.
    const length = header.readUInt32BE() === 1 ? Number(header.readBigUInt64BE(8)) : header.readUInt32BE();
    if (length < 8) break;
    at += length;
  }
  return undefined;
}

/** A stated length may leave out the header, so the next recording starts at it or a little after. */
async function nextHeader(file: FileHandle, from: number, head: Buffer, demuxer: string): Promise<number | undefined> {
  const after = await read(file, from, STATED_LENGTH_BYTES);
  const at = after.indexOf(head.subarray(0, SIGNATURE_BYTES));
  return at >= 0 && formatBySignature(after.subarray(at))?.demuxer === demuxer ? from + at : undefined;
}

async function read(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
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

/** By demuxer, for the formats in which ffmpeg does not notice that a file is cut off. */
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
function statedBytes(head: Buffer, { demuxer }: FileFormat): number | undefined {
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
