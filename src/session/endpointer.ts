import type { Activity, ActivityDetector } from '../contract/activity.js';
import type { ClientSample } from '../contract/clocks.js';

export interface EndpointListener {
  sound(start: ClientSample, end: ClientSample): void;
  speechStarted(at: ClientSample): void;
  /** A whole pause, which ends `at`, has followed the speech that ended at `speechEnd`. */
  paused(at: ClientSample, speechEnd: ClientSample): void;
}

/** Finds where speech starts and pauses, from the audio alone. Any speech restarts the count, so pauses never add up. */
export class Endpointer {
  readonly #detector: ActivityDetector;
  readonly #pauseSamples: number;
  readonly #listener: EndpointListener;
  #position: ClientSample;
  #speechEnd: ClientSample | null = null;

  constructor(detector: ActivityDetector, origin: ClientSample, pauseSamples: number, listener: EndpointListener) {
    this.#detector = detector;
    this.#position = origin;
    this.#pauseSamples = pauseSamples;
    this.#listener = listener;
  }

  /** The earliest that the speech in progress could be found to have paused. Null between turns. */
  get pauseAt(): ClientSample | null {
    return this.#speechEnd === null ? null : this.#speechEnd + this.#pauseSamples;
  }

  push(samples: Int16Array): void {
    this.#detector.push(samples, this.#judged);
  }

  readonly #judged = (activity: Activity): void => {
    const start = this.#position;
    const end = start + this.#detector.frameSamples;
    this.#position = end;
    if (activity !== 'floor') this.#listener.sound(start, end);
    if (activity === 'speech') {
      if (this.#speechEnd === null) this.#listener.speechStarted(start);
      this.#speechEnd = end;
    } else if (this.#speechEnd !== null && end - this.#speechEnd >= this.#pauseSamples) {
      this.#listener.paused(end, this.#speechEnd);
      this.#speechEnd = null;
    }
  };
}
