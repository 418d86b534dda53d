import type { Activity } from '../contract/activity.js';

/** Energy's view of 10 ms. */
export interface Frame {
  readonly activity: Activity;
  readonly power: number;
  readonly restless: boolean;
}

/** The model needs this many frames to notice a voice that was there when it began. */
const WARM_UP_FRAMES = 15;
/** A word may fade for this long after the model has lost it. */
const FADE_FRAMES = 15;
/** The model has overruled energy when it hears no voice in this many frames of energy's speech. */
const OVERRULED_FRAMES = 15;
/** It is then kept for so long, 10 s, even if the line looks steady, as music does in a held note. */
const KEPT_FRAMES = 1000;

/** One spell of listening by the model: how its verdicts change energy's, and when it is no longer needed. */
export class SecondOpinion {
  #frames = 0;
  #framesSinceVoice = 0;
  #disputedFrames = 0;
  #keptUntil = WARM_UP_FRAMES;

  needed({ restless }: Frame): boolean {
    return restless || this.#frames < this.#keptUntil;
  }

  judge({ activity }: Frame, voiced: boolean): Activity {
    this.#frames++;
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
