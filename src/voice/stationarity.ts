import { SILENT_POWER } from './energy-detector.js';

const BLOCK_FRAMES = 5;
/** Noise is steady if this many blocks in a row lie within these ratios. The narrower band wavers more. */
const STEADY_BLOCKS = 20;
const VOICE_SPREAD = 3;
const HISS_SPREAD = 1.6;
/** Under about -62 dBFS a shorter run will do, since that is too faint to be a held note. */
export const FAINT_POWER = 700;
const FAINT_BLOCKS = 4;
/** A block within 6 dB of the steady noise is back at it. */
const NEAR = 4;
/** So is one that is 30 dB under the recent peak, as speech is between words. The peak fades by 4 dB a second. */
const DEEP = 0.001;
const PEAK_FADE = 0.955;
/** Speech on a quiet line comes back to the noise more often than this many blocks, 3 s, or 8 s if it is fluent. */
const AWAY_BLOCKS = 60;
const FLUENT_BLOCKS = 160;
/** It dips by 15 dB more often still, every 1.5 s. */
const DIP = 0.03;
const LEVEL_BLOCKS = 30;

/** Tells whether the level keeps returning to a steady noise floor. If not, energy alone cannot tell what is speech. */
export class Stationarity {
  /** The least and the most power of each band in the present run of steady blocks. */
  readonly #run = { leastVoice: 0, mostVoice: 0, leastHiss: 0, mostHiss: 0 };
  #voice = 0;
  #hiss = 0;
  #frames = 0;
  #steadyBlocks = 0;
  #noise = 0;
  #peak = 0;
  #blocksAway = Number.POSITIVE_INFINITY;
  #awayLimit = AWAY_BLOCKS;
  #blocksSinceDip = 0;

  /** The level has long stayed above the floor, or never dips, as under music or a second voice. */
  get nonStationary(): boolean {
    return this.#blocksAway >= this.#awayLimit || this.#blocksSinceDip >= LEVEL_BLOCKS;
  }

  /** The level has been at a steady floor for a second or two. */
  get settled(): boolean {
    return this.#steadyBlocks >= (this.#noise < FAINT_POWER * BLOCK_FRAMES ? 1 : 2) * STEADY_BLOCKS;
  }

  add(voicePower: number, hissPower: number): void {
    this.#voice += voicePower + SILENT_POWER;
    this.#hiss += hissPower + SILENT_POWER;
    if (++this.#frames < BLOCK_FRAMES) return;
    this.#addBlock(this.#voice, this.#hiss);
    this.#voice = this.#hiss = this.#frames = 0;
  }

  #addBlock(voice: number, hiss: number): void {
    const power = voice + hiss;
    const run = this.#run;
    run.leastVoice = Math.min(run.leastVoice, voice);
    run.mostVoice = Math.max(run.mostVoice, voice);
    run.leastHiss = Math.min(run.leastHiss, hiss);
    run.mostHiss = Math.max(run.mostHiss, hiss);
    if (run.mostVoice / run.leastVoice > VOICE_SPREAD || run.mostHiss / run.leastHiss > HISS_SPREAD) {
      run.leastVoice = run.mostVoice = voice;
      run.leastHiss = run.mostHiss = hiss;
      this.#steadyBlocks = 0;
    }
    const enough = power < FAINT_POWER * BLOCK_FRAMES ? FAINT_BLOCKS : STEADY_BLOCKS;
    if (++this.#steadyBlocks >= enough) this.#noise = power;
    this.#peak = Math.max(this.#peak * PEAK_FADE, power);
    const back = power < this.#noise * NEAR || power < this.#peak * DEEP;
    // A caller who has once spoken for half the limit without a return to the floor is fluent, and is given longer.
    if (back && this.#blocksAway > AWAY_BLOCKS / 2 && Number.isFinite(this.#blocksAway))
      this.#awayLimit = FLUENT_BLOCKS;
    this.#blocksAway = back ? 0 : this.#blocksAway + 1;
    this.#blocksSinceDip = back || power < this.#peak * DIP ? 0 : this.#blocksSinceDip + 1;
  }
}
