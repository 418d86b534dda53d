// Which recordings the arguments name, and where each one's transcript goes.
import { readdirSync, statSync } from 'node:fs';
import { basename, extname, join, resolve, sep } from 'node:path';
import type { Format } from './formats.js';

const AUDIO = /\.(wav|wave|mp3|m4a|m4b|mp4|mov|mkv|mka|aac|flac|ogg|oga|opus|webm|amr|3gp|gsm|aiff?|au|caf|wma)$/i;

export interface InputFile {
  readonly path: string;
  /** Undefined for standard output. */
  readonly target: string | undefined;
}

export const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/** A file that is named is taken whatever it is called. A folder gives its audio files, each named by its path in it. */
function filesAt(path: string): { path: string; name: string }[] {
  if (path === '-') return [{ path, name: 'stdin' }];
  if (!isFolder(path)) return [{ path, name: basename(path) }];
  const sources = readdirSync(path, { recursive: true, encoding: 'utf8' })
    .filter((name) => AUDIO.test(name) && !name.split(sep).some((part) => part.startsWith('.')))
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .map((name) => ({ path: join(path, name), name }))
    .filter((source) => !isFolder(source.path));
  if (sources.length === 0) throw new Error(`${path}: the folder has no audio files`);
  return sources;
}

/** Some file systems do not tell names apart by case. */
const keyOf = (name: string): string => name.normalize().toLowerCase();
const stemOf = (name: string): string => name.slice(0, name.length - extname(name).length);

export function planInputs(paths: readonly string[], format: Format, out: string | undefined): InputFile[] {
  const sources = [...new Map(paths.flatMap(filesAt).map((source) => [resolve(source.path), source])).values()];
  if (out === undefined) {
    if (sources.length > 1 && (format === 'srt' || format === 'vtt')) {
      throw new Error('subtitles for several recordings need a file each: give --out DIR');
    }
    return sources.map(({ path }) => ({ path, target: undefined }));
  }
  const extension = format === 'text' ? 'txt' : format;
  const stems = new Map<string, number>();
  for (const { name } of sources) stems.set(keyOf(stemOf(name)), (stems.get(keyOf(stemOf(name))) ?? 0) + 1);
  const writers = new Map<string, string>();
  return sources.map(({ path, name }) => {
    // `call.wav` and `call.mp3` keep their extensions, so that each has its own transcript.
    const target = join(out, `${stems.get(keyOf(stemOf(name))) === 1 ? stemOf(name) : name}.${extension}`);
    const other = writers.get(keyOf(target));
    if (other)
      throw new Error(`${other} and ${path} would both be written to ${target}: name a folder that holds both`);
    writers.set(keyOf(target), path);
    return { path, target };
  });
}
