import { createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { PullReporter } from './cache.js';
import { bytesOf } from './catalogue.js';
import { isIntact, sizeOf } from './checksum.js';
import { type Hub, type HubFile, HubUnavailable, type Repository } from './hub.js';
import { requireDisk } from './room.js';

/** Tries in a row that may break without bringing a byte. */
const MAX_EMPTY_TRIES = 3;
/** Token lists and settings may come without a size. Weights from a mirror that gives none may be far larger. */
const maxUnsizedBytes = (name: string): number => (name.endsWith('.safetensors') ? 16 * 2 ** 30 : 16 * 2 ** 20);

interface Transfer {
  readonly hub: Hub;
  readonly source: Repository;
  readonly file: HubFile;
  readonly path: string;
  /** Gets the file's size so far. */
  progress(bytes: number): void;
}

/** Downloads a model's files with a report of progress, if the disk can hold them and `convertedBytes` more. */
export async function downloadModel(
  hub: Hub,
  source: Repository,
  files: readonly HubFile[],
  folder: string,
  reporter: PullReporter,
  convertedBytes = 0,
): Promise<void> {
  await mkdir(folder, { recursive: true });
  const present = files.reduce((sum, { name }) => sum + sizeOf(join(folder, name)), 0);
  requireDisk(folder, bytesOf(files) - present + convertedBytes);
  await downloadFiles(hub, source, files, folder, (bytes) => reporter.received(bytes, bytesOf(files)));
}

/** Completes `files` in `folder`, going on from what an earlier try left there. `progress` gets their size so far. */
export async function downloadFiles(
  hub: Hub,
  source: Repository,
  files: readonly HubFile[],
  folder: string,
  progress: (bytes: number) => void = () => {},
): Promise<void> {
  await mkdir(folder, { recursive: true });
  let finished = 0;
  for (const file of files) {
    const path = join(folder, file.name);
    await download({ hub, source, file, path, progress: (bytes) => progress(finished + bytes) });
    finished += file.bytes ?? 0;
  }
}

async function download(transfer: Transfer): Promise<void> {
  const { hub, file, path } = transfer;
  const hasChecksum = Boolean(file.sha256 ?? file.gitId);
  if (hasChecksum && (await isIntact(path, file))) return;
  // Without a checksum, nothing tells whether what is there belongs to this file.
  if (!hasChecksum || sizeOf(path) >= (file.bytes ?? 0)) await rm(path, { force: true });
  const resumed = sizeOf(path) > 0;

  let emptyTries = 0;
  for (let had = sizeOf(path); !(await receiveRest(transfer)); had = sizeOf(path)) {
    if (sizeOf(path) === file.bytes) break;
    emptyTries = sizeOf(path) > had ? 0 : emptyTries + 1;
    if (emptyTries === MAX_EMPTY_TRIES) throw new HubUnavailable(`${hub.origin} broke off while sending ${file.name}`);
  }
  if (await isIntact(path, file)) return;
  await rm(path, { force: true });
  // The fault may lie in what was left over, so only a fresh copy is held against the hub.
  if (resumed) return download(transfer);
  throw new HubUnavailable(`${hub.origin} sent a copy of ${file.name} with the wrong checksum`);
}

/** One request for the rest of the file. False when the connection broke partway. */
async function receiveRest({ hub, source, file, path, progress }: Transfer): Promise<boolean> {
  const offset = sizeOf(path);
  const maxBytes = file.bytes ?? maxUnsizedBytes(file.name);
  const request = new AbortController();
  let stallTimer: NodeJS.Timeout | undefined;
  try {
    const { status, body } = await hub.open(source, file.name, offset, request.signal);
    stallTimer = setTimeout(() => request.abort(), hub.timeoutMs);

    // A mirror may ignore the range and send it all.
    let size = status === 206 ? offset : 0;
    let whole = true;
    const destination = createWriteStream(path, { flags: size > 0 ? 'a' : 'w' });
    await pipeline(async function* () {
      // Only the network's errors end here. The disk's reject the pipeline.
      try {
        for await (const bytes of body ?? []) {
          stallTimer?.refresh();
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
      throw new HubUnavailable(`${hub.origin} sent a copy of ${file.name} that is too large`);
    }
    return whole;
  } finally {
    clearTimeout(stallTimer);
    request.abort();
  }
}
