import { type Activity, joinSamples } from '../contract/activity.js';
import type { EnergyDetector } from './energy-detector.js';
import { FAINT_POWER, Stationarity } from './stationarity.js';

const FRAME_SECONDS = 0.01;
const MAX_FRAMES_ASKED = 50;
/** How long a call waits for the model. */
const LIVE_WAIT_MS = 150;
/** A file waits much longer, so that its result does not depend on load. So does a call that sends a burst of frames. */
const PATIENT_WAIT_MS = 5000;
const BURST_FRAMES = 100;

/** The model listens for this many frames after the noise was last non-stationary. */
const LINGER_FRAMES = 200;
/** A word may fade for this long after the model has lost it. A model that has just begun needs as long to find it. */
const FADE_FRAMES = 15;
/** The model overrules the energy detector when it hears no voice in this many frames that the detector calls speech. */
const OVERRULED_FRAMES = 20;
/** The model then stays on for 30 s, unless the noise becomes steady, since music has dips and held notes too. */
const KEPT_FRAMES = 3000;

/** What became of a frame that needed the model: it `judged` the frame, was `late`, or had no room and was `busy`. */
export type VoiceOutcome = 'judged' | 'late' | 'busy';

export interface VoiceModel {
  /** Null if it cannot take another channel now. */
  listen(sampleRate: number, frameSamples: number): VoiceListener | null;
  count(outcome: VoiceOutcome, seconds: number): void;
}

/** A copy of the model that serves one channel, since the model remembers what it has heard. */
export interface VoiceListener {
  /**
   * Takes whole frames, and answers once, with 1 for each frame that has a voice in it. The answer is null if the model
   * has failed. It is not asked again before it has answered. `patient` work, from a file or a burst, has low priority.
   */
  hear(samples: Int16Array, patient: boolean, answer: (voiced: Uint8Array | null) => void): void;
  /** No answer comes after this. */
  close(): void;
}

/** The energy detector's view of 10 ms. */
interface EnergyFrame {
  readonly activity: Activity;
  readonly power: number;
  readonly voiced: boolean;
  readonly nonStationary: boolean;
  readonly settled: boolean;
}

export interface StageOptions {
  readonly model: VoiceModel;
  readonly sampleRate: number;
  readonly energy: EnergyDetector;
  readonly live: boolean;
  /** Runs a call that gives late verdicts, and then updates the session. */
  later(call: () => void): void;
  give(activity: Activity, power: number, voiced: boolean): void;
}

const needsModel = ({ activity, power, nonStationary }: EnergyFrame): boolean =>
  nonStationary && (activity === 'speech' || (activity === 'doubt' && power > FAINT_POWER));

/**
 * Has the voice model judge the frames on which the energy detector is unreliable, and gives every frame's verdict in
 * order. While the model is late with an answer, or has no room, the energy detector's verdicts stand.
 */
export class ModelStage {
  readonly #options: StageOptions;
  readonly #stationarity = new Stationarity();
  /** The frames that wait for a verdict. */
  readonly #waiting: { readonly frame: EnergyFrame; readonly audio: Int16Array }[] = [];
  #listener: VoiceListener | null = null;
  #state: 'ready' | 'asking' | 'late' = 'ready';
  #burst = false;
  #timer: NodeJS.Timeout | undefined;
  #keptFrames = 0;
  #framesSinceVoice = 0;
  #disputedFrames = 0;

  constructor(options: StageOptions) {
    this.#options = options;
  }

