import type { Activity } from '../contract/activity.js';
import { FAINT_POWER } from './steadiness.js';

/** The energy detector's view of 10 ms. */
export interface EnergyFrame {
  readonly activity: Activity;
  readonly power: number;
  readonly voiced: boolean;
  readonly restless: boolean;
  readonly settled: boolean;
}

/** The model listens for this many frames after the line was last restless. */
const LINGER_FRAMES = 200;
/** A word may fade for this long after the model has lost it. A model that has just begun needs as long to find it. */
const FADE_FRAMES = 15;
/** The model has overruled energy when it hears no voice in this many frames of energy's speech. */
const OVERRULED_FRAMES = 20;
/** It is then kept for so long, 30 s, unless the line settles. Music has dips and held notes too. */
const KEPT_FRAMES = 3000;

/** Whether energy cannot tell what this frame is. */
export const needsModel = ({ activity, power, restless }: EnergyFrame): boolean =>
  restless && (activity === 'speech' || (activity === 'doubt' && power > FAINT_POWER));

/** While the model listens to a line: how its verdicts change the energy detector's, and when it is no longer needed. */
export class ModelVerdicts {
  #frames = 0;
  #framesSinceVoice: number;
  #disputedFrames = 0;
  #keptUntil = LINGER_FRAMES;

  constructor(inSpeech: boolean) {
    this.#framesSinceVoice = inSpeech ? 0 : FADE_FRAMES;
  }

  needed({ restless, settled }: EnergyFrame): boolean {
    return restless || (!settled && this.#frames < this.#keptUntil);
  }

  judge({ activity, restless }: EnergyFrame, voiced: boolean): Activity {
    this.#frames++;
    if (restless) this.#keptUntil = Math.max(this.#keptUntil, this.#frames + LINGER_FRAMES);
    if (voiced) {
      this.#framesSinceVoice = this.#disputedFrames = 0;
      return activity === 'speech' ? 'speech' : 'doubt';
    }
    if (activity === 'speech' && ++this.#disputedFrames >= OVERRULED_FRAMES) {
      this.#keptUntil = this.#frames + KEPT_FRAMES;
    }
    return ++this.#framesSinceVoice <= FADE_FRAMES && activity !== 'floor' ? 'doubt' : 'floor';
  }
}
