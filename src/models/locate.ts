// From the name that a user gives to a model on disk.
import { readdirSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type CacheEntry, ModelCache } from './cache.js';
import { bytesOf, CALLSIGN, CATALOGUE, type CatalogueModel, findModel, writesWords } from './catalogue.js';
import { convertedBytesIn, holdsModel } from './converted.js';
import { catalogueEntry, folderEntry, hubEntry } from './entries.js';
import { Hub, HubUnavailable, HubUnreachable } from './hub.js';
import { currentCommit, HUB_PREFIX, parseHubName } from './hub-checkpoint.js';
import { withReporter } from './reporter.js';
import { requireMemory } from './room.js';

const namesOf = (models: readonly { name: string }[]): string => models.map(({ name }) => name).join(', ');
const WORDLESS = CATALOGUE.filter((model) => !writesWords(model));
const RECOGNIZERS = [...CATALOGUE.filter(writesWords), CALLSIGN];
const CHOICES = `a folder, hf:OWNER/REPO, or one of ${namesOf(RECOGNIZERS)}`;

/** How far a cached copy is believed: by its files' sizes, or only after their checksums and the hub's latest commit. */
type Check = 'quick' | 'full';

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

/** The .onnx file of a voice detector, given as a catalogue name or as that file. It is downloaded if need be. */
export const locateVoiceModel = (nameOrFile: string): Promise<string> => locateFile('voice', nameOrFile);

/** Likewise. A catalogue model that cannot be had gives the reason, since words are worth serving without speakers. */
export function locateSpeakerModel(nameOrFile: string): Promise<{ file?: string; why?: string }> {
  return locateFile('speaker', nameOrFile).then(
    (file) => ({ file }),
    (error: Error) => {
      if (findModel(nameOrFile)?.kind !== 'speaker') throw error;
      return {
        why: `${nameOrFile} could not be downloaded: ${error instanceof HubUnavailable ? error.reason : error.message}`,
      };
    },
  );
}

async function locateFile(kind: 'voice' | 'speaker', nameOrFile: string): Promise<string> {
  const listed = CATALOGUE.filter((model) => model.kind === kind);
  const model = listed.find(({ name }) => name === nameOrFile);
  if (model?.files[0]) {
    const folder = await fromCatalogue(model, 'quick').catch((error) => {
      if (kind !== 'speaker' || error instanceof HubUnavailable) throw error;
      // A pod's cache is read-only once its engine runs, and this model is small enough to fetch at each start.
      const cache = new ModelCache({ BELAY_MODEL_CACHE: join(tmpdir(), 'belay-models') });
      return cached(catalogueEntry(openHub(), model), model, 'full', cache);
    });
    return join(folder, model.files[0].name);
  }
  if (statSync(nameOrFile, { throwIfNoEntry: false })?.isFile()) return nameOrFile;
  throw new Error(`"${nameOrFile}" is neither a file nor a ${kind} model: give an .onnx file, or ${namesOf(listed)}`);
}

/** Whether a catalogue model can be had without the hub. */
export function isPulled(name: string): boolean {
  const model = findModel(name);
  return model !== undefined && new ModelCache().has(catalogueEntry(openHub(), model));
}

async function obtain(name: string, check: Check): Promise<string | undefined> {
  if (name === CALLSIGN.name) return CALLSIGN.folder;
  const model = findModel(name);
  if (model) return fromCatalogue(model, check);
  if (name.startsWith(HUB_PREFIX)) return fromHub(name, check);
  if (!statSync(name, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  return isCheckpoint(name) ? cached(folderEntry(name), { name }, check) : name;
}

/** Some of sherpa-onnx's folders have a config.json too, but only they have a tokens.txt. */
function isCheckpoint(folder: string): boolean {
  const names = readdirSync(folder);
  return !names.includes('tokens.txt') && names.some((name) => name === 'config.json' || name.endsWith('.safetensors'));
}

const openHub = (): Hub => new Hub(process.env, console.error);

function fromCatalogue(model: CatalogueModel, check: Check): Promise<string> {
  return cached(catalogueEntry(openHub(), model), model, check);
}

async function fromHub(name: string, check: Check): Promise<string> {
  const hub = openHub();
  const source = parseHubName(name);
  const cache = new ModelCache();
  const anyCommit = hubEntry(hub, source);
  if (check === 'quick' && cache.has(anyCommit)) return cache.folderOf(anyCommit);
  const commit = await currentCommit(hub, source).catch((error) => {
    if (!(error instanceof HubUnreachable) || !cache.has(anyCommit)) throw error;
    console.error(`belay: ${error.reason}, so the cached copy of ${name} may not be the latest`);
    return undefined;
  });
  return cached(hubEntry(hub, source, commit), { name }, check);
}

async function cached(
  entry: CacheEntry,
  label: { name: string; licence?: string },
  check: Check,
  cache = new ModelCache(),
): Promise<string> {
  const folder = cache.folderOf(entry);
  if (check === 'quick' && cache.has(entry)) return folder;
  await withReporter(label, (reporter) => cache.pull(entry, reporter)).catch((error) => {
    if (check === 'full' || !holdsModel(folder)) throw error;
    console.error(`belay: running the older copy of ${label.name} in the cache, since ${error.message}`);
  });
  return folder;
}
