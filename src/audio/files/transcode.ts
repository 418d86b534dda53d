import { type FileHandle, writeFile } from 'node:fs/promises';
import type { Parse, Track } from '../containers/parser.js';
import { type ContainerName, ContainerReader, type Flaws, isContainerName, NO_FLAWS } from '../containers/reader.js';
import { AudioError } from '../format.js';
import type { FileFormat } from '../sniff.js';
import { type AudioTrack, probeAudio, type Source, takeTurn, transcode } from './ffmpeg.js';
import type { DecodedAudio, FileOptions } from './output.js';
import { type Recording, recordingsIn, statedSeconds } from './recordings.js';
import type { Upload } from './upload.js';
import { openTempFile } from './upload.js';

/** An encoder's warm-up and padding count in a stated length, and are not decoded. */
const PADDING_SECONDS = 0.3;
/** What ffmpeg logs about the byte that pads a WAV file's odd number of blocks. */
const WAV_PADDING_COMPLAINTS = 4;
const PIPED_HEAD_BYTES = 64;
/** Each recording in a chain costs a process. */
const MAX_RECORDINGS = 1000;

/** Follows a container on its way to ffmpeg, which takes most files that stop short for whole ones. */
class Follower implements Track {
  state: Track['state'] = 'header';
  readonly reader: ContainerReader;

  constructor(name: ContainerName) {
    this.reader = new ContainerReader(name, this);
  }

  /** Gives one recording, and leaves the upload at the next. ffmpeg stops where a chain changes its codec or rate. */
  async *follow(upload: Upload): AsyncGenerator<Uint8Array> {
    const { reader } = this;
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

  damaged(error: AudioError): void {
    this.reader.noteDamage(error);
  }

  openPcm(): void {}
  pcm(): void {}
  foreign(): void {}
  *openOpus(): Parse {}
  *opus(): Parse {}
  *reach(): Parse {}
}

export interface FfmpegJob {
  readonly format: FileFormat;
  readonly options: FileOptions;
  readonly output: DecodedAudio;
}

/** Returns the number of ffmpeg's complaints. */
async function* convert(
  source: Source,
  { format, options, output }: FfmpegJob,
  track?: AudioTrack,
): AsyncGenerator<Int16Array[], number> {
  const { sampleRate, signal, declared } = options;
  const outcome = { failed: false, complaints: 0 };
  const wav = transcode({ source, format, name: format.name, track, sampleRate, signal, outcome });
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

async function* decodeChain(upload: Upload, name: ContainerName, job: FfmpegJob): AsyncGenerator<Int16Array[], Flaws> {
  let damage: AudioError | undefined;
  for (let recordings = 0; recordings < MAX_RECORDINGS; recordings++) {
    const follower = new Follower(name);
    const complaints = yield* convert(follower.follow(upload), job);
    const { flaws, restarts } = follower.reader;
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
  // ffmpeg also complains of a tag at the end. Where just the stated audio came, that is all that it was.
  const complete = stated > 0 && Math.abs(stated - output.seconds) <= PADDING_SECONDS;
  const damage = complaints > 0 && !complete ? unreadable(format) : undefined;
  return { ...NO_FLAWS, missingShare: shortfall(stated, output.seconds), damage };
}

async function* decodeStored(file: FileHandle, job: FfmpegJob): AsyncGenerator<Int16Array[], Flaws> {
  let all = NO_FLAWS;
  let recordings = 0;
  for await (const recording of recordingsIn(file, job.format)) {
    if (++recordings > MAX_RECORDINGS) throw tooManyRecordings();
    const flaws = yield* decodeRecording(recording, job);
    const audioTracks = Math.max(all.audioTracks, flaws.audioTracks);
    all = { ...flaws, damage: all.damage ?? flaws.damage, audioTracks };
  }
  return all;
}

async function* decodeRecording(recording: Recording, job: FfmpegJob): AsyncGenerator<Int16Array[], Flaws> {
  const { format, options, output } = job;
  const { track, tracks } = await probeAudio(recording, format, options.signal);
  const startSeconds = output.seconds + track.lateSeconds;
  const complaints = yield* convert(recording, job, track);
  const seconds = output.seconds - startSeconds;
  const { statedBytes, start, end } = recording;
  let missingShare = 0;
  if (statedBytes) missingShare = Math.max(0, 1 - (end - start) / statedBytes);
  // ffprobe's length may be an estimate, so it counts only beside a complaint.
  else if (statedBytes === undefined && complaints > 0) missingShare = shortfall(track.seconds, seconds);
  const complete = Math.abs(track.seconds - seconds) <= PADDING_SECONDS;
  const damage = complaints > 0 && !complete ? unreadable(format) : undefined;
  return { ...NO_FLAWS, missingShare, damage, audioTracks: tracks };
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
  let endTurn: (() => void) | undefined;
  try {
    if (ownFile) await writeFile(ownFile, upload);
    const file = format.piped ? undefined : (ownFile ?? (await host?.store(upload, asSent)));
    await host?.admit();
    endTurn = await takeTurn(host?.owner, signal);
    return yield* file ? decodeStored(file, job) : decodePiped(upload, head, job);
  } finally {
    endTurn?.();
    await ownFile?.close();
  }
}
