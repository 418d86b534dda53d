import { createWriteStream } from 'node:fs';
import { readFile, rename, rm } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { type BackupItem, backupFile } from '../../protocol/backup.js';
import { firstIssue, printable } from '../../protocol/common.js';
import type { AdminApi } from './api.js';

/** A gateway takes 64 KiB of JSON at a time. */
const BATCH_BYTES = 60_000;

const noItems = (): Record<BackupItem['type'], number> => ({ tenant: 0, key: 0, revocation: 0, usage: 0 });
const describe = ({ tenant, key, revocation, usage }: Record<string, number>): string =>
  `tenants: ${tenant}, keys: ${key}, revocations: ${revocation}, rows of usage: ${usage}`;

/** An earlier export in the same file is replaced only by a whole one. */
export async function exportAll(api: AdminApi, file = '-'): Promise<void> {
  const { from } = api.flags;
  if (from !== undefined && !z.iso.date().safeParse(from).success)
    throw new Error('--from takes a day such as 2026-01-31');
  const counts = noItems();
  async function* lines(): AsyncGenerator<string> {
    let separator = '';
    yield '{"version":1,"items":[';
    for await (const items of api.pages<BackupItem>(['export'], 'items')) {
      for (const item of items.filter((each) => each.type !== 'usage' || each.day >= (from ?? ''))) {
        yield `${separator}\n${printable(JSON.stringify(item))}`;
        separator = ',';
        counts[item.type]++;
      }
    }
    yield '\n]}\n';
  }
  if (file === '-') await pipeline(lines, process.stdout, { end: false });
  else {
    const partial = `${file}.${process.pid}`;
    try {
      await pipeline(lines, createWriteStream(partial, { mode: 0o600 }));
      await rename(partial, file);
    } finally {
      await rm(partial, { force: true });
    }
  }
  console.error(`Exported ${describe(counts)}.`);
}

/** The whole file is checked before any of it is sent. */
export async function importAll(api: AdminApi, file: string): Promise<void> {
  const counts = noItems();
  const items = file === '-' ? parse(await buffer(process.stdin), 'the input') : parse(await readFile(file), file);
  const batches = [...inBatches(items)];
  for (const batch of batches) {
    await api.call('POST', ['import'], { query: { more: String(batch !== batches.at(-1)) }, body: { items: batch } });
  }
  for (const { type } of items) counts[type]++;
  console.log(api.flags.json ? JSON.stringify(counts) : `Imported ${describe(counts)}.`);
}

export async function acceptLoss(api: AdminApi): Promise<void> {
  await api.call('POST', ['import'], { body: { items: [] } });
  console.error('Gateways now go by the keys, revocations and tenant settings that Redis has left.');
}

function parse(bytes: Uint8Array, name: string): BackupItem[] {
  let content: unknown;
  try {
    content = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch (error) {
    const cause = error instanceof SyntaxError ? 'it is not JSON, or it is cut short' : (error as Error).message;
    throw new Error(`${name} is not a whole export in UTF-8: ${cause}`);
  }
  const { data, error } = backupFile.safeParse(content);
  if (data) return data.items;
  throw new Error(`${name} is not an export: ${firstIssue(error)}`);
}

function* inBatches(items: readonly BackupItem[]): Generator<BackupItem[]> {
  let [start, bytes] = [0, 0];
  for (const [index, item] of items.entries()) {
    const size = Buffer.byteLength(JSON.stringify(item)) + 1;
    if (bytes + size > BATCH_BYTES && index > start) {
      yield items.slice(start, index);
      [start, bytes] = [index, 0];
    }
    bytes += size;
  }
  yield items.slice(start);
}