  /** Takes the frame that the energy detector is judging. `background`: some sound is known not to be the caller's. */
  add(activity: Activity, voiced: boolean, background: boolean): void {
    const { energy, give } = this.#options;
    const power = energy.voicePower + energy.hissPower;
    this.#stationarity.add(energy.voicePower, energy.hissPower);
    const nonStationary = this.#stationarity.nonStationary || background;
    // Most lines are quiet, and their frames go straight on with nothing allocated.
    if (!this.#listener && !nonStationary) {
      give(activity, power, voiced);
      return;
    }
    const frame = { activity, power, voiced, nonStationary, settled: this.#stationarity.settled };
    if (this.#listener) this.#waiting.push({ frame, audio: energy.recentAudio() });
    else this.#pass(frame);
  }

  /** Asks the model about the frames that wait, or passes them on if it cannot be asked. */
  advance(): void {
    this.#burst ||= this.#waiting.length >= BURST_FRAMES;
    for (let next = this.#waiting[0]; next && this.#state !== 'asking'; next = this.#waiting[0]) {
      if (this.#listener && this.#state === 'ready') this.#ask(this.#listener);
      else {
        this.#waiting.shift();
        this.#pass(next.frame);
      }
    }
    this.#burst &&= this.#waiting.length > 0;
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#listener?.close();
    this.#listener = null;
    this.#state = 'ready';
  }

  get #patient(): boolean {
    return this.#burst || !this.#options.live;
  }

  /** Gives the verdict on a frame that the model has not heard. If the frame needed it, the model starts on the next. */
  #pass(frame: EnergyFrame): void {
    const { model, sampleRate, energy } = this.#options;
    // Otherwise a model that has fallen behind would never release a channel, and never catch up.
    if (this.#listener && !this.#stillNeeded(frame)) this.close();
    if (this.#listener) this.#give(frame.activity, frame, 'late');
    else if (!needsModel(frame)) this.#give(frame.activity, frame);
    else {
      const inSpeech = frame.activity === 'speech';
      this.#listener = model.listen(sampleRate, energy.frameSamples);
      this.#keptFrames = LINGER_FRAMES;
      this.#framesSinceVoice = inSpeech ? 0 : FADE_FRAMES;
      this.#disputedFrames = 0;
      if (this.#listener) this.#give(inSpeech ? 'doubt' : 'floor', frame);
      else this.#give(frame.activity, frame, 'busy');
    }
  }

  #ask(listener: VoiceListener): void {
    const patient = this.#patient;
    this.#state = 'asking';
    this.#wait(patient);
    const samples = joinSamples(this.#waiting.slice(0, MAX_FRAMES_ASKED).map(({ audio }) => audio));
    listener.hear(samples, patient, (voiced) => {
      clearTimeout(this.#timer);
      this.#options.later(() => this.#answered(voiced));
    });
  }

  #wait(patient: boolean): void {
    const giveUp = (): void => {
      if (this.#state !== 'asking' || this.#timer !== timer) return;
      if (this.#patient && !patient) this.#wait(true);
      else this.#state = 'late';
      this.advance();
    };
    // Timers run before input is read, so an answer that came while this process was held up gets its chance first.
    const timer = setTimeout(
      () => setImmediate(() => this.#options.later(giveUp)),
      patient ? PATIENT_WAIT_MS : LIVE_WAIT_MS,
    );
    this.#timer = timer;
  }

  #answered(voiced: Uint8Array | null): void {
    const inTime = this.#state === 'asking';
    this.#state = 'ready';
    if (!voiced) this.close();
    for (const voice of inTime && voiced ? voiced : []) {
      const frame = this.#waiting[0]?.frame;
      if (!frame || !this.#listener || !this.#stillNeeded(frame)) {
        this.close();
        break;
      }
      this.#waiting.shift();
      this.#give(this.#corrected(frame, voice === 1), frame, 'judged');
    }
    this.advance();
  }

  #stillNeeded({ nonStationary, settled }: EnergyFrame): boolean {
    return nonStationary || (!settled && this.#keptFrames > 0);
  }

  /** The energy detector's verdict, corrected by the model's. It also sets how much longer the model stays on. */
  #corrected({ activity, nonStationary }: EnergyFrame, voiced: boolean): Activity {
    this.#keptFrames = Math.max(this.#keptFrames - 1, nonStationary ? LINGER_FRAMES : 0);
    if (voiced) {
      this.#framesSinceVoice = this.#disputedFrames = 0;
      return activity === 'speech' ? 'speech' : 'doubt';
    }
    if (activity === 'speech' && ++this.#disputedFrames >= OVERRULED_FRAMES) this.#keptFrames = KEPT_FRAMES;
    return ++this.#framesSinceVoice <= FADE_FRAMES && activity !== 'floor' ? 'doubt' : 'floor';
  }

  #give(activity: Activity, { power, voiced }: EnergyFrame, outcome?: VoiceOutcome): void {
    if (outcome) this.#options.model.count(outcome, FRAME_SECONDS);
    this.#options.give(activity, power, voiced);
  }
}
