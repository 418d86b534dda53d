import { basename, resolve } from 'node:path';
import { CALLSIGN, DEFAULT_MODEL } from '../../models/catalogue.js';
import { readModelFolder } from '../../models/folder.js';
import { HubUnavailable, HubUnreachable } from '../../models/hub.js';
import { isPulled, locateModel, locateSpeakerModel, locateVoiceModel } from '../../models/locate.js';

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

/** The model that was asked for, or else the best one that can be had. */
export async function chooseModel(asked: string | undefined): Promise<DevModel> {
  if (asked !== undefined) return locate(asked);
  const passedOver: string[] = [];
  let hubIsDown = false;
  const fallBack = (model: DevModel): DevModel => {
    console.error(
      `belay: running ${model === CALLSIGN ? 'the bundled model ' : ''}${model.name} instead of ${DEFAULT_MODEL}`,
    );
    return { ...model, why: `${passedOver.join(' and ')} could not be downloaded`, hubIsDown };
  };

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

/** Silero's file if it can be had, and what to tell the user. */
export async function chooseVoiceModel({ hubIsDown }: DevModel): Promise<{ file?: string; about: string }> {
  const without = { about: `energy alone, since ${VOICE_MODEL} could not be downloaded` };
  if (hubIsDown && !isPulled(VOICE_MODEL)) return without;
  try {
    return { file: await locateVoiceModel(VOICE_MODEL), about: `energy and ${VOICE_MODEL}` };
  } catch (error) {
    return { about: `${without.about}: ${error instanceof HubUnavailable ? error.reason : (error as Error).message}` };
  }
}

/** The speaker model's file if it can be had, and what to tell the user. A streaming model gets one only if asked. */
export async function chooseSpeakerModel(
  { folder, hubIsDown }: DevModel,
  asked: string | undefined,
): Promise<{ file?: string | undefined; streaming: boolean; about: string }> {
  const streaming = readModelFolder(folder).family === 'streaming-transducer';
  const without = (why: string): { streaming: boolean; about: string } => ({
    streaming,
    about: `channel alone, since ${why}`,
  });
  if (!asked && streaming) return without('a streaming model needs --speaker-model');
  if (!asked && hubIsDown && !isPulled(SPEAKER_MODEL)) return without(`${SPEAKER_MODEL} could not be downloaded`);
  const name = asked ?? SPEAKER_MODEL;
  const { file, why } = await locateSpeakerModel(name);
  return why ? without(why) : { file, streaming, about: `channel, or voice with ${basename(name)}` };
}

async function locate(name: string): Promise<DevModel> {
  const folder = resolve(await locateModel(name));
  return { name: basename(folder), folder };
}
