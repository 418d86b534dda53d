// Decodes a file by way of ffmpeg, and works out whether all of it was there. ffmpeg takes many files that are cut
// short for whole ones, and stops at the end of the first of several that were joined. So its output is compared with
// what the file's headers state, and each joined recording gets a run of its own.
import { type FileHandle, writeFile } from 'node:fs/promises';
import { ContainerReader, type Flaws, isContainer, NO_FLAWS } from '../containers/reader.js';
import { AudioError, type FileFormat } from '../format.js';
import { probeAudio, processes, transcode } from './ffmpeg.js';
import type { Blocks, DecodedAudio } from './output.js';
import { recordingsIn, statedSeconds } from './recordings.js';
import { openTempFile, type Upload } from './upload.js';

/** An encoder's warm-up and padding count in a stated length, and are not decoded. */
const PADDING_SECONDS = 0.3;
/** What ffmpeg logs about the byte that pads a WAV file's odd number of blocks. */
const WAV_PADDING_COMPLAINTS = 4;
const PIPED_HEAD_BYTES = 64;
/** Each recording in a chain costs a process. */
const MAX_RECORDINGS = 1000;

/**
 * Gives the bytes of one recording, and leaves the upload at the next, since ffmpeg stops where a chain changes its codec
 * or rate. The reader sees them on the way.
 */
async function* nextRecording(upload: Upload, reader: ContainerReader): AsyncGenerator<Uint8Array> {
  for await (const bytes of upload) {
    let taken = 0;
    while (taken < bytes.length && reader.restarts === 0) taken += reader.push(bytes.subarray(taken));
    if (reader.restarts > 0) {
      upload.unread(Buffer.concat([reader.opening, bytes.subarray(taken)]));
      yield bytes.subarray(0, Math.max(0, taken - reader.opening.length));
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
    if (reader.restarts === 0) return { ...reader.flaws, damage };
  }
  throw tooManyRecordings();
}

async function* decodeStored(file: FileHandle, format: FileFormat, output: DecodedAudio): Blocks<Flaws> {
  let flaws = NO_FLAWS;
  let recordings = 0;
  for await (const recording of recordingsIn(file, format)) {
    if (++recordings > MAX_RECORDINGS) throw tooManyRecordings();
    const track = await probeAudio(recording, format, output.options.signal);
    const startSeconds = output.seconds + track.lateSeconds;
    const complaints = yield* transcode(recording, format, output, track);
    const seconds = output.seconds - startSeconds;
    const { statedBytes, start, end } = recording;
    let missingShare = 0;
    if (statedBytes) missingShare = Math.max(0, 1 - (end - start) / statedBytes);
    // ffprobe's length may be an estimate, so it counts only beside a complaint.
    else if (statedBytes === undefined && complaints > 0) missingShare = shortfall(track.seconds, seconds);
    const damage = flaws.damage ?? (isDamaged(complaints, track.seconds, seconds) ? unreadable(format) : undefined);
    flaws = { ...NO_FLAWS, missingShare, damage, audioTracks: Math.max(flaws.audioTracks, track.count) };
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
    const file = format.piped ? undefined : (ownFile ?? (await host?.store(upload, upload.asSent)));
    await host?.admit();
    release = await processes.enter(host?.owner ?? '', signal);
    return yield* file ? decodeStored(file, format, output) : decodePiped(upload, head, format, output);
  } finally {
    release?.();
    await ownFile?.close();
  }
}
