// Decodes a whole file as it arrives. `identify` finds its format from its first bytes. PCM and Opus then go through the
// same `LiveDecoder` as a call's audio, and need no ffmpeg. Any other format goes through ffmpeg first, whose output is
// WAV for that decoder. Either way gives the file's `Flaws`, and `judge` makes a refusal or warnings of them.
import { setImmediate } from 'node:timers/promises';
import { type Flaws, isContainer } from '../containers/reader.js';
import { AudioError, type FileFormat, ForeignCodecError, rawLayout } from '../format.js';
import { formatBySignature, ID3, MP3, SIGNATURE_BYTES, SNIFF_BYTES, sniff, startsMp3Frame } from '../sniff.js';
import { probeFormat } from './ffmpeg.js';
import { type Blocks, DecodedAudio, type FileOptions } from './output.js';
import { decodeWithFfmpeg } from './transcode.js';
import { Upload } from './upload.js';

const ID3_HEADER_BYTES = 10;
const APE_HEADER_BYTES = 32;
/** More zeros than any format starts with. */
const PADDING = Buffer.alloc(8);
/** How much is kept for ffmpeg to start again from, should the header name a codec that only it decodes. */
const MAX_HEADER_BYTES = 512 * 1024;
/** A file that lacks more than this of what its header promises is a broken upload. */
const MAX_MISSING_SECONDS = 1;
/** Less than this is a length that was rounded or miscounted. */
const UNNOTICED_SECONDS = 0.01;

/** Their buffers must not be reused. */
type Bytes = AsyncIterable<Uint8Array>;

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
async function identify(upload: Upload, isRaw: boolean, options: FileOptions): Promise<FileFormat | undefined> {
  let tagged = false;
  for (;;) {
    const start = await upload.peek(SIGNATURE_BYTES);
    const signed = formatBySignature(start);
    if (signed) return signed;
    const tag = tagBytes(start);
    if (tag > 0) await upload.skip(tag);
    else if ((tagged || !isRaw) && start.subarray(0, PADDING.length).equals(PADDING)) await upload.skip('zeros');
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

/** Returns nothing, with the upload back at its start, if the codec is one for ffmpeg. */
async function* decodeInProcess(upload: Upload, output: DecodedAudio): Blocks<Flaws | undefined> {
  let header: Uint8Array[] | undefined = [];
  let headerBytes = 0;
  async function* remembered(): AsyncGenerator<Uint8Array> {
    for await (const bytes of upload) {
      headerBytes += bytes.length;
      if (headerBytes > MAX_HEADER_BYTES || output.seconds > 0) header = undefined;
      header?.push(bytes);
      yield bytes;
    }
  }
  try {
    return yield* output.decode(remembered());
  } catch (error) {
    if (!(error instanceof ForeignCodecError)) throw error;
    if (output.seconds > 0) throw new AudioError('unsupported', 'the codec changes partway: send each recording alone');
    if (!header) throw new AudioError('too-large', `the codec is not named in the first ${MAX_HEADER_BYTES} bytes`);
    upload.unread(Buffer.concat(header));
    return undefined;
  }
}

/** Throws if too much of a file is missing, and otherwise gives a warning for each part that was not decoded. */
function* judge(name: string, seconds: number, flaws: Flaws): Generator<string> {
  const { missingShare, brokenOff, damage, audioTracks } = flaws;
  const missingSeconds = missingShare < 1 ? (seconds * missingShare) / (1 - missingShare) : Number.POSITIVE_INFINITY;
  if (missingSeconds > MAX_MISSING_SECONDS || (seconds === 0 && (brokenOff || missingShare > 0))) {
    throw new AudioError('undecodable', `the ${name} file breaks off before its end`);
  }
  if (seconds === 0 && damage) throw damage;
  if (seconds === 0 && name !== 'WAV') throw new AudioError('undecodable', `the ${name} file has no audio`);
  if (missingShare > 0 ? missingSeconds > UNNOTICED_SECONDS : brokenOff) {
    yield `the ${name} file breaks off: it was transcribed as far as it goes`;
  }
  if (damage) yield `part of the ${name} file could not be read, and was skipped`;
  if (audioTracks > 1) yield `the file has ${audioTracks} audio tracks: only the default one was transcribed`;
}

/**
 * Decodes a file to PCM16: a block for each channel, all of one length, or without `multichannel` one block that mixes
 * them. The blocks are the caller's to keep, and the file is read only as fast as they are taken. A file that breaks off
 * throws after its last block, so nothing is whole until the end.
 */
export async function* decodeChannels(source: Bytes, options: FileOptions, multichannel = true): Blocks {
  const upload = new Upload(source, options.signal);
  try {
    const isRaw = rawLayout({ ...options.declared, multichannel }, 'file') !== undefined;
    const declared = isRaw ? { ...options.declared, multichannel } : { multichannel };
    const output = new DecodedAudio({ ...options, declared });
    if ((await upload.peek(1)).length === 0) throw new AudioError('undecodable', 'the file is empty');
    const format = await identify(upload, isRaw, options);
    if (!format) {
      yield* output.decode(upload);
      return;
    }
    const ownFlaws = isContainer(format) ? yield* decodeInProcess(upload, output) : undefined;
    const flaws = ownFlaws ?? (yield* decodeWithFfmpeg(upload, format, output));
    for (const warning of judge(format.name, output.seconds, flaws)) options.onWarning?.(warning);
  } finally {
    upload.close();
  }
}

/** As `decodeChannels`, mixed to mono. */
export async function* decodeFile(source: Bytes, options: FileOptions): AsyncGenerator<Int16Array> {
  for await (const blocks of decodeChannels(source, options, false)) yield* blocks;
}
