import type { ClientSample } from '../contract/clocks.js';
import type { SessionEvent } from '../session/events.js';

/**
 * Times the pause after the last word, for a dialect whose turns may outlast an endpoint. It needs a session with its
 * clock on. A sound stops the count until its final comes, and if that has no words the same pause goes on.
 */
export class PauseTimer {
  readonly #samplesPerMs: number;
  #start: ClientSample | null = null;
  #onset: ClientSample | null = null;
  #reached: ClientSample = 0;
  #stoppedMs = 0;
  #openWordsEnd: ClientSample = 0;

  constructor(sampleRate: number) {
    this.#samplesPerMs = sampleRate / 1000;
  }

  /** A sound has begun, and its final has not come. */
  get interrupted(): boolean {
    return this.#onset !== null;
  }

  /** How long the pause has lasted since its endpoint. Null while words are coming. */
  get elapsedMs(): number | null {
    if (this.#start === null) return null;
    const heardMs = Math.max(0, (this.#onset ?? this.#reached) - this.#start) / this.#samplesPerMs;
    return heardMs + (this.interrupted ? 0 : this.#stoppedMs);
  }

  /** Where in the audio the pause had lasted this long. */
  positionAfter(ms: number): ClientSample {
    return Math.min(this.#reached, (this.#start ?? this.#reached) + Math.round(ms * this.#samplesPerMs));
  }

  follow(event: SessionEvent): void {
    switch (event.type) {
      case 'clock':
        this.#reached = event.at;
        this.#stoppedMs = event.stoppedMs;
        break;
      case 'speechStarted':
        this.#onset = event.at;
        this.#reached = Math.max(this.#reached, event.at);
        break;
      case 'interim':
        this.#openWordsEnd = event.words.at(-1)?.end ?? 0;
        if (event.words.length > 0) this.#start = null;
        break;
      case 'final':
        this.#reached = event.end;
        this.#stoppedMs = 0;
        if (this.#onset !== null && this.#onset < event.end) this.#onset = null;
        if (event.words.length > 0) this.#start = event.speechFinal ? event.end : null;
        else if (event.speechFinal || this.#openWordsEnd <= event.end) this.#start ??= event.end;
        break;
    }
  }
}
