// The kinds of model that the cache holds.
import { createHash } from 'node:crypto';
import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import type { CacheEntry } from './cache.js';
import type { CatalogueModel } from './catalogue.js';
import { allHaveSizes, allIntact } from './checksum.js';
import { convertedEntry } from './converted.js';
import { downloadModel } from './download.js';
import type { Hub, Repository } from './hub.js';
import { downloadCheckpoint } from './hub-checkpoint.js';

const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);

export function catalogueEntry(hub: Hub, model: CatalogueModel): CacheEntry {
  const { name, files } = model;
  const fill: CacheEntry['fill'] = (folder, reporter) =>
    downloadModel(hub, model, files, folder, reporter, model.convertedBytes);
  if (model.convertedBytes) return convertedEntry({ name, path: name, version: model.revision, checkpoint: fill });
  return {
    path: name,
    mendable: true,
    isPresent: (folder) => allHaveSizes(folder, files),
    isIntact: (folder) => allIntact(folder, files),
    fill,
  };
}

/** A checkpoint on the hub. Without `commit`, a copy of any commit that the revision once named will do. */
export function hubEntry(hub: Hub, source: Repository, commit?: string): CacheEntry {
  const { repository, revision } = source;
  return convertedEntry({
    name: `hf:${repository}`,
    // The last part is the name that an engine announces.
    path: join('hub', `${repository.replace('/', '--')}@${encodeURIComponent(revision)}`, basename(repository)),
    version: commit,
    checkpoint: (folder, reporter) =>
      downloadCheckpoint(hub, { repository, revision: commit ?? revision }, folder, reporter),
  });
}

/** A checkpoint on disk, which is never written to. It is converted again when its files change. */
export function folderEntry(folder: string): CacheEntry {
  const stamps = readdirSync(folder)
    .filter((name) => /\.(json|md|safetensors)$/.test(name))
    .sort()
    .map((name) => {
      const stats = statSync(join(folder, name), { throwIfNoEntry: false });
      return [name, stats?.size, stats?.mtimeMs];
    });
  return convertedEntry({
    name: folder,
    path: join('local', shortHash(realpathSync(folder)), basename(resolve(folder))),
    version: shortHash(JSON.stringify(stamps)),
    checkpoint: folder,
  });
}
