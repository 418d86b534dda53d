import type { Activity, ActivityDetector } from '../contract/activity.js';
import { CallerLevel } from './caller-level.js';
import { EnergyDetector } from './energy-detector.js';
import { Referral, type ReferralOptions } from './referral.js';
import { type Frame, needsModel } from './second-opinion.js';
import { Steadiness } from './steadiness.js';
import type { VoiceModel } from './voice-model.js';

export interface LineOptions extends Pick<ReferralOptions, 'sampleRate' | 'live' | 'later'> {
  readonly model: VoiceModel | null;
}

/** Judges one channel: by energy, then by the voice model where energy cannot tell, and then by the caller's level. */
export class LineDetector implements ActivityDetector {
  readonly frameSamples: number;
  readonly #options: LineOptions;
  readonly #energy: EnergyDetector;
  readonly #steadiness = new Steadiness();
  /** A file has no one caller, and no turn that anyone waits for. */
  readonly #level: CallerLevel | null;
  #judged: (activity: Activity) => void = () => {};
  #referral: Referral | null = null;
  #received = 0;
  #framesEnd = 0;
  #referredFrom = 0;

  constructor(options: LineOptions) {
    this.#options = options;
    this.#energy = new EnergyDetector(options.sampleRate);
    this.#level = options.live ? new CallerLevel() : null;
    this.frameSamples = this.#energy.frameSamples;
  }

  push(samples: Int16Array, judged: (activity: Activity) => void): void {
    const start = this.#received;
    this.#received += samples.length;
    this.#judged = judged;
    if (this.#referral?.over) this.#referral = null;
    this.#energy.push(samples, this.#onEnergy);
    this.#referral?.hear(samples.subarray(Math.max(0, this.#referredFrom - start)));
  }

  close(): void {
    this.#referral?.close();
  }

  readonly #onEnergy = (activity: Activity): void => {
    const { voicePower, hissPower } = this.#energy;
    const power = voicePower + hissPower;
    const { model } = this.#options;
    this.#framesEnd += this.frameSamples;
    if (model) this.#steadiness.add(voicePower, hissPower);
    const { restless, settled } = this.#steadiness;
    const frame = { activity, power, restless, settled };
    if (this.#referral) this.#referral.add(frame);
    else if (model && needsModel(frame)) this.#refer(model, frame);
    else this.#give(activity, power);
  };

  /** The model starts at the next frame, since the start of this one may be gone. */
  #refer(model: VoiceModel, frame: Frame): void {
    this.#referral = new Referral({ ...this.#options, model, frameSamples: this.frameSamples, give: this.#give });
    this.#referredFrom = this.#framesEnd;
    this.#referral.begin(frame);
  }

  readonly #give = (activity: Activity, power: number): void => {
    this.#judged(this.#level?.judge(activity, power) ?? activity);
  };
}
