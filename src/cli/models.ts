// The list of models for `belay model list`, and the choice among them for `belay dev`.

import { basename, resolve } from 'node:path';
import { cacheRoot } from '../models/cache.js';
import { bytesOf, CALLSIGN, CATALOGUE, DEFAULT_MODEL, megabytes } from '../models/catalogue.js';
import { readModelFolder } from '../models/folder.js';
import { HubUnavailable, HubUnreachable } from '../models/hub.js';
import { isPulled, locateModel, locateOptionalFile } from '../models/locate.js';
import { table } from './table.js';

/** In order of preference. The bundled model comes after them. */
const CANDIDATES = [DEFAULT_MODEL, 'whisper-base'];

const VOICE_MODEL = 'silero-vad';
const SPEAKER_MODEL = 'campplus';

export interface DevModel {
  readonly name: string;
  readonly folder: string;
  /** Why this is not the default model, when none was asked for. */
  readonly why?: string;
  readonly hubIsDown?: boolean;
}

export function describeModels(): string {
  const listed = CATALOGUE.map((model) => [
    model.name,
    `${megabytes(bytesOf(model.files))} MB`,
    model.chunkMs ? `${model.chunkMs} ms` : model.kind,
    isPulled(model.name) ? 'pulled' : '-',
    model.licence,
    model.about,
  ]);
  const about = `Tests; it knows ${CALLSIGN.words.length} words`;
  const bundled = [CALLSIGN.name, '1 MB', '320 ms', 'built in', 'Apache-2.0', about];
  const headings = ['NAME', 'SIZE', 'CHUNK', 'STATE', 'LICENCE', 'FOR'];
  return `${table(headings, [...listed, bundled])}\n\nCache: ${cacheRoot()}`;
}

/** The model that was asked for, or else the best one that can be had. */
export async function chooseModel(asked: string | undefined): Promise<DevModel> {
  if (asked !== undefined) return locate(asked);
  const passedOver: string[] = [];
  let hubIsDown = false;
  let model: DevModel = CALLSIGN;
  for (const name of CANDIDATES) {
    try {
      // A hub that gave no answer is not waited for a second time.
      if (!hubIsDown || isPulled(name)) model = await locate(name);
    } catch (error) {
      if (!(error instanceof HubUnavailable)) throw error;
      console.error(`belay: ${error.message}`);
      hubIsDown = error instanceof HubUnreachable;
    }
    if (model !== CALLSIGN) break;
    passedOver.push(name);
  }
  if (passedOver.length === 0) return model;
  const bundled = model === CALLSIGN ? 'the bundled model ' : '';
  console.error(`belay: running ${bundled}${model.name} instead of ${DEFAULT_MODEL}`);
  return { ...model, why: `${passedOver.join(' and ')} could not be downloaded`, hubIsDown };
}

/** Silero's file if it can be had, and what to tell the user. */
export async function chooseVoiceModel({ hubIsDown }: DevModel): Promise<{ file?: string; about: string }> {
  const { file, why } = await locateOptionalFile('voice', VOICE_MODEL, hubIsDown);
  return { file, about: why ? `energy alone, since ${why}` : `energy and ${VOICE_MODEL}` };
}

/** The speaker model's file if it can be had, and what to tell the user. A streaming model gets one only if asked. */
export async function chooseSpeakerModel(
  { folder, hubIsDown }: DevModel,
  asked: string | undefined,
): Promise<{ file?: string; streaming: boolean; about: string }> {
  const streaming = readModelFolder(folder).family === 'streaming-transducer';
  if (!asked && streaming) return { streaming, about: 'channel alone, since a streaming model needs --speaker-model' };
  const name = asked ?? SPEAKER_MODEL;
  const { file, why } = await locateOptionalFile('speaker', name, hubIsDown && !asked);
  return { file, streaming, about: why ? `channel alone, since ${why}` : `channel, or voice with ${basename(name)}` };
}

async function locate(name: string): Promise<DevModel> {
  const folder = resolve(await locateModel(name));
  return { name: basename(folder), folder };
}
