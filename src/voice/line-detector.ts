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
import { ModelStage, type StageOptions, type VoiceModel } from './model-stage.js';
import { Voicing } from './voicing.js';

/** This gap is shorter than an endpoint, so the words after it need not prove again that they are a voice. */
const PHRASE_GAP_FRAMES = 20;

interface LineOptions extends Pick<StageOptions, 'sampleRate' | 'live' | 'later'> {
  readonly model: VoiceModel | null;
}

export class LineDetector implements ActivityDetector {
  readonly frameSamples: number;
  readonly #energy: EnergyDetector;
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
    const voiced = this.#voicing?.judge(activity === 'speech', this.#framesSinceVoice < PHRASE_GAP_FRAMES) ?? true;
    // Sparse music keeps falling back to the floor, but its notes show as sound that is not the caller's.
    if (this.#model) this.#model.add(activity, voiced, this.#level?.hearsBackground === true);
    else this.#give(activity, this.#energy.voicePower + this.#energy.hissPower, voiced);
  };

  readonly #give = (activity: Activity, power: number, voiced: boolean): void => {
    const verdict = this.#level?.judge(activity, power) ?? activity;
    this.#framesSinceVoice = verdict === 'speech' && voiced ? 0 : this.#framesSinceVoice + 1;
    this.#judged(verdict, voiced);
  };
}
