import type { Activity } from '../contract/activity.js';
import { type EnergyFrame, ModelVerdicts, needsModel } from './model-verdicts.js';
import { OwedFrames } from './owed-frames.js';
import type { VoiceListener, VoiceModel, VoiceOutcome } from './voice-model.js';

const FRAME_SECONDS = 0.01;
const MAX_FRAMES_ASKED = 50;
/** How long a call waits for the model. */
const LIVE_WAIT_MS = 150;
/** A file waits much longer, so that its result does not depend on load. So does a call that owes a burst of frames. */
const PATIENT_WAIT_MS = 5000;
const BURST_FRAMES = 100;

export interface RelayOptions {
  readonly model: VoiceModel;
  readonly sampleRate: number;
  readonly frameSamples: number;
  readonly live: boolean;
  /** Runs a call that gives late verdicts, and then updates the session. */
  later(call: () => void): void;
  give(activity: Activity, frame: EnergyFrame): void;
}

/**
 * Takes a restless line's frames to the voice model, and gives their verdicts in order. While the model owes an answer
 * that is late, or has no room, energy's verdicts stand.
 */
export class ModelRelay {
  readonly #options: RelayOptions;
  readonly #owed: OwedFrames;
  #listening: { readonly listener: VoiceListener; readonly verdicts: ModelVerdicts } | null = null;
  #state: 'ready' | 'asking' | 'late' = 'ready';
  #burst = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: RelayOptions) {
    this.#options = options;
    this.#owed = new OwedFrames(options.frameSamples);
  }

  /** The model is not listening, and no verdict is owed. */
  get over(): boolean {
    return !this.#listening && this.#owed.length === 0;
  }

  /** Takes a frame that needs the model, and has the model listen to those after it. */
  begin(frame: EnergyFrame): void {
    const inSpeech = frame.activity === 'speech';
    const { model, sampleRate, frameSamples, give } = this.#options;
    const listener = model.listen(sampleRate, frameSamples);
    this.#listening = listener && { listener, verdicts: new ModelVerdicts(inSpeech) };
    if (listener) give(inSpeech ? 'doubt' : 'floor', frame);
    else this.#give(frame.activity, frame, 'busy');
  }

  add(frame: EnergyFrame): void {
    this.#owed.add(frame);
  }

  /** The audio of the frames that have been added. */
  hear(samples: Int16Array): void {
    this.#owed.addAudio(samples);
    this.#burst ||= this.#owed.length >= BURST_FRAMES;
    this.#advance();
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#listening?.listener.close();
    this.#listening = null;
    this.#state = 'ready';
  }

  get #patient(): boolean {
    return this.#burst || !this.#options.live;
  }

  #advance(): void {
    for (let frame = this.#owed.first; frame && this.#state !== 'asking'; frame = this.#owed.first) {
      if (this.#listening && this.#state === 'ready') this.#ask(this.#listening.listener);
      else {
        this.#owed.removeFirst();
        // Otherwise a model that has fallen behind would keep every line, and never catch up.
        if (this.#listening && !this.#listening.verdicts.needed(frame)) this.close();
        if (!this.#listening && needsModel(frame)) this.begin(frame);
        else this.#give(frame.activity, frame, this.#listening && 'late');
      }
    }
    if (this.#owed.length === 0) this.#burst = false;
  }

  #ask(listener: VoiceListener): void {
    const { later } = this.#options;
    const patient = this.#patient;
    this.#state = 'asking';
    this.#wait(patient);
    listener.hear(this.#owed.audio(Math.min(this.#owed.length, MAX_FRAMES_ASKED)), patient, (voiced) => {
      clearTimeout(this.#timer);
      later(() => this.#answered(voiced));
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
      const frame = this.#owed.first;
      if (!frame || !this.#listening?.verdicts.needed(frame)) {
        this.close();
        break;
      }
      this.#owed.removeFirst();
      this.#give(this.#listening.verdicts.judge(frame, voice === 1), frame, 'judged');
    }
    this.#advance();
  }

  #give(activity: Activity, frame: EnergyFrame, outcome: VoiceOutcome | null): void {
    if (outcome) this.#options.model.count(outcome, FRAME_SECONDS);
    this.#options.give(activity, frame);
  }
}
