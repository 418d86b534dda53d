// Runs ffmpeg and ffprobe on a tenant's file, within limits on their number, their time and what they may open.
import { spawn } from 'node:child_process';
import type { FileHandle } from 'node:fs/promises';
import { addAbortSignal, Readable, type Writable } from 'node:stream';
import { FairQueue } from '../../queue/fair-queue.js';
import { AudioError, type FileFormat } from '../format.js';
import { holeFilters } from '../holes.js';
import type { Blocks, DecodedAudio, FileOptions } from './output.js';

const MAX_CPU_SECONDS = 1800;
const MAX_ALLOCATION_BYTES = 256 * 1024 * 1024;
const MAX_PROBE_OUTPUT = 64 * 1024;
/** With neither input nor output for this long, while output is wanted, the process is stopped. */
const STALL_MS = 60_000;
/** Up to this score, ffmpeg itself calls its choice of a format a possible misdetection. */
const DOUBTFUL_SCORE = 25;

/** A playlist, or a page that was saved in a file's place. No audio format starts with this much text. */
const TEXT = /^[\s -~]{20}/;
/** Valid tags have been skipped by now. ffprobe would skip others too, and read a playlist behind them. */
const INVALID_TAG = /^ID3/;
/**
 * ffprobe takes quiet raw audio for the first three, which have no header. `mlv` looks for more files beside its own,
 * and `sbg` is a script that makes hours of tones from a few lines.
 */
const REFUSED_DEMUXERS = ['gsm', 'amrnb', 'amrwb', 'mlv', 'sbg'];

const COMPLAINT = /\[(error|fatal)\]|corrupt/gi;
/** ffmpeg's AMR decoders complain of each frame of silence, so there only the container's complaints count. */
const AMR_COMPLAINT = /partial file|packet corrupt/gi;

/** What the sender is told about a file that each program fails on. */
const FAILURES = { ffmpeg: 'is damaged, breaks off or has no audio', ffprobe: 'is damaged or breaks off' };

const MAX_RUNNING = 12;
/** Processes beyond this many are kept for owners that have none running. */
const MAX_SHARED = 8;

/** Each use of ffmpeg or ffprobe waits here first. */
export const processes: FairQueue = new FairQueue(
  (owner) => processes.running() < (processes.running(owner) > 0 ? MAX_SHARED : MAX_RUNNING),
);

/** One of a stored file's audio tracks. */
interface AudioTrack {
  readonly index: number;
  readonly codec: string;
  /** Its stated length, or zero. */
  readonly seconds: number;
  /** How long after the file's first track it starts. */
  readonly lateSeconds: number;
  /** How many the file has. */
  readonly count: number;
}

/** The bytes of one recording in a stored file. */
interface Recording {
  readonly file: FileHandle;
  readonly start: number;
  readonly end: number;
}

/** A file for a process to read. */
interface Input {
  readonly source: Recording | AsyncIterable<Uint8Array>;
  /** Unknown only to the probe that is to find it. */
  readonly format?: FileFormat;
  readonly signal: AbortSignal | undefined;
  onLog?(text: string): void;
}

/**
 * The file is the process's standard input. A process that reads a pipe can open no file and no address. One that reads a
 * stored file gets a single demuxer, which has a signature here or has already found audio in a pipe.
 */
function inputFlags({ source, format }: Input): string[] {
  const seekable = 'file' in source;
  return [
    ['-loglevel', 'level+repeat+warning', '-max_alloc', `${MAX_ALLOCATION_BYTES}`, '-threads', '1'],
    ['-protocol_whitelist', seekable ? 'subfile,file' : 'pipe'],
    format ? ['-format_whitelist', format.demuxer, '-f', format.demuxer] : [],
    ['-i', seekable ? `subfile,,start,${source.start},end,${source.end},,:/dev/stdin` : 'pipe:0'],
  ].flat();
}

/** Writes for as long as the process reads, and then reads the source to its end all the same, to learn if it is whole. */
async function feed(source: AsyncIterable<Uint8Array>, stdin: Writable, progress: () => boolean): Promise<void> {
  stdin.on('error', () => {}); // The process stopped reading. Its exit status says why.
  for await (const bytes of source) {
    if (!progress()) return;
    await new Promise((resolve) => stdin.write(bytes, resolve));
  }
  stdin.end();
}

