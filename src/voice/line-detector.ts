import type { Activity, ActivityDetector } from '../contract/activity.js';
import { CallerLevel } from './caller-level.js';
import { EnergyDetector } from './energy-detector.js';
import { ModelRelay, type RelayOptions } from './model-relay.js';
import { type EnergyFrame, needsModel } from './model-verdicts.js';
import { Steadiness } from './steadiness.js';
import type { VoiceModel } from './voice-model.js';

export interface LineOptions extends Pick<RelayOptions, 'sampleRate' | 'live' | 'later'> {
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
  #relay: ModelRelay | null = null;
  #received = 0;
  #framesEnd = 0;
  #relayedFrom = 0;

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
    if (this.#relay?.over) this.#relay = null;
    this.#energy.push(samples, this.#onEnergy);
    this.#relay?.hear(samples.subarray(Math.max(0, this.#relayedFrom - start)));
  }

  close(): void {
    this.#relay?.close();
  }

  readonly #onEnergy = (activity: Activity): void => {
    const { voicePower, hissPower } = this.#energy;
    const power = voicePower + hissPower;
    const { model } = this.#options;
    this.#framesEnd += this.frameSamples;
    if (model) this.#steadiness.add(voicePower, hissPower);
    const { restless, settled } = this.#steadiness;
    const frame = { activity, power, restless, settled };
    if (this.#relay) this.#relay.add(frame);
    else if (model && needsModel(frame)) this.#startRelay(model, frame);
    else this.#give(activity, power);
  };

  /** The model starts at the next frame, since the start of this one may be gone. */
  #startRelay(model: VoiceModel, frame: EnergyFrame): void {
    this.#relay = new ModelRelay({ ...this.#options, model, frameSamples: this.frameSamples, give: this.#give });
    this.#relayedFrom = this.#framesEnd;
    this.#relay.begin(frame);
  }

  readonly #give = (activity: Activity, power: number): void => {
    this.#judged(this.#level?.judge(activity, power) ?? activity);
  };
}
