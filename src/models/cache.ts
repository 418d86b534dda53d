import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { CatalogueModel } from './catalogue.js';
import { download, isIntact, sizeOf } from './download.js';

/** A holder that was killed stops touching its lock, which is then free after this long. */
const STALE_LOCK_MS = 10_000;

export interface PullProgress {
  /** Another process is downloading the same model. */
  waiting(): void;
  received(bytes: number): void;
}

/** Downloaded models. A model's folder appears by one rename, once every file in it has passed its checksum. */
export class ModelCache {
  readonly root: string;
  readonly #hub: string;

  constructor(env: NodeJS.ProcessEnv = process.env) {
    this.root = resolve(env.BELAY_MODEL_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'belay/models'));
    this.#hub = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  }

  folderOf(model: CatalogueModel): string {
    return join(this.root, model.name);
  }

  /** By sizes alone, which is quick enough for every start. */
  has(model: CatalogueModel): boolean {
    return model.files.every(({ name, bytes }) => {
      const size = sizeOf(join(this.folderOf(model), name));
      return bytes ? size === bytes : size > 0;
    });
  }

  /** Downloads whatever is missing or damaged. An intact model needs neither the network nor a writable cache. */
  async pull(model: CatalogueModel, progress: PullProgress): Promise<void> {
    if (await this.#isIntact(model)) return;
    if (!/^https?:\/\//.test(this.#hub) || !URL.canParse(this.#hub)) {
      throw new Error('HF_ENDPOINT is not an address: write it like https://mirror.example.com');
    }
    try {
      await mkdir(this.root, { recursive: true });
      const unlock = await this.#lock(model, progress);
      try {
        if (!(await this.#isIntact(model))) await this.#fill(model, progress);
      } finally {
        await unlock();
      }
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (!code) throw error;
      throw new Error(`cannot write to ${this.root} (${code}): set BELAY_MODEL_CACHE to a writable folder with room`);
    }
  }

  async #isIntact(model: CatalogueModel): Promise<boolean> {
    if (!this.has(model)) return false;
    const checks = model.files.map((file) => isIntact(join(this.folderOf(model), file.name), file));
    return (await Promise.all(checks)).every(Boolean);
  }

  async #lock(model: CatalogueModel, progress: PullProgress): Promise<() => Promise<void>> {
    // It hooks the process's signals as it loads, which only a process that downloads should pay for.
    const { lock } = await import('proper-lockfile');
    for (let told = false; ; told = true) {
      try {
        const retries = told ? { retries: 10, factor: 1, minTimeout: 200 } : 0;
        return await lock(this.folderOf(model), { realpath: false, stale: STALE_LOCK_MS, retries });
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
        if (!told) progress.waiting();
      }
    }
  }

  async #fill(model: CatalogueModel, progress: PullProgress): Promise<void> {
    const folder = this.folderOf(model);
    const partial = `${folder}.partial`;
    if (existsSync(folder)) {
      // A damaged copy is mended out of sight, and keeps its good files.
      await rm(partial, { recursive: true, force: true });
      await rename(folder, partial);
    }
    await mkdir(partial, { recursive: true });
    let finished = 0;
    for (const file of model.files) {
      const url = new URL(`${this.#hub}/${model.repository}/resolve/${model.revision}/${file.name}`);
      await download(url, join(partial, file.name), file, (bytes) => progress.received(finished + bytes));
      finished += file.bytes ?? 0;
    }
    await rename(partial, folder);
  }
}
