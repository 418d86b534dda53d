import { type Activity, joinSamples } from '../contract/activity.js';
import { FAINT_POWER } from './stationarity.js';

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
/**
 * The model overrules the energy detector when it hears no voice in this many frames that the detector calls speech.
 */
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
export interface EnergyFrame {
  readonly activity: Activity;
  readonly power: number;
  readonly voiced: boolean;
  readonly nonStationary: boolean;
  readonly settled: boolean;
}

export interface StageOptions {
  readonly model: VoiceModel;
  readonly sampleRate: number;
  readonly frameSamples: number;
  readonly live: boolean;
  /** Runs a call that gives late verdicts, and then updates the session. */
  later(call: () => void): void;
  give(activity: Activity, frame: EnergyFrame): void;
}

const needsModel = ({ activity, power, nonStationary }: EnergyFrame): boolean =>
  nonStationary && (activity === 'speech' || (activity === 'doubt' && power > FAINT_POWER));

/**
 * Has the voice model judge the frames on which the energy detector is unreliable, and gives every frame's verdict in
 * order. While the model is late with an answer, or has no room, the energy detector's verdicts stand.
 */
export class ModelStage {
  readonly #options: StageOptions;
  /** The frames that wait for a verdict, the audio of each, and the audio of the unfinished frame after them. */
  readonly #frames: EnergyFrame[] = [];
  readonly #audio: Int16Array[] = [];
  #unframed = new Int16Array(0);
  /** Where the audio that is still to be kept begins in the present block. Null while none is kept. */
  #keepFrom: number | null = null;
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

  /** Takes the frame that ends at `end` in the present block. */
  add(frame: EnergyFrame, end: number): void {
    if (this.#keepFrom !== null) this.#frames.push(frame);
    else {
      this.#pass(frame);
      // The model starts at the next frame, since the start of this one may be gone.
      if (this.#listener) this.#keepFrom = end;
    }
  }

  /** Takes each block once its frames have been added. */
  hear(block: Int16Array): void {
    if (this.#keepFrom === null) return;
    const { frameSamples } = this.#options;
    let rest = joinSamples([this.#unframed, block.subarray(this.#keepFrom)]);
    for (; rest.length >= frameSamples; rest = rest.subarray(frameSamples)) {
      this.#audio.push(rest.subarray(0, frameSamples));
    }
    this.#unframed = rest;
    this.#keepFrom = 0;
    this.#burst ||= this.#frames.length >= BURST_FRAMES;
    this.#advance();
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

  #advance(): void {
    while (this.#frames.length > 0 && this.#state !== 'asking') {
      if (this.#listener && this.#state === 'ready') this.#ask(this.#listener);
      else this.#pass(this.#takeFrame());
    }
    if (this.#frames.length > 0) return;
    this.#burst = false;
    if (this.#listener) return;
    this.#keepFrom = null;
    this.#unframed = new Int16Array(0);
  }

  #takeFrame(): EnergyFrame {
    this.#audio.shift();
    return this.#frames.shift() as EnergyFrame;
  }

  /**
   * Gives the verdict on a frame that the model has not heard. If the frame needed it, the model starts on the next.
   */
  #pass(frame: EnergyFrame): void {
    const { model, sampleRate, frameSamples, give } = this.#options;
    // Otherwise a model that has fallen behind would never release a channel, and never catch up.
    if (this.#listener && !this.#stillNeeded(frame)) this.close();
    if (this.#listener) this.#give(frame.activity, frame, 'late');
    else if (!needsModel(frame)) give(frame.activity, frame);
    else {
      const inSpeech = frame.activity === 'speech';
      this.#listener = model.listen(sampleRate, frameSamples);
      this.#keptFrames = LINGER_FRAMES;
      this.#framesSinceVoice = inSpeech ? 0 : FADE_FRAMES;
      this.#disputedFrames = 0;
      if (this.#listener) give(inSpeech ? 'doubt' : 'floor', frame);
      else this.#give(frame.activity, frame, 'busy');
    }
  }

  #ask(listener: VoiceListener): void {
    const patient = this.#patient;
    this.#state = 'asking';
    this.#wait(patient);
    listener.hear(joinSamples(this.#audio.slice(0, MAX_FRAMES_ASKED)), patient, (voiced) => {
      clearTimeout(this.#timer);
      this.#options.later(() => this.#answered(voiced));
    });
  }

  #wait(patient: boolean): void {
    const giveUp = (): void => {
      if (this.#state !== 'asking' || this.#timer !== timer) return;
      if (this.#patient && !patient) this.#wait(true);
      else this.#state = 'late';
      this.#advance();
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
      const [frame] = this.#frames;
      if (!frame || !this.#listener || !this.#stillNeeded(frame)) {
        this.close();
        break;
      }
      this.#give(this.#corrected(this.#takeFrame(), voice === 1), frame, 'judged');
    }
    this.#advance();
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

  #give(activity: Activity, frame: EnergyFrame, outcome: VoiceOutcome): void {
    this.#options.model.count(outcome, FRAME_SECONDS);
    this.#options.give(activity, frame);
  }
}
