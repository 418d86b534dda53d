import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { CatalogueFile } from './catalogue.js';

/** Short, so that `belay dev` on a machine with no way out falls back within seconds. */
const ANSWER_TIMEOUT_MS = 5000;
const STALL_TIMEOUT_MS = 20_000;
/** Only a token list comes without a size. */
const MAX_UNSIZED_BYTES = 16 * 1024 * 1024;

/** The hub refused, could not be reached, or sent something other than the model. */
export class HubUnavailable extends Error {
  override readonly name = 'HubUnavailable';

  constructor(url: URL, cause: string) {
    super(`${url.origin} ${cause}: try again, set HF_ENDPOINT to a mirror, or give --model a folder`);
  }
}

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** Whether the file at `path` has its checksum. One that has none need only be there. */
export async function isIntact(path: string, file: CatalogueFile): Promise<boolean> {
  if (!file.sha256) return sizeOf(path) > 0;
  if (sizeOf(path) !== file.bytes) return false;
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex') === file.sha256;
}

/** Completes the file at `path`, going on from what an earlier try left there. `progress` gets its size so far. */
export async function download(
  url: URL,
  path: string,
  file: CatalogueFile,
  progress: (bytes: number) => void,
): Promise<void> {
  if (file.sha256 && (await isIntact(path, file))) return;
  // Without a size, nothing tells a whole file from a part of one.
  if (sizeOf(path) >= (file.bytes ?? 0)) await rm(path, { force: true });
  const resumed = sizeOf(path) > 0;

  for (let had = sizeOf(path); !(await transfer(url, path, file, progress)); had = sizeOf(path)) {
    if (sizeOf(path) === file.bytes) break;
    if (sizeOf(path) <= had) throw new HubUnavailable(url, `broke off while sending ${file.name}`);
  }
  if (await isIntact(path, file)) return;
  await rm(path, { force: true });
  // The fault may lie in what was left over, so only a fresh copy is held against the hub.
  if (resumed) return download(url, path, file, progress);
  throw new HubUnavailable(url, `sent a copy of ${file.name} with the wrong checksum`);
}

/** One request for the rest of the file. False when the connection broke partway. */
async function transfer(
  url: URL,
  path: string,
  file: CatalogueFile,
  progress: (bytes: number) => void,
): Promise<boolean> {
  const offset = sizeOf(path);
  const maxBytes = file.bytes ?? MAX_UNSIZED_BYTES;
  const patience = new AbortController();
  let timer = setTimeout(() => patience.abort(), ANSWER_TIMEOUT_MS);
  try {
    const headers = { 'accept-encoding': 'identity', ...(offset > 0 && { range: `bytes=${offset}-` }) };
    const response = await fetch(url, { headers, signal: patience.signal }).catch((error) => {
      const cause = patience.signal.aborted ? 'no answer' : (error.cause?.code ?? error.cause?.message ?? error.name);
      throw new HubUnavailable(url, `cannot be reached (${cause})`);
    });
    const { ok, status, body } = response;
    if (!ok || !body) throw new HubUnavailable(url, `refused ${file.name} with status ${status}`);
    clearTimeout(timer);
    timer = setTimeout(() => patience.abort(), STALL_TIMEOUT_MS);

    // A mirror may ignore the range and send it all.
    let size = status === 206 ? offset : 0;
    let whole = true;
    const destination = createWriteStream(path, { flags: size > 0 ? 'a' : 'w' });
    await pipeline(async function* () {
      // Only the network's errors end here. The disk's reject the pipeline.
      try {
        for await (const bytes of body) {
          timer.refresh();
          size += bytes.length;
          yield bytes;
          if (size > maxBytes) return;
          progress(size);
        }
      } catch {
        whole = false;
      }
    }, destination);
    if (size > maxBytes) {
      await rm(path);
      throw new HubUnavailable(url, `sent a copy of ${file.name} that is too large`);
    }
    return whole;
  } finally {
    clearTimeout(timer);
    patience.abort();
  }
}
