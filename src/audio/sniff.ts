// Tells a format by its first bytes: a signature at the start or, failing that, a run of frames.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: signatures are bytes.

import { OGG } from './containers/ogg.js';
import { WAV } from './containers/wav.js';
import { WEBM } from './containers/webm.js';
import { type FileFormat, notLive, piped, stored } from './format.js';

/** Enough of a stream to find a signature. */
export const SIGNATURE_BYTES = 32;
/** Enough to find a run of frames. */
export const SNIFF_BYTES = 16 * 1024;

/** An ID3v2 tag's header. */
export const ID3 = /^ID3[\x02-\x04]\0.[\0-\x7f]{4}/s;

/**
 * ffprobe is asked about any other format, but not for a call, nor for a file that is declared as raw audio. There a
 * format that is missing here would be heard as noise. Each signature fixes at least 32 bits, which raw audio does not
 * match by chance. They are matched against Latin-1.
 */
const SIGNATURES: readonly (readonly [RegExp, FileFormat])[] = [
  [/^(RIFF|RF64|BW64)....WAVE/s, WAV],
  [/^\x1aE\xdf\xa3/, WEBM],
  [/^OggS\0/, OGG],
  [/^fLaC[\0\x80]/, piped('FLAC', 'flac')],
  [/^#!AMR/, stored('AMR', 'amr')],
  [/^....(ftyp|styp|moov|moof|mdat|sidx)|^\0...(wide|free|skip|pnot)/s, stored('MP4', 'mov')],
  [/^RIFX....WAVE/s, { ...stored('WAV', 'wav'), bigEndian: true }],
  [/^RIFF....AVI/s, stored('AVI', 'avi')],
  [/^RIFF....XWMA/s, stored('xWMA', 'xwma')],
  [/^RIFF....QLCM/s, stored('QCP', 'qcp')],
  [/^riff\x2e\x91\xcf\x11/, stored('Wave64', 'w64')],
  [/^FORM....AIF[FC]/s, stored('AIFF', 'aiff')],
  [/^FORM....(8SVX|16SV|MAUD)|^FRM8/s, stored('IFF', 'iff')],
  [/^\.snd\0/, stored('AU', 'au')],
  [/^caff\0\x01/, stored('CAF', 'caf')],
  [/^\x30\x26\xb2\x75\x8e\x66\xcf\x11/, stored('WMA', 'asf')],
  [/^FLV\x01/, stored('FLV', 'flv')],
  [/^[FC]WS[\x04-\x30]...\0/s, stored('SWF', 'swf')],
  [/^\0\0\x01\xba[\x21-\x7f]/, stored('MPEG', 'mpeg')],
  [/^\x06\x0e\x2b\x34\x02\x05/, stored('MXF', 'mxf')],
  [/^nut\/multimedia/, stored('NUT', 'nut')],
  [/^\xb7\xd8\0\x20\x37\x49/, stored('WTV', 'wtv')],
  [/^\x1f\x07\0[\x3f\xbf]/, stored('DV', 'dv')],
  [/^\.RMF|^\.ra\xfd/, stored('RealMedia', 'rm')],
  [/^wvpk/, stored('WavPack', 'wv')],
  [/^TTA1/, stored('TTA', 'tta')],
  [/^MAC ..\0\0/s, stored('APE', 'ape')],
  [/^tBaK/, stored('TAK', 'tak')],
  [/^ajkg/, stored('Shorten', 'shn')],
  [/^MPCK/, stored('Musepack', 'mpc8')],
  [/^MP\+[\x07\x17]/, stored('Musepack', 'mpc')],
  [/^DSD \x1c/, stored('DSF', 'dsf')],
  [/^\x7f\xfe\x80\x01[\xfc-\xff]/, stored('DTS', 'dts')],
  [/^....\xf8\x72\x6f\xba/s, stored('TrueHD', 'truehd')],
  [/^....\xf8\x72\x6f\xbb/s, stored('MLP', 'mlp')],
  [/^NIST_1A/, stored('NIST SPHERE', 'nistsphere')],
  [/^Creative Voice/, stored('VOC', 'voc')],
  [/^\.SoX|^XoS\./, stored('SoX', 'sox')],
  [/^\x64\xa3[\x01-\x04]\0|^\0[\x01-\x04]\xa3\x64/, stored('IRCAM', 'ircam')],
  [/^[\x02\x03]dss/, stored('DSS', 'dss')],
  [/^#!iLBC/, stored('iLBC', 'ilbc')],
  [/^EA3[\x01-\x03]\0|^ea3\x03\0/, stored('OMA', 'oma')],
  [/^MMMD/, stored('SMAF', 'mmf')],
  [/^2BIT/, stored('AVR', 'avr')],
  [/^PVF1\n/, stored('PVF', 'pvf')],
  [/^ paf\0|^fap \0/, stored('PAF', 'epaf')],
  [/^ALawSoundFile/, stored('WVE', 'wve')],
  [/^\xc0\xde\xc2\0/, stored('Codec 2', 'codec2')],
];

export function formatBySignature(head: Buffer): FileFormat | undefined {
  const text = head.toString('latin1', 0, SIGNATURE_BYTES);
  return SIGNATURES.find(([signature]) => signature.test(text))?.[1];
}

// Some formats are bare runs of frames, each with a sync word of a byte or two. Raw audio is full of those, so a format
// is known only by several frames in a row, each starting where the one before says that it ends.
const FRAME_HEADER_BYTES = 6;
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
    if (at + FRAME_HEADER_BYTES > head.length) return false;
    if ((head.readInt32BE(at) ^ head.readInt32BE(start)) & fixedBits) return false;
    const size = length(head, at);
    if (size < FRAME_HEADER_BYTES) return false;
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

/** The format of a stream that starts with these bytes, and how many come before it. Raw audio never matches. */
export function sniff(head: Buffer): { format: FileFormat; start: number } | undefined {
  const signed = formatBySignature(head);
  if (signed) return { format: signed, start: 0 };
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

/**
 * Watches the start of a stream for a format that cannot be decoded live. It works on a copy, so raw audio is never
 * held back while there is doubt.
 */
export class FormatWatch {
  seenBytes = 0;
  /** Null once it has seen all that it needs. */
  #head: Buffer | null = Buffer.alloc(0);
  #checkAt = 0;

  push(bytes: Uint8Array): void {
    if (!this.#head) return;
    this.seenBytes += bytes.length;
    this.#head = Buffer.concat([this.#head, bytes]);
    // Padding in front does not count, however long it is. Four zeros may belong to the format.
    const zeros = this.#head.findIndex((byte) => byte !== 0);
    if (zeros < 0 || zeros > SIGNATURE_BYTES) this.#head = this.#head.subarray(zeros < 0 ? -4 : zeros - 4);
    if (zeros < 0 || (this.#head.length > SIGNATURE_BYTES && this.#head.length < this.#checkAt)) return;
    this.#checkAt = Math.min(2 * this.#head.length, SNIFF_BYTES);
    this.check();
    if (this.#head.length >= SNIFF_BYTES) this.#head = null;
  }

  /** Throws if the bytes so far are in such a format. */
  check(): void {
    if (!this.#head) return;
    const tagged = ID3.test(this.#head.toString('latin1', 0, SIGNATURE_BYTES));
    const format = tagged ? MP3 : sniff(this.#head)?.format;
    if (format) throw notLive(format.name);
  }
}
