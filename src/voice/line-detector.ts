import type { Activity, ActivityDetector, Verdict } from '../contract/activity.js';
import { CallerLevel } from './caller-level.js';
import { EnergyDetector } from './energy-detector.js';
import { ModelRelay, type RelayOptions } from './model-relay.js';
import { type EnergyFrame, needsModel } from './model-verdicts.js';
import { Steadiness } from './steadiness.js';
import type { VoiceModel } from './voice-model.js';
import { Voicing } from './voicing.js';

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
  readonly #voicing: Voicing | null;
  #judged: Verdict = () => {};
  #relay: ModelRelay | null = null;
  #received = 0;
  #framesEnd = 0;
  #relayedFrom = 0;

  constructor(options: LineOptions) {
    this.#options = options;
    this.#energy = new EnergyDetector(options.sampleRate);
    this.#level = options.live ? new CallerLevel() : null;
    this.#voicing = options.live ? new Voicing(options.sampleRate) : null;
    this.frameSamples = this.#energy.frameSamples;
  }

  push(samples: Int16Array, judged: Verdict): void {
    const start = this.#received;
    this.#received += samples.length;
    this.#judged = judged;
    if (this.#relay?.over) this.#relay = null;
    this.#energy.push(samples, (activity) => this.#onEnergy(activity, samples, start));
    this.#voicing?.keep(samples);
    this.#relay?.hear(samples.subarray(Math.max(0, this.#relayedFrom - start)));
  }

  close(): void {
    this.#relay?.close();
  }

  #onEnergy(activity: Activity, block: Int16Array, blockStart: number): void {
    const { voicePower, hissPower } = this.#energy;
    const power = voicePower + hissPower;
    const { model } = this.#options;
    this.#framesEnd += this.frameSamples;
    if (model) this.#steadiness.add(voicePower, hissPower);
    const { restless, settled } = this.#steadiness;
    const voiced = this.#voicing?.judge(activity === 'speech', voicePower, block, this.#framesEnd - blockStart) ?? true;
    const frame = { activity, power, voiced, restless, settled };
    if (this.#relay) this.#relay.add(frame);
    else if (model && needsModel(frame)) this.#startRelay(model, frame);
    else this.#give(activity, frame);
  }

  /** The model starts at the next frame, since the start of this one may be gone. */
  #startRelay(model: VoiceModel, frame: EnergyFrame): void {
    this.#relay = new ModelRelay({ ...this.#options, model, frameSamples: this.frameSamples, give: this.#give });
    this.#relayedFrom = this.#framesEnd;
    this.#relay.begin(frame);
  }

  readonly #give = (activity: Activity, { power, voiced }: EnergyFrame): void => {
    this.#judged(this.#level?.judge(activity, power) ?? activity, voiced);
  };
}
