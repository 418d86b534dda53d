import { joinSamples } from '../contract/activity.js';
import type { ClientSample } from '../contract/clocks.js';
import { EnergyDetector } from '../voice/energy-detector.js';

// Lengths are in the detector's frames of 10 ms. The speaker seldom changes in a shorter pause than this.
const PAUSE_FRAMES = 20;
/** The detector needs this long to tell speech from a click. */
const ONSET_FRAMES = 5;
/** Speech that goes on without a pause is cut at its quietest point between these two lengths. */
const [CUT_FROM_FRAMES, CUT_BY_FRAMES] = [150, 240];
/** Less sound than this says nothing of whose voice it is. */
const LEAST_FRAMES = 20;

/** Gets a stretch of sound that is taken to hold one voice. */
type WindowSink = (samples: Int16Array, start: ClientSample) => void;

interface Frame {
  readonly samples: Int16Array;
  readonly power: number;
}

/** Cuts audio at its pauses into windows of about two seconds, as it arrives and before any word is known. */
export class WindowCutter {
  readonly #detector: EnergyDetector;
  readonly #cut: WindowSink;
  /** The open window, or in silence the frames that an onset would begin with. */
  readonly #frames: Frame[] = [];
  #start: ClientSample;
  /** How many of the frames lead up to the last speech. Zero in silence. */
  #spoken = 0;

  constructor(sampleRate: number, origin: ClientSample, cut: WindowSink) {
    this.#detector = new EnergyDetector(sampleRate);
    this.#cut = cut;
    this.#start = origin;
  }

  push(samples: Int16Array): void {
    this.#detector.push(samples, (heard) => this.#add(heard === 'speech'));
  }

  /** Ends the open window now, if it began before `position`. */
  closeBefore(position: ClientSample): void {
    if (this.#start < position) this.#close(this.#spoken);
  }

  #add(speech: boolean): void {
    const frames = this.#frames;
    frames.push({ samples: this.#detector.recentAudio(), power: this.#detector.voicePower });
    if (speech) this.#spoken = frames.length;
    if (this.#spoken === 0) this.#take(frames.length - ONSET_FRAMES);
    else if (frames.length - this.#spoken >= PAUSE_FRAMES) this.#close(this.#spoken);
    else if (this.#spoken >= CUT_BY_FRAMES) this.#close(this.#quietest());
  }

  #quietest(): number {
    const around = (at: number): number =>
      this.#frames.slice(at - 3, at + 3).reduce((sum, { power }) => sum + power, 0);
    let best = CUT_FROM_FRAMES;
    for (let at = best; at < CUT_BY_FRAMES - 3; at++) if (around(at) < around(best)) best = at;
    return best;
  }

  #close(count: number): void {
    const start = this.#start;
    const frames = this.#take(count);
    this.#spoken -= count;
    if (count >= LEAST_FRAMES) this.#cut(joinSamples(frames.map(({ samples }) => samples)), start);
  }

  #take(count: number): Frame[] {
    const frames = this.#frames.splice(0, count);
    this.#start += frames.length * this.#detector.frameSamples;
    return frames;
  }
}
