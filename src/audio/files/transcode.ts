// Decodes a file by way of ffmpeg, and works out whether all of it was there. ffmpeg takes many files that are cut
// short for whole ones, and stops at the end of the first of several that were joined. So its output is compared with
// what the file's headers state, and each joined recording gets a run of its own.
import { type FileHandle, writeFile } from 'node:fs/promises';
import { type ContainerName, ContainerReader, type Flaws, isContainerName, NO_FLAWS } from '../containers/reader.js';
import { AudioError } from '../format.js';
import type { FileFormat } from '../sniff.js';
import { type AudioTrack, type FfmpegInput, probeAudio, processes, transcode } from './ffmpeg.js';
import type { DecodedAudio, FileOptions } from './output.js';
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

interface FfmpegJob {
  readonly format: FileFormat;
  readonly options: FileOptions;
  readonly output: DecodedAudio;
}

/** Returns the number of ffmpeg's complaints. */
async function* convert(
  source: FfmpegInput,
  { format, options, output }: FfmpegJob,
  track?: AudioTrack,
): AsyncGenerator<Int16Array[], number> {
  const { sampleRate, signal, declared } = options;
  const outcome = { failed: false, complaints: 0 };
  const wav = transcode({ source, format, track, sampleRate, signal, outcome });
  yield* output.decode(wav, { multichannel: declared?.multichannel });
  if (outcome.failed)
    throw new AudioError('undecodable', `the ${format.name} file is damaged, breaks off or has no audio`);
  return outcome.complaints;
}

const unreadable = ({ name }: FileFormat): AudioError => new AudioError('undecodable', `the ${name} file is damaged`);

const tooManyRecordings = (): AudioError =>
  new AudioError('too-large', `the file joins more than ${MAX_RECORDINGS} recordings`);

const shortfall = (stated: number, decoded: number): number =>
  stated - decoded > PADDING_SECONDS ? 1 - decoded / stated : 0;

/** ffmpeg also complains of a tag at the end, so complaints are ignored if the decoded length is the stated one. */
const isDamaged = (complaints: number, stated: number, decoded: number): boolean =>
  complaints > 0 && !(stated > 0 && Math.abs(stated - decoded) <= PADDING_SECONDS);

async function* decodeChain(upload: Upload, name: ContainerName, job: FfmpegJob): AsyncGenerator<Int16Array[], Flaws> {
  let damage: AudioError | undefined;
  for (let recordings = 0; recordings < MAX_RECORDINGS; recordings++) {
    const reader = new ContainerReader(name);
    const complaints = yield* convert(nextRecording(upload, reader), job);
    const { flaws, restarts } = reader;
    damage ??= flaws.damage;
    if (complaints > (name === 'WAV' ? WAV_PADDING_COMPLAINTS : 0)) damage ??= unreadable(job.format);
    if (restarts === 0) return { ...flaws, damage };
  }
  throw tooManyRecordings();
}

async function* decodePiped(upload: Upload, head: Buffer, job: FfmpegJob): AsyncGenerator<Int16Array[], Flaws> {
  const { format, output } = job;
  if (isContainerName(format.name)) return yield* decodeChain(upload, format.name, job);
  const complaints = yield* convert(upload, job);
  const stated = statedSeconds(head, format);
  const damage = isDamaged(complaints, stated, output.seconds) ? unreadable(format) : undefined;
  return { ...NO_FLAWS, missingShare: shortfall(stated, output.seconds), damage };
}

async function* decodeStored(file: FileHandle, job: FfmpegJob): AsyncGenerator<Int16Array[], Flaws> {
  const { format, options, output } = job;
  let flaws = NO_FLAWS;
  let recordings = 0;
  for await (const recording of recordingsIn(file, format)) {
    if (++recordings > MAX_RECORDINGS) throw tooManyRecordings();
    const { track, tracks } = await probeAudio(recording, format, options.signal);
    const startSeconds = output.seconds + track.lateSeconds;
    const complaints = yield* convert(recording, job, track);
    const seconds = output.seconds - startSeconds;
    const { statedBytes, start, end } = recording;
    let missingShare = 0;
    if (statedBytes) missingShare = Math.max(0, 1 - (end - start) / statedBytes);
    // ffprobe's length may be an estimate, so it counts only beside a complaint.
    else if (statedBytes === undefined && complaints > 0) missingShare = shortfall(track.seconds, seconds);
    const damage = flaws.damage ?? (isDamaged(complaints, track.seconds, seconds) ? unreadable(format) : undefined);
    flaws = { ...NO_FLAWS, missingShare, damage, audioTracks: Math.max(flaws.audioTracks, tracks) };
  }
  return flaws;
}

/** Decodes the rest of an upload with ffmpeg, and returns what it lacked. */
export async function* decodeWithFfmpeg(
  upload: Upload,
  asSent: boolean,
  job: FfmpegJob,
): AsyncGenerator<Int16Array[], Flaws> {
  const { format, options } = job;
  const { host, signal } = options;
  const head = await upload.peek(PIPED_HEAD_BYTES);
  const ownFile = format.piped || host ? undefined : await openTempFile();
  let release: (() => void) | undefined;
  try {
    if (ownFile) await writeFile(ownFile, upload);
    const file = format.piped ? undefined : (ownFile ?? (await host?.store(upload, asSent)));
    await host?.admit();
    release = await processes.enter(host?.owner ?? '', signal);
    return yield* file ? decodeStored(file, job) : decodePiped(upload, head, job);
  } finally {
    release?.();
    await ownFile?.close();
  }
}
