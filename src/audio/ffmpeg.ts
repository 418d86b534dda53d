import { spawn } from 'node:child_process';
import { type FileHandle, writeFile } from 'node:fs/promises';
import { addAbortSignal, type Readable, type Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { AudioError } from './errors.js';
import type { FormatName } from './sniff.js';
import { openTempFile } from './temp-file.js';

const MAX_RUNNING = 12;
/** The rest are kept for owners that have none running. */
const MAX_SHARED = 8;
const MAX_WAIT_MS = 10_000;
const MAX_CPU_SECONDS = 1800;
const MAX_ALLOCATION_BYTES = 256 * 1024 * 1024;
/** With neither input nor output for this long, while output is wanted, ffmpeg is stopped. */
const STALL_MS = 60_000;

/** None of these follows a reference to another file. */
const DEMUXERS: Record<FormatName, string> = {
  WAV: 'wav',
  WebM: 'matroska',
  Ogg: 'ogg',
  FLAC: 'flac',
  M4A: 'mov',
  AAC: 'aac',
  MP3: 'mp3',
};

/** What a server decides about the disk and the processes that a file would take. Either refuses by throwing. */
export interface FfmpegHost {
  /** Whose file it is. */
  readonly owner: string;
  /** Puts a file on disk, where it stays the host's to close. `asSent` means that no tag was cut from its start. */
  store(bytes: AsyncIterable<Uint8Array>, asSent: boolean): Promise<FileHandle>;
  /** Comes before the file waits for a process. */
  admit(): Promise<unknown>;
}

export interface FfmpegJob {
  readonly format: FormatName;
  readonly tagged: boolean;
  readonly sampleRate: number;
  readonly host: FfmpegHost | undefined;
  readonly signal: AbortSignal | undefined;
}

const running = new Set<FfmpegJob>();

async function takeTurn(job: FfmpegJob): Promise<void> {
  const hasRoom = (): boolean =>
    running.size < ([...running].some(({ host }) => host?.owner === job.host?.owner) ? MAX_SHARED : MAX_RUNNING);
  for (const deadline = performance.now() + MAX_WAIT_MS; !hasRoom(); await sleep(100)) {
    job.signal?.throwIfAborted();
    if (performance.now() > deadline)
      throw new AudioError('busy', 'too many compressed files are being decoded: try again');
  }
  running.add(job);
}

function commandLine({ format, sampleRate }: FfmpegJob, seekable: boolean): string[] {
  return [
    ['-nostdin', '-loglevel', 'quiet', '-timelimit', `${MAX_CPU_SECONDS}`, '-max_alloc', `${MAX_ALLOCATION_BYTES}`],
    // Ordinary MP3 files have tags and padding between their frames, which ffmpeg counts as errors.
    format === 'MP3' ? [] : ['-xerror'],
    ['-protocol_whitelist', seekable ? 'file' : 'pipe', '-format_whitelist', DEMUXERS[format], '-f', DEMUXERS[format]],
    ['-threads', '1', '-i', seekable ? 'file:/dev/stdin' : 'pipe:0'],
    // Fresh timestamps, since those of a chained or edited file may step back.
    ['-map', '0:a:0', '-map_metadata', '-1', '-filter_threads', '1', '-af', 'asetpts=N/SR/TB'],
    ['-ar', `${sampleRate}`, '-c:a', 'pcm_s16le', '-f', 'wav', 'pipe:1'],
  ].flat();
}

/** Writes for as long as ffmpeg reads, and then reads the source to its end all the same, to learn if it is whole. */
async function feed(source: AsyncIterable<Uint8Array>, stdin: Writable, progress: () => boolean): Promise<void> {
  stdin.on('error', () => {}); // ffmpeg stopped reading. Its exit status says why.
  for await (const bytes of source) {
    if (!progress()) return;
    await new Promise((resolve) => stdin.write(bytes, resolve));
  }
  stdin.end();
}

async function* run(job: FfmpegJob, input: FileHandle | AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const seekable = 'fd' in input;
  const child = spawn('ffmpeg', commandLine(job, seekable), {
    stdio: [seekable ? input.fd : 'pipe', 'pipe', 'ignore'],
    env: { PATH: process.env.PATH },
  });
  const exited = new Promise<number | Error | null>((resolve) => child.on('error', resolve).on('exit', resolve));
  const stdout = child.stdout as Readable;
  if (job.signal) addAbortSignal(job.signal, stdout);
  let state: 'waiting' | 'yielded' | 'done' = 'waiting';
  const watchdog = setTimeout(() => {
    if (state === 'waiting')
      stdout.destroy(new AudioError('undecodable', `the ${job.format} file stopped giving audio`));
  }, STALL_MS);
  const fed = seekable
    ? undefined
    : feed(input, child.stdin as Writable, () => state !== 'done' && !!watchdog.refresh());
  fed?.catch((error: Error) => stdout.destroy(error));
  try {
    for await (const bytes of stdout) {
      state = 'yielded';
      yield bytes;
      state = 'waiting';
      watchdog.refresh();
    }
    const status = await exited;
    if (status instanceof Error) {
      if ((status as NodeJS.ErrnoException).code !== 'ENOENT') throw status;
      throw new AudioError(
        'unsupported',
        `decoding this ${job.format} file needs ffmpeg: install it, or send PCM WAV or Opus`,
      );
    }
    if (status !== 0)
      throw new AudioError('undecodable', `the ${job.format} file is damaged, breaks off or has no audio`);
    await fed;
  } finally {
    state = 'done';
    clearTimeout(watchdog);
    child.kill('SIGKILL');
    await exited;
  }
}

/** Converts a file to a stream of WAV. ffmpeg is told the format, and is given the file's bytes and nothing else. */
export async function* transcode(source: AsyncIterable<Uint8Array>, job: FfmpegJob): AsyncGenerator<Uint8Array> {
  let input: FileHandle | AsyncIterable<Uint8Array> = source;
  let ownSpool: FileHandle | undefined;
  try {
    // An M4A file's index may come last, so only that format has to be stored before it is read.
    if (job.format === 'M4A' && job.host) input = await job.host.store(source, !job.tagged);
    else if (job.format === 'M4A') {
      ownSpool = await openTempFile();
      await writeFile(ownSpool, source);
    }
    await job.host?.admit();
    await takeTurn(job);
    yield* run(job, ownSpool ?? input);
  } finally {
    running.delete(job);
    await ownSpool?.close();
  }
}
