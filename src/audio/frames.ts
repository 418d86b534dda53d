// Some formats are bare runs of frames, each with a sync word of a byte or two. Raw audio is full of those, so a format
// is known only by several frames in a row, each starting where the one before says that it ends.
import { type FileFormat, piped, stored } from './format.js';

const HEADER_BYTES = 6;
/** A recording of a broadcast may start inside a frame, and none is longer than this. */
const MAX_START_BYTES = 4096;
const LOW_RATE_KBPS = [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
const LAYER_2_KBPS = [0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384];
const LAYER_3_KBPS = [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const AC3_KBPS = [...LAYER_3_KBPS.slice(1), 384, 448, 512, 576, 640];
const GSM_FRAME_BYTES = 33;
const GSM_FRAMES = 12;

/** It is also what a file most likely is when it has an ID3 tag and shows nothing else. */
export const MP3 = piped('MP3', 'mp3');
const MPEG_TS = stored('MPEG-TS', 'mpegts');

interface Framing {
  readonly format: FileFormat;
  readonly firstByte: number;
  /** The bits of a header's first four bytes that are the same in every frame. */
  readonly fixedBits: number;
  readonly frames: number;
  /** The length of the frame at this place, or zero if none starts there. */
  length(bytes: Buffer, at: number): number;
}

/** Layers II and III only: layer I's sync word is also the byte order mark of a UTF-16 text. */
function mpegFrame(bits: number): { bytes: number; seconds: number } | undefined {
  const layer = 4 - ((bits >> 17) & 3);
  if (bits >>> 21 !== 0x7ff || layer === 1 || layer === 4) return undefined;
  const rateDivisor = [4, 0, 2, 1][(bits >> 19) & 3];
  const baseRate = [44_100, 48_000, 32_000][(bits >> 10) & 3];
  const kbps = (rateDivisor !== 1 ? LOW_RATE_KBPS : layer === 3 ? LAYER_3_KBPS : LAYER_2_KBPS)[(bits >> 12) & 15];
  if (!rateDivisor || !baseRate || !kbps) return undefined;
  const scaledSamples = (layer === 3 && rateDivisor !== 1 ? 576 : 1152) * rateDivisor;
  const bytes = Math.floor((scaledSamples * 125 * kbps) / baseRate) + ((bits >> 9) & 1);
  return { bytes, seconds: scaledSamples / baseRate };
}

const mp3Length = (bytes: Buffer, at: number): number => mpegFrame(bytes.readUInt32BE(at))?.bytes ?? 0;

export const startsMp3Frame = (head: Buffer): boolean => head.length >= 4 && mp3Length(head, 0) > 0;

function adtsLength(bytes: Buffer, at: number): number {
  const valid = (bytes.readUInt16BE(at) & 0xfff6) === 0xfff0 && ((bytes.readUInt8(at + 2) >> 2) & 15) < 13;
  return valid ? (bytes.readUIntBE(at + 3, 3) >> 5) & 0x1fff : 0;
}

function loasLength(bytes: Buffer, at: number): number {
  const bits = bytes.readUIntBE(at, 3);
  return bits >> 13 === 0x2b7 ? (bits & 0x1fff) + 3 : 0;
}

function ac3Length(bytes: Buffer, at: number): number {
  const code = bytes.readUInt8(at + 4);
  const rate = [48_000, 44_100, 32_000][code >> 6];
  const kbps = AC3_KBPS[(code & 63) >> 1];
  if (bytes.readUInt16BE(at) !== 0x0b77 || !rate || !kbps || bytes.readUInt8(at + 5) >> 3 > 10) return 0;
  return 2 * (Math.floor((96_000 * kbps) / rate) + (rate === 44_100 ? code & 1 : 0));
}

function eac3Length(bytes: Buffer, at: number): number {
  const valid = bytes.readUInt16BE(at) === 0x0b77 && bytes.readUInt8(at + 5) >> 3 === 16;
  return valid ? 2 * ((bytes.readUInt16BE(at + 2) & 0x7ff) + 1) : 0;
}

const transportPacket =
  (length: number): Framing['length'] =>
  (bytes, at) =>
    bytes.readUInt8(at + 1) < 0x80 && bytes.readUInt8(at + 3) & 0x30 ? length : 0;

const FRAMINGS: readonly Framing[] = [
  // First, since its packets hold frames of the others. A camcorder puts a time before each packet.
  { format: MPEG_TS, firstByte: 0x47, fixedBits: 0xff00_0000, frames: 12, length: transportPacket(188) },
  { format: MPEG_TS, firstByte: 0x47, fixedBits: 0xff00_0000, frames: 12, length: transportPacket(192) },
  { format: MP3, firstByte: 0xff, fixedBits: 0xfffe_0c00, frames: 6, length: mp3Length },
  { format: piped('AAC', 'aac'), firstByte: 0xff, fixedBits: 0xffff_fff0, frames: 6, length: adtsLength },
  { format: piped('AAC', 'loas'), firstByte: 0x56, fixedBits: 0xffe0_0000, frames: 8, length: loasLength },
  { format: piped('AC-3', 'ac3'), firstByte: 0x0b, fixedBits: 0xffff_0000, frames: 4, length: ac3Length },
  { format: piped('E-AC-3', 'eac3'), firstByte: 0x0b, fixedBits: 0xffff_0000, frames: 4, length: eac3Length },
];

function startsRun(head: Buffer, start: number, { fixedBits, frames, length }: Framing): boolean {
  let at = start;
  for (let frame = 0; frame < frames; frame++) {
    if (at + HEADER_BYTES > head.length) return false;
    if ((head.readInt32BE(at) ^ head.readInt32BE(start)) & fixedBits) return false;
    const size = length(head, at);
    if (size < HEADER_BYTES) return false;
    // A steady tone repeats what looks like a header at every period, and a real frame does not.
    if (frame === 1 && head.subarray(at + 1, at + size).includes(head.subarray(at, at + 3))) return false;
    at += size;
  }
  return true;
}

/** Only the first four bits of a GSM frame are fixed, and quiet A-law has the same four in most of its bytes. */
function isGsm(head: Buffer): boolean {
  const run = head.subarray(0, GSM_FRAMES * GSM_FRAME_BYTES);
  const marked = (byte: number): boolean => byte >> 4 === 0xd;
  if (run.length < GSM_FRAMES * GSM_FRAME_BYTES) return false;
  if (!run.every((byte, at) => at % GSM_FRAME_BYTES !== 0 || marked(byte))) return false;
  const isTone = [3, 11].some((period) => run.subarray(period).equals(run.subarray(0, -period)));
  return !isTone && run.filter(marked).length < run.length / 3;
}

/** The format whose frames these bytes hold, and where the first whole one starts. */
export function findFrames(head: Buffer): { format: FileFormat; start: number } | undefined {
  if (isGsm(head)) return { format: piped('GSM', 'gsm'), start: 0 };
  const end = head.findIndex((byte) => byte !== 0) + MAX_START_BYTES;
  for (const framing of FRAMINGS) {
    const { format, firstByte } = framing;
    for (let at = head.indexOf(firstByte); at >= 0 && at < end; at = head.indexOf(firstByte, at + 1)) {
      if (startsRun(head, at, framing)) return { format, start: at };
    }
  }
  return undefined;
}

/** An MP3 encoder that can seek writes the number of frames into a first, silent one. Zero where it did not. */
export function mp3Seconds(head: Buffer): number {
  const frame = head.length >= 64 ? mpegFrame(head.readUInt32BE()) : undefined;
  if (!frame) return 0;
  if (head.toString('latin1', 36, 40) === 'VBRI') return head.readUInt32BE(50) * frame.seconds;
  const at = head.toString('latin1', 0, 42).search(/Xing|Info/);
  return at >= 0 && head.readUInt32BE(at + 4) & 1 ? head.readUInt32BE(at + 8) * frame.seconds : 0;
}
