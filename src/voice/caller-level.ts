import type { Activity } from '../contract/activity.js';

/** Sound 13 dB under the caller's loudest syllables is faint. */
const FAINT = 0.05;
/** A syllable's power is a running mean over about 80 ms, so that a click does not set the level. */
const SYLLABLE_WEIGHT = 0.12;
/** The level fades by 1 dB a second, towards a caller who has turned quiet. */
const FADE = 0.9977;
/** A caller's own words end faintly, for up to this many frames. */
const ENDING_FRAMES = 40;
/** Sound 25 dB down is a word's last consonant for only this many. After that it is a breath, hiss or distant music. */
const VERY_FAINT = 0.003;
const FADING_FRAMES = 15;
/** Words begin faintly too, for this many frames after a pause. */
const BEGINNING_FRAMES = 15;
const PAUSE_FRAMES = 30;
/** After so long with no voice at all, whoever speaks next is the caller. */
const FORGET_FRAMES = 100;
const BACKGROUND_FRAMES = 50;

/** Follows how loud the caller is, and turns speech that is far below that into `doubt`. Frames are 10 ms long. */
export class CallerLevel {
  #level = 0;
  #syllable = 0;
  #framesSinceSpeech = 0;
  /** For how many more frames faint speech is the caller's. */
  #graceFrames = 0;
  /** The last speech was not faint, or was the end of such speech. */
  #callerSpokeLast = false;
  #discountedFrames = 0;

  /** A sound that is too faint to be the caller has gone on for a while, as a note of music does. */
  get hearsBackground(): boolean {
    return this.#discountedFrames >= BACKGROUND_FRAMES;
  }

  judge(activity: Activity, power: number): Activity {
    this.#syllable += SYLLABLE_WEIGHT * (power - this.#syllable);
    this.#graceFrames--;
    this.#discountedFrames = activity === 'speech' && this.#graceFrames <= 0 ? this.#discountedFrames + 1 : 0;
    if (activity !== 'speech') {
      if (++this.#framesSinceSpeech === FORGET_FRAMES) this.#level = 0;
      return activity;
    }
    this.#level = Math.max(this.#level * FADE, this.#syllable);
    if (Math.min(power, this.#syllable) >= this.#level * FAINT) {
      this.#graceFrames = ENDING_FRAMES;
      this.#callerSpokeLast = true;
    } else if (this.#callerSpokeLast && this.#framesSinceSpeech >= PAUSE_FRAMES) {
      this.#graceFrames = BEGINNING_FRAMES;
      this.#callerSpokeLast = false;
    }
    this.#framesSinceSpeech = 0;
    if (this.#graceFrames <= 0) {
      this.#callerSpokeLast = false;
      return 'doubt';
    }
    const faded = this.#callerSpokeLast && ENDING_FRAMES - this.#graceFrames >= FADING_FRAMES;
    return faded && power < this.#level * VERY_FAINT ? 'doubt' : 'speech';
  }
}
