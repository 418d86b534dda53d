// Tells a format by its first bytes: a signature at the start or, failing that, a run of frames.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: signatures are bytes.

import { OGG } from './containers/ogg.js';
import { WAV } from './containers/wav.js';
import { WEBM } from './containers/webm.js';
import { type FileFormat, notLive, piped, stored } from './format.js';
import { findFrames, MP3 } from './frames.js';

/** Enough of a stream to find a signature. */
export const SIGNATURE_BYTES = 32;
/** The usual formats show their signature within this many bytes. */
const MIN_SIGNATURE_BYTES = 16;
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

/** The format of a stream that starts with these bytes, and how many come before it. Raw audio never matches. */
export function sniff(head: Buffer): { format: FileFormat; start: number } | undefined {
  const format = formatBySignature(head);
  return format ? { format, start: 0 } : findFrames(head);
}

/**
 * Watches the start of a stream for a format that cannot be decoded live. It works on a copy, so raw audio is never
 * held back while there is doubt.
 */
export class FormatWatch {
  #head: Buffer = Buffer.alloc(0);
  #checkAt = 0;
  #seen = 0;

  /** Whether a format that has a signature would have been found by now. */
  get hasSignatureBytes(): boolean {
    return this.#seen >= MIN_SIGNATURE_BYTES;
  }

  /** Tells when it has seen all that it needs. */
  push(bytes: Uint8Array): 'done' | undefined {
    this.#seen += bytes.length;
    this.#head = Buffer.concat([this.#head, bytes]);
    // Padding in front does not count, however long it is. Four zeros may belong to the format.
    const zeros = this.#head.findIndex((byte) => byte !== 0);
    if (zeros < 0 || zeros > SIGNATURE_BYTES) this.#head = this.#head.subarray(zeros < 0 ? -4 : zeros - 4);
    if (this.#head.length > SIGNATURE_BYTES && this.#head.length < this.#checkAt) return undefined;
    this.#checkAt = Math.min(2 * this.#head.length, SNIFF_BYTES);
    this.check();
    return this.#head.length >= SNIFF_BYTES ? 'done' : undefined;
  }

  /** Throws if the bytes so far are in such a format. */
  check(): void {
    const tagged = ID3.test(this.#head.toString('latin1', 0, SIGNATURE_BYTES));
    const format = tagged ? MP3 : sniff(this.#head)?.format;
    if (format) throw notLive(format.name);
  }
}