/** Gives the process's output, and throws after it if the process failed. */
async function* run(program: keyof typeof FAILURES, flags: string[], input: Input): AsyncGenerator<Buffer> {
  const { source, signal } = input;
  const name = input.format?.name ?? 'unknown';
  const seekable = 'file' in source;
  const child = spawn(program, flags, {
    stdio: [seekable ? source.file.fd : 'pipe', 'pipe', 'pipe'],
    env: { PATH: process.env.PATH },
  });
  const ended = (event: string): Promise<number | Error | null> =>
    new Promise((resolve) => child.on('error', resolve).on(event, resolve));
  const [exited, logRead] = [ended('exit'), ended('close')];
  child.stderr?.setEncoding('latin1').on('data', (text) => input.onLog?.(text));
  const stdout = child.stdout as Readable;
  if (signal) addAbortSignal(signal, stdout);
  let state: 'waiting' | 'yielded' | 'done' = 'waiting';
  const watchdog = setTimeout(() => {
    if (state === 'waiting') stdout.destroy(new AudioError('undecodable', `the ${name} file stopped giving audio`));
  }, STALL_MS);
  const fed = seekable
    ? undefined
    : feed(source, child.stdin as Writable, () => state !== 'done' && !!watchdog.refresh());
  fed?.catch((error: Error) => stdout.destroy(error));
  try {
    for await (const bytes of stdout) {
      state = 'yielded';
      yield bytes;
      state = 'waiting';
      watchdog.refresh();
    }
    const status = await logRead;
    if (status instanceof Error) {
      if ((status as NodeJS.ErrnoException).code !== 'ENOENT') throw status;
      const advice = 'install ffmpeg, or send PCM WAV or Opus';
      throw new AudioError('unsupported', `decoding this ${name} file needs ${program}: ${advice}`);
    }
    if (status !== 0) throw new AudioError('undecodable', `the ${name} file ${FAILURES[program]}`);
    await fed;
  } finally {
    state = 'done';
    clearTimeout(watchdog);
    child.kill('SIGKILL');
    await exited;
  }
}

/** Decodes by way of WAV, and returns how often ffmpeg told of bytes that it could not read. */
export async function* transcode(
  source: Input['source'],
  format: FileFormat,
  output: DecodedAudio,
  track?: AudioTrack,
): Blocks<number> {
  const { sampleRate, signal, declared } = output.options;
  const isAmr = track?.codec.startsWith('amr');
  // Of the formats that are piped, and so not probed, only these have other tracks for the audio to start after.
  const lateSeconds = track?.lateSeconds ?? (['matroska', 'ogg'].includes(format.demuxer) ? undefined : 0);
  // AMR leaves out single frames of silence.
  const filter = holeFilters(sampleRate, lateSeconds, isAmr ? 0.01 : undefined);
  const flags = [
    ['-nostdin', '-timelimit', `${MAX_CPU_SECONDS}`, '-max_error_rate', '1'],
    format.bigEndian && track?.codec.endsWith('le') ? ['-c:a', track.codec.replace(/le$/, 'be')] : [],
    inputFlags({ source, format, signal }),
    // With no track named, ffmpeg takes the default one.
    track ? ['-map', `0:${track.index}`] : ['-vn', '-sn', '-dn'],
    ['-map_metadata', '-1', '-filter_threads', '1', '-af', filter],
    ['-ar', `${sampleRate}`, '-c:a', 'pcm_s16le', '-f', 'wav', 'pipe:1'],
  ];
  let complaints = 0;
  const onLog = (text: string): void => {
    complaints += text.match(isAmr ? AMR_COMPLAINT : COMPLAINT)?.length ?? 0;
  };
  const wav = run('ffmpeg', flags.flat(), { source, format, signal, onLog });
  yield* output.decode(wav, { multichannel: declared?.multichannel });
  return complaints;
}

type Timed = { duration?: string; start_time?: string };

interface Probed {
  format?: Timed & { format_name: string; probe_score: number };
  streams?: (Timed & { index: number; codec_name?: string; disposition?: { default: number } })[];
}

async function probe(input: Input): Promise<Probed> {
  const entries =
    'format=format_name,probe_score,duration,start_time:stream=index,codec_name,duration,start_time:stream_disposition=default';
  const flags = [...inputFlags(input), '-select_streams', 'a', '-show_entries', entries, '-of', 'json'];
  let json = '';
  for await (const bytes of run('ffprobe', flags, input)) {
    json += bytes.toString();
    if (json.length > MAX_PROBE_OUTPUT) throw new AudioError('too-large', 'the file has too many audio tracks');
  }
  return JSON.parse(json);
}

/**
 * Asks ffprobe about a file whose first bytes are in none of the usual formats. It must find audio in those bytes alone,
 * which rules out any format that only refers to other files.
 */
export async function probeFormat(head: Buffer, { host, signal }: FileOptions): Promise<FileFormat | undefined> {
  const start = head.toString('latin1');
  if (start === '' || TEXT.test(start) || INVALID_TAG.test(start)) return undefined;
  const release = await processes.enter(host?.owner ?? '', signal);
  const probing = probe({ source: Readable.from([head]), signal }).finally(release);
  const { format, streams } = await probing.catch((error): Probed => {
    if (error instanceof AudioError) return {};
    throw error;
  });
  const [demuxer] = format && format.probe_score > DOUBTFUL_SCORE ? format.format_name.split(',') : [];
  return demuxer && streams?.length && !REFUSED_DEMUXERS.includes(demuxer) ? { name: demuxer, demuxer } : undefined;
}

/** The audio track that a player would choose. */
export async function probeAudio(source: Recording, format: FileFormat, signal?: AbortSignal): Promise<AudioTrack> {
  const { format: whole, streams = [] } = await probe({ source, format, signal });
  const chosen = streams.find(({ disposition }) => disposition?.default) ?? streams[0];
  if (!chosen) throw new AudioError('undecodable', `the ${format.name} file has no audio track`);
  const seconds = Number(chosen.duration ?? whole?.duration ?? 0);
  const lateSeconds = Math.max(0, Number(chosen.start_time) - Number(whole?.start_time) || 0);
  return { index: chosen.index, codec: chosen.codec_name ?? '', seconds, lateSeconds, count: streams.length };
}
