import { basename, resolve } from 'node:path';
import { CALLSIGN } from '../models/callsign.js';
import { DEFAULT_MODEL } from '../models/catalogue.js';
import { HubUnavailable, HubUnreachable } from '../models/hub.js';
import { isPulled, locateModel } from '../models/locate.js';

/** In order of preference. The bundled model comes after them. */
const CANDIDATES = [DEFAULT_MODEL, 'whisper-base'];

export interface DevModel {
  readonly name: string;
  readonly folder: string;
  /** Why this is not the default model, when none was asked for. */
  readonly why?: string;
}

/** The model that was asked for, or else the best one that can be had. */
export async function chooseModel(asked: string | undefined): Promise<DevModel> {
  if (asked !== undefined) return locate(asked);
  const passedOver: string[] = [];
  const fallBack = (model: DevModel): DevModel => {
    console.error(
      `belay: running ${model === CALLSIGN ? 'the bundled model ' : ''}${model.name} instead of ${DEFAULT_MODEL}`,
    );
    return { ...model, why: `${passedOver.join(' and ')} could not be downloaded` };
  };

  let hubIsDown = false;
  for (const name of CANDIDATES) {
    try {
      // A hub that gave no answer is not waited for a second time.
      if (!hubIsDown || isPulled(name)) {
        const model = await locate(name);
        return passedOver.length > 0 ? fallBack(model) : model;
      }
    } catch (error) {
      if (!(error instanceof HubUnavailable)) throw error;
      console.error(`belay: ${error.message}`);
      hubIsDown = error instanceof HubUnreachable;
    }
    passedOver.push(name);
  }
  return fallBack(CALLSIGN);
}

async function locate(name: string): Promise<DevModel> {
  const folder = resolve(await locateModel(name));
  return { name: basename(folder), folder };
}
