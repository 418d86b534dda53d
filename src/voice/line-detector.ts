// Voice activity detection for one channel. Each frame of 10 ms passes through up to three stages:
//
// 1. `EnergyDetector` compares it with the line's noise floor. That is cheap, and enough while the noise is stationary.
// 2. Where `Stationarity` finds that it is not, as under music, `ModelStage` has Silero correct energy's verdicts.
// 3. On a call, `CallerLevel` discounts speech that is far fainter than the caller.
//
// Beside them, `Voicing` says whether a call's sound has a pitch, which a `SpeechStarted` needs.
import type { Activity, ActivityDetector, Verdict } from '../contract/activity.js';
import { CallerLevel } from './caller-level.js';
import { EnergyDetector } from './energy-detector.js';
import { type EnergyFrame, ModelStage, type StageOptions, type VoiceModel } from './model-stage.js';
import { Stationarity } from './stationarity.js';
import { Voicing } from './voicing.js';

/** This gap is shorter than an endpoint, so the words after it need not prove again that they are a voice. */
const PHRASE_GAP_FRAMES = 20;

interface LineOptions extends Pick<StageOptions, 'sampleRate' | 'live' | 'later'> {
  readonly model: VoiceModel | null;
}

export class LineDetector implements ActivityDetector {
  readonly frameSamples: number;
  readonly #energy: EnergyDetector;
  readonly #stationarity = new Stationarity();
  readonly #model: ModelStage | null;
  /** Null for a file, which may have many speakers and has no turn end that anyone waits for. */
  readonly #level: CallerLevel | null;
  readonly #voicing: Voicing | null;
  #judged: Verdict = () => {};
  #framesSinceVoice = PHRASE_GAP_FRAMES;

  constructor({ sampleRate, live, model, later }: LineOptions) {
    this.#energy = new EnergyDetector(sampleRate);
    this.frameSamples = this.#energy.frameSamples;
    this.#model = model && new ModelStage({ model, sampleRate, energy: this.#energy, live, later, give: this.#give });
    this.#level = live ? new CallerLevel() : null;
    this.#voicing = live ? new Voicing(sampleRate, this.#energy) : null;
  }

  push(block: Int16Array, judged: Verdict): void {
    this.#judged = judged;
    this.#energy.push(block, this.#onEnergy);
    this.#model?.advance();
  }

  close(): void {
    this.#model?.close();
  }

  readonly #onEnergy = (activity: Activity): void => {
    const { voicePower, hissPower } = this.#energy;
    const voiced = this.#voicing?.judge(activity === 'speech', this.#framesSinceVoice < PHRASE_GAP_FRAMES) ?? true;
    if (this.#model) this.#stationarity.add(voicePower, hissPower);
    // Sparse music keeps falling back to the floor, but its notes show as sound that is not the caller's.
    const nonStationary = this.#stationarity.nonStationary || this.#level?.hearsBackground === true;
    const frame = {
      activity,
      power: voicePower + hissPower,
      voiced,
      nonStationary,
      settled: this.#stationarity.settled,
    };
    if (this.#model) this.#model.add(frame);
    else this.#give(activity, frame);
  };

  readonly #give = (activity: Activity, { power, voiced }: EnergyFrame): void => {
    const verdict = this.#level?.judge(activity, power) ?? activity;
    this.#framesSinceVoice = verdict === 'speech' && voiced ? 0 : this.#framesSinceVoice + 1;
    this.#judged(verdict, voiced);
  };
}
