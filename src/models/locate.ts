import { statSync } from 'node:fs';
import { ModelCache } from './cache.js';
import { CALLSIGN } from './callsign.js';
import { bytesOf, CATALOGUE, type CatalogueModel } from './catalogue.js';

const NAMES = [...CATALOGUE, CALLSIGN].map(({ name }) => name).join(', ');

const megabytes = (bytes: number): number => Math.round(bytes / 1e6);

/** The folder of a model given by name or as a folder. A name wins, and is downloaded if need be. */
export async function locateModel(nameOrFolder: string): Promise<string> {
  if (nameOrFolder === CALLSIGN.name) return CALLSIGN.folder;
  const model = CATALOGUE.find(({ name }) => name === nameOrFolder);
  if (model) {
    const cache = new ModelCache();
    return cache.has(model) ? cache.folderOf(model) : pullWithProgress(cache, model);
  }
  if (statSync(nameOrFolder, { throwIfNoEntry: false })?.isDirectory()) return nameOrFolder;
  throw new Error(`"${nameOrFolder}" is neither a folder nor a model: give --model a folder, or one of ${NAMES}`);
}

/** Gives the model's folder, after checking every file and downloading those that fail. */
export async function pullModel(name: string): Promise<string> {
  if (name === CALLSIGN.name) return CALLSIGN.folder;
  const model = CATALOGUE.find((candidate) => candidate.name === name);
  if (!model) throw new Error(`there is no model "${name}": choose one of ${NAMES}`);
  return pullWithProgress(new ModelCache(), model);
}

async function pullWithProgress(cache: ModelCache, model: CatalogueModel): Promise<string> {
  const { SingleBar } = await import('cli-progress');
  // It draws on stderr, and only on a terminal. Line wrapping stays on, since Ctrl-C would leave it off.
  const bar = new SingleBar({ format: '[{bar}] {value}/{total} MB, {eta_formatted} left', linewrap: true });
  let started = false;
  try {
    await cache.pull(model, {
      waiting: () => console.error(`Waiting for another download of ${model.name}`),
      received: (bytes) => {
        if (!started) {
          console.error(`Downloading ${model.name} (${megabytes(bytesOf(model))} MB; licence: ${model.licence})`);
          bar.start(megabytes(bytesOf(model)), megabytes(bytes));
          started = true;
        }
        bar.update(megabytes(bytes));
      },
    });
  } finally {
    bar.stop();
  }
  return cache.folderOf(model);
}

/** The catalogue as a table. */
export function describeModels(): string {
  const cache = new ModelCache();
  const rows = [
    ['NAME', 'SIZE', 'CHUNK', 'STATE', 'LICENCE', 'FOR'],
    ...CATALOGUE.map((model) => [
      model.name,
      `${megabytes(bytesOf(model))} MB`,
      `${model.chunkMs} ms`,
      cache.has(model) ? 'pulled' : '-',
      model.licence,
      model.about,
    ]),
    [CALLSIGN.name, '1 MB', '320 ms', 'built in', 'Apache-2.0', `Tests; it knows ${CALLSIGN.words.length} words`],
  ];
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(width(column))).join('  '));
  return `${lines.map((line) => line.trimEnd()).join('\n')}\n\nCache: ${cache.root}`;
}
