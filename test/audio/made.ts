import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { promisify } from 'node:util';
import { decodeFile } from '../../src/audio/files/decode.js';
import type { FileOptions } from '../../src/audio/files/output.js';
import { clip } from '../support/speech.js';
import { join, split } from './support.js';

/** The file that a shell command makes of `$IN`, a clip. The command writes to its output, or to `$OUT` and an extension. */
export async function made(command: string, extension?: string) {
  const folder = mkdtempSync(`${tmpdir()}/belay-audio-`);
  const OUT = `${folder}/out.${extension}`;
  try {
    const { stdout } = await promisify(execFile)('sh', ['-c', command], {
      env: { PATH: process.env.PATH, IN: clip('one-turn').path, OUT },
      encoding: 'buffer',
      maxBuffer: 2 ** 24,
    });
    return extension ? readFileSync(OUT) : stdout;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export const ffmpeg = (extension: string, flags = '') => made(`ffmpeg -v error -i "$IN" ${flags} "$OUT"`, extension);
export const ffmpegToPipe = (flags: string) => made(`ffmpeg -v error -i "$IN" ${flags} - | cat`);
export const sox = (extension: string, flags = '', effects = '') =>
  made(`sox "$IN" ${flags} "$OUT" ${effects}`, extension);

export async function decoded(bytes: Uint8Array, options: Partial<FileOptions> = {}) {
  async function* source() {
    yield* split(bytes, [5, 4096]);
  }
  const blocks: Int16Array[] = [];
  const warnings: string[] = [];
  const onWarning = (message: string) => warnings.push(message);
  for await (const block of decodeFile(source(), { sampleRate: 16_000, onWarning, ...options })) blocks.push(block);
  return { samples: join(blocks), warnings };
}

const loudness = (samples: Int16Array) =>
  Array.from({ length: Math.floor(samples.length / 320) }, (_, step) =>
    Math.hypot(...samples.subarray(320 * step, 320 * (step + 1))),
  );

/** Near 1 where the clip's rise and fall is in these samples, a little early or late. Speech codecs keep no more. */
export function resemblance(samples: Int16Array) {
  const [spoken, heard] = [loudness(clip('one-turn').samples), loudness(samples)];
  const scores = Array.from({ length: 30 }, (_, delay) => {
    const window = spoken.map((_, at) => heard[at + delay - 5] ?? 0);
    return (
      window.reduce((sum, value, at) => sum + value * spoken[at], 0) / Math.hypot(...window) / Math.hypot(...spoken)
    );
  });
  return Math.max(...scores.filter(Number.isFinite), 0);
}
