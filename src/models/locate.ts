// From the name that a user gives to a model on disk. A name is in the catalogue, or names a checkpoint on the hub, or is
// a folder. Each kind has a `CacheEntry`, which says where its files come from, and `cache.ts` downloads and converts
// them once. `folder.ts` then reads the folder that results, and tells an engine what kind of model it holds.
import { createHash } from 'node:crypto';
import { readdirSync, realpathSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { type CacheEntry, cacheRoot, convertedBytesIn, holdsModel, isCached, pull } from './cache.js';
import { bytesOf, CALLSIGN, CATALOGUE, type CatalogueModel, findModel, writesWords } from './catalogue.js';
import { CONFIG } from './convert/checkpoint.js';
import { downloadCheckpoint, downloadModel } from './download.js';
import { Hub, HubUnavailable, HubUnreachable } from './hub.js';
import { requireMemory } from './room.js';

const namesOf = (models: readonly { name: string }[]): string => models.map(({ name }) => name).join(', ');
const WORDLESS = CATALOGUE.filter((model) => !writesWords(model));
const CHOICES = `a folder, hf:OWNER/REPO, or one of ${namesOf([...CATALOGUE.filter(writesWords), CALLSIGN])}`;

/** How a cached copy is checked: by its files' sizes, or by their checksums and the hub's latest commit. */
type Check = 'quick' | 'full';
type FileKind = 'voice' | 'speaker';
type OptionalFile = { readonly file?: string; readonly why?: string };

/** The folder of a recognizer, which is downloaded and converted if need be. A name wins over a folder. */
export async function locateModel(name: string): Promise<string> {
  const listed = findModel(name);
  if (listed && !writesWords(listed)) throw new Error(`${name} writes no words: give --model ${CHOICES}`);
  // A catalogue model's size is known before its download, and any other's only after it.
  if (listed) requireMemory(name, listed.convertedBytes ?? bytesOf(listed.files));
  const folder = await obtain(name, 'quick');
  if (!folder) throw new Error(`"${name}" is neither a folder nor a model: give --model ${CHOICES}`);
  requireMemory(name, convertedBytesIn(folder));
  return folder;
}

/** Gives the model's folder, after checking every file and replacing those that fail. */
export async function pullModel(name: string): Promise<string> {
  const folder = await obtain(name, 'full');
  if (!folder) throw new Error(`there is no model "${name}": choose ${CHOICES}, ${namesOf(WORDLESS)}`);
  return folder;
}

/** The .onnx file of a voice or speaker model, given as a catalogue name or as that file. */
export async function locateFile(kind: FileKind, name: string): Promise<string> {
  const model = findModel(name);
  if (model?.kind === kind) return fileOf(model, 'quick');
  if (statSync(name, { throwIfNoEntry: false })?.isFile()) return name;
  const listed = namesOf(CATALOGUE.filter((each) => each.kind === kind));
  throw new Error(`"${name}" is neither a file nor a ${kind} model: give an .onnx file, or ${listed}`);
}

/** As `locateFile`, for a caller that can do without, and is told `why` it must. Only a name that is wrong throws. */
export async function locateOptionalFile(kind: FileKind, name: string, hubIsDown = false): Promise<OptionalFile> {
  if (hubIsDown && !isPulled(name)) return { why: `${name} could not be downloaded` };
  const model = findModel(name);
  if (model?.kind !== kind) return { file: await locateFile(kind, name) };
  try {
    const file = await fileOf(model, 'quick').catch((error) => {
      if (error instanceof HubUnavailable) throw error;
      // A pod's cache is read-only once its engine runs, and these models are small enough to fetch at each start.
      return fileOf(model, 'full', join(tmpdir(), 'belay-models'));
    });
    return { file };
  } catch (error) {
    const reason = error instanceof HubUnavailable ? error.reason : (error as Error).message;
    return { why: `${name} could not be downloaded: ${reason}` };
  }
}

/** Whether a catalogue model can be had without the hub. */
export function isPulled(name: string): boolean {
  const model = findModel(name);
  return model !== undefined && isCached(catalogueEntry(model));
}

const fileOf = async (model: CatalogueModel, check: Check, root?: string): Promise<string> =>
  join(await cached(catalogueEntry(model, root), check), model.files[0]?.name ?? '');

async function obtain(name: string, check: Check): Promise<string | undefined> {
  if (name === CALLSIGN.name) return CALLSIGN.folder;
  const model = findModel(name);
  if (model) return cached(catalogueEntry(model), check);
  if (name.startsWith('hf:')) return cached(await hubEntry(name, check), check);
  if (!statSync(name, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  const files = readdirSync(name);
  // Some of sherpa-onnx's folders have a config.json too, but only they have a tokens.txt.
  const isCheckpoint = files.some((file) => file === CONFIG || file.endsWith('.safetensors'));
  return isCheckpoint && !files.includes('tokens.txt') ? cached(folderEntry(name, files), check) : name;
}

async function cached(entry: CacheEntry, check: Check): Promise<string> {
  if (check === 'quick' && isCached(entry)) return entry.folder;
  await pull(entry).catch((error) => {
    if (check === 'full' || !holdsModel(entry.folder)) throw error;
    console.error(`belay: running the older copy of ${entry.name} in the cache, since ${error.message}`);
  });
  return entry.folder;
}

export function catalogueEntry(model: CatalogueModel, root = cacheRoot(), hub = new Hub(model)): CacheEntry {
  const { name, revision: version } = model;
  const files = model.convertedBytes ? undefined : model.files;
  return { name, folder: join(root, name), files, version, fetch: (into) => downloadModel(hub, model, into) };
}

/** A checkpoint on the hub, filed under the revision that was asked for. A quick check takes a copy of any commit. */
async function hubEntry(given: string, check: Check): Promise<CacheEntry> {
  const [, repository, revision = 'main'] = /^hf:(\w[\w.-]*\/\w[\w.-]*)(?:@(\w\S*))?$/.exec(given) ?? [];
  if (!repository) throw new Error(`"${given}" is not a model on the hub: write it like hf:OWNER/REPO[@REVISION]`);
  const hub = new Hub({ repository, revision });
  const name = `hf:${repository}`;
  const source = `${repository.replace('/', '--')}@${encodeURIComponent(revision)}`;
  // The last part is the name that an engine announces.
  const folder = join(cacheRoot(), 'hub', source, basename(repository));
  const anyCommit: CacheEntry = { name, folder, fetch: (into) => downloadCheckpoint(hub, name, into) };
  if (check === 'quick' && isCached(anyCommit)) return anyCommit;
  try {
    return { ...anyCommit, version: await hub.pin(CONFIG) };
  } catch (error) {
    if (!(error instanceof HubUnreachable) || !isCached(anyCommit)) throw error;
    console.error(`belay: ${error.reason}, so the cached copy of ${given} may not be the latest`);
    return anyCommit;
  }
}

/** A checkpoint on disk, which is never written to. It is converted again when its files change. */
function folderEntry(name: string, files: readonly string[]): CacheEntry {
  const stamps = files
    .filter((file) => /\.(json|md|safetensors)$/.test(file))
    .sort()
    .map((file) => {
      const stats = statSync(join(name, file), { throwIfNoEntry: false });
      return [file, stats?.size, stats?.mtimeMs];
    });
  const folder = join(cacheRoot(), 'local', shortHash(realpathSync(name)), basename(resolve(name)));
  return { name, folder, version: shortHash(JSON.stringify(stamps)), fetch: async () => name };
}

const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 16);
