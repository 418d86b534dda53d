// Decodes a file by way of ffmpeg, and works out whether all of it was there. ffmpeg takes many files that are cut
// short for whole ones, and stops at the end of the first of several that were joined. So its output is compared with
// what the file's headers state, and each joined recording gets a run of its own.
import { type FileHandle, writeFile } from 'node:fs/promises';
import { ContainerReader, type Flaws, isContainer, isPlaceholder, NO_FLAWS } from '../containers/reader.js';
import { AudioError, type FileFormat } from '../format.js';
import { formatBySignature, mp3Seconds } from '../sniff.js';
import { probeAudio, processes, transcode } from './ffmpeg.js';
import type { Blocks, DecodedAudio } from './output.js';
import { openTempFile, type Upload } from './upload.js';

/** An encoder's warm-up and padding count in a stated length, and are not decoded. */
const PADDING_SECONDS = 0.3;
/** What ffmpeg logs about the byte that pads a WAV file's odd number of blocks. */
const WAV_PADDING_COMPLAINTS = 4;
const PIPED_HEAD_BYTES = 64;
/** Each recording in a chain costs a process. */
const MAX_RECORDINGS = 1000;
/** Two for each second of the longest fragmented file, with room to spare. */
const MAX_BOXES = 500_000;
const BOX_HEADER_BYTES = 16;
const MAGIC_BYTES = 4;
/** Enough of a file's start to find its stated length in. */
const STATED_LENGTH_BYTES = 8192;
const ASF_FILE_PROPERTIES = Buffer.from('a1dcab8c47a9cf118ee400c00c205365', 'hex');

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
function statedSeconds(head: Buffer, { demuxer }: FileFormat): number {
  if (demuxer === 'mp3') return mp3Seconds(head);
  if (demuxer !== 'flac' || head.length < 26) return 0;
  const samples = head.readUIntBE(21, 5) % 2 ** 36;
  return isPlaceholder(samples) ? 0 : samples / (head.readUIntBE(18, 3) >> 4) || 0;
}

async function read(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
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
  const at = after.indexOf(head.subarray(0, MAGIC_BYTES));
  return at >= 0 && formatBySignature(after.subarray(at))?.demuxer === demuxer ? from + at : undefined;
}

/**
 * Gives the bytes of one recording, and leaves the upload at the next, since ffmpeg stops where a chain changes its codec
 * or rate. The reader sees them on the way.
 */
async function* nextRecording(upload: Upload, reader: ContainerReader): AsyncGenerator<Uint8Array> {
  for await (const bytes of upload) {
    let taken = 0;
    while (taken < bytes.length && !reader.reopening) taken += reader.push(bytes.subarray(taken));
    if (reader.reopening) {
      upload.unread(Buffer.concat([reader.reopening, bytes.subarray(taken)]));
      yield bytes.subarray(0, Math.max(0, taken - reader.reopening.length));
      return;
    }
    yield bytes;
  }
}

const unreadable = ({ name }: FileFormat): AudioError => new AudioError('undecodable', `the ${name} file is damaged`);

const tooManyRecordings = (): AudioError =>
  new AudioError('too-large', `the file joins more than ${MAX_RECORDINGS} recordings`);

const shortfall = (stated: number, decoded: number): number =>
  stated - decoded > PADDING_SECONDS ? 1 - decoded / stated : 0;

/** ffmpeg also complains of a tag at the end, so complaints are ignored if the decoded length is the stated one. */
const isDamaged = (complaints: number, stated: number, decoded: number): boolean =>
  complaints > 0 && !(stated > 0 && Math.abs(stated - decoded) <= PADDING_SECONDS);

async function* decodePiped(upload: Upload, head: Buffer, format: FileFormat, output: DecodedAudio): Blocks<Flaws> {
  if (!isContainer(format)) {
    const stated = statedSeconds(head, format);
    const complaints = yield* transcode(upload, format, output);
    const damage = isDamaged(complaints, stated, output.seconds) ? unreadable(format) : undefined;
    return { ...NO_FLAWS, missingShare: shortfall(stated, output.seconds), damage };
  }
  let damage: AudioError | undefined;
  for (let recordings = 0; recordings < MAX_RECORDINGS; recordings++) {
    const reader = new ContainerReader(format);
    const complaints = yield* transcode(nextRecording(upload, reader), format, output);
    damage ??= reader.flaws.damage;
    if (complaints > (format.name === 'WAV' ? WAV_PADDING_COMPLAINTS : 0)) damage ??= unreadable(format);
    if (!reader.reopening) return { ...reader.flaws, damage };
  }
  throw tooManyRecordings();
}

async function* decodeStored(file: FileHandle, format: FileFormat, output: DecodedAudio): Blocks<Flaws> {
  const { size } = await file.stat();
  let flaws = NO_FLAWS;
  for (let start = 0, recordings = 1; start < size; recordings++) {
    if (recordings > MAX_RECORDINGS) throw tooManyRecordings();
    const head = await read(file, start, STATED_LENGTH_BYTES);
    const stated = statedBytes(head, format);
    let end = size;
    if (format.demuxer === 'mov') end = (await nextMovie(file, start, size)) ?? size;
    else if (stated) end = (await nextHeader(file, start + stated, head, format.demuxer)) ?? size;

    const track = await probeAudio({ file, start, end }, format, output.options.signal);
    const startSeconds = output.seconds + track.lateSeconds;
    const complaints = yield* transcode({ file, start, end }, format, output, track);
    const seconds = output.seconds - startSeconds;
    let missingShare = 0;
    if (stated) missingShare = Math.max(0, 1 - (end - start) / stated);
    // ffprobe's length may be an estimate, so it counts only beside a complaint.
    else if (stated === undefined && complaints > 0) missingShare = shortfall(track.seconds, seconds);
    const damage = flaws.damage ?? (isDamaged(complaints, track.seconds, seconds) ? unreadable(format) : undefined);
    flaws = { ...NO_FLAWS, missingShare, damage, audioTracks: Math.max(flaws.audioTracks, track.count) };
    start = end;
  }
  return flaws;
}

/** Decodes the rest of an upload with ffmpeg, and returns what it lacked. */
export async function* decodeWithFfmpeg(upload: Upload, format: FileFormat, output: DecodedAudio): Blocks<Flaws> {
  const { host, signal } = output.options;
  // Awaited before the file takes a place, since only a running process is watched for a stall.
  const head = await upload.peek(PIPED_HEAD_BYTES);
  const ownFile = format.piped || host ? undefined : await openTempFile();
  let release: (() => void) | undefined;
  try {
    if (ownFile) await writeFile(ownFile, upload);
    const file = format.piped ? undefined : (ownFile ?? (await host?.store(upload))?.handle);
    await host?.admit?.();
    release = await processes.enter(host?.owner ?? '', signal);
    return yield* file ? decodeStored(file, format, output) : decodePiped(upload, head, format, output);
  } finally {
    release?.();
    await ownFile?.close();
  }
}
