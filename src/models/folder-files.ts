import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, resolve } from 'node:path';

const LAYOUT = 'give a streaming transducer, Whisper, Parakeet, Moonshine or SenseVoice as sherpa-onnx publishes it';

/** What a file's name says of its export, such as `-epoch-99-avg-1-chunk-16-left-128` or `base.en-`. */
const exportOf = (path: string): string =>
  basename(path).replace(/encoder|decoder|joiner|tokens\.txt|\.(int8|fp16|onnx)/g, '');

/** Finds a model's parts in a folder, which may hold several exports and precisions. */
export class FolderFiles {
  readonly #folder: string;
  readonly #names: string[];

  constructor(folder: string) {
    this.#folder = folder;
    this.#names = readdirSync(folder).filter((name) => !name.startsWith('.'));
  }

  /** The path of a file that may be absent. Takes the export of `sibling`, then int8, then the plainest name. */
  find(pattern: RegExp, sibling?: string): string | undefined {
    const foreign = (name: string): number => Number(sibling !== undefined && exportOf(name) !== exportOf(sibling));
    const float = (name: string): number => Number(!name.includes('int8'));
    const [best] = this.#names
      .filter((name) => pattern.test(name))
      .sort((a, b) => foreign(a) - foreign(b) || float(a) - float(b) || a.length - b.length || a.localeCompare(b));
    return best && checked(resolve(this.#folder, best));
  }

  require(what: string, pattern: RegExp, sibling?: string): string {
    const path = this.find(pattern, sibling);
    if (!path) throw new Error(`${this.#folder} has no ${what}: ${LAYOUT}`);
    return path;
  }

  /** The `.onnx` file with `part` in its name. */
  graph(part: string, sibling?: string): string {
    return this.require(`${part} .onnx file`, new RegExp(`${part}.*\\.onnx$`), sibling);
  }

  tokens(sibling?: string): string {
    return this.require('tokens.txt', /(^|-)tokens\.txt$/, sibling);
  }

  /** `encoder` is a file's name in the folder, or a path. */
  namedEncoder(encoder: string): string {
    const path = [resolve(this.#folder, encoder), resolve(encoder)].find(existsSync);
    if (path) return checked(path);
    throw new Error(`there is no encoder ${encoder}: give --encoder a path, or a file's name in ${this.#folder}`);
  }
}

function checked(file: string): string {
  const stats = statSync(file);
  if (!stats.isFile() || stats.size === 0) throw new Error(`${file} is empty or not a file: download it again`);
  if (stats.size < 1024 && readFileSync(file, 'utf8').startsWith('version https://git-lfs')) {
    throw new Error(`${file} is a Git LFS pointer: run "git lfs pull" in its folder`);
  }
  return file;
}
