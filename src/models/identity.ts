// How a gateway knows that an engine runs the model that it should: by the model's files, and by what it hears.
import { createHash } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { CALLSIGN, findModel } from './catalogue.js';

/** Synthetic speech at 16 kHz. It has no numbers, which models write in different ways, and callsign knows each word. */
export const CANARY_CLIP = {
  path: fileURLToPath(new URL('../../samples/canary.wav', import.meta.url)),
  text: 'hello yes please stop thanks goodbye',
} as const;

const WITHOUT_ENGLISH = ['seda-tr'];
const SAMPLED_BYTES = 256 * 1024;

/** A name from the catalogue means one model, whichever release converted it and wherever it was copied to. */
const isKnown = (name: string): boolean => name === CALLSIGN.name || findModel(name) !== undefined;

export const hearsCanaryClip = (name: string): boolean => isKnown(name) && !WITHOUT_ENGLISH.includes(name);

/** Tells models apart by their files' sizes and a sample from the middle of each, which in a graph is weights. */
export function fingerprintOf({ files }: { readonly files: Readonly<Record<string, string>> }): string {
  const hash = createHash('sha256');
  for (const path of Object.values(files)) {
    const file = openSync(path, 'r');
    const { size } = fstatSync(file);
    const sample = Buffer.alloc(Math.min(size, SAMPLED_BYTES));
    readSync(file, sample, { position: Math.floor((size - sample.length) / 2) });
    closeSync(file);
    hash.update(`${size}`).update(sample);
  }
  return hash.digest('hex').slice(0, 12);
}

export interface ModelIdentity {
  /** Its folder's name. */
  readonly model: string;
  /** Engines of 0.2 announce none. */
  readonly fingerprint?: string;
}

export const describeModel = ({ model, fingerprint }: ModelIdentity): string =>
  fingerprint ? `${model} (${fingerprint})` : model;

export function sameModel(a: ModelIdentity, b: ModelIdentity): boolean {
  if (!a.fingerprint || !b.fingerprint) return a.model === b.model;
  return a.fingerprint === b.fingerprint || (a.model === b.model && isKnown(a.model));
}
