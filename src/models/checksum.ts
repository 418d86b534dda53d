import { createHash, type Hash } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { HubFile } from './hub.js';

export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

export async function digestOf(path: string, hash: Hash = createHash('sha256')): Promise<string> {
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}

const hasSize = (path: string, { bytes }: HubFile): boolean => (bytes ? sizeOf(path) === bytes : sizeOf(path) > 0);

/** Whether the file at `path` has its size and checksum, as far as those are known. */
export async function isIntact(path: string, file: HubFile): Promise<boolean> {
  if (!hasSize(path, file)) return false;
  if (file.sha256) return (await digestOf(path)) === file.sha256;
  if (file.gitId) return (await digestOf(path, createHash('sha1').update(`blob ${sizeOf(path)}\0`))) === file.gitId;
  return true;
}

/** Quick enough for every start. */
export const allHaveSizes = (folder: string, files: readonly HubFile[]): boolean =>
  files.every((file) => hasSize(join(folder, file.name), file));

export async function allIntact(folder: string, files: readonly HubFile[]): Promise<boolean> {
  return (await Promise.all(files.map((file) => isIntact(join(folder, file.name), file)))).every(Boolean);
}
