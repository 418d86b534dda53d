import { type Final, type Interim, type ListenOptions, type ListenStream, listen } from '../client/browser.js';
import { type Access, RECOGNIZER_AWAY, TokenNeeded } from './access.js';
import { GATEWAY_URL } from './connect-panel.js';
import type { KeptAudio } from './kept-audio.js';

const CHECK_EVERY_MS = 2000;
/** Long enough for an offline model to decode a long phrase on a busy machine. */
const RESPONSE_TIMEOUT_MS = 30_000;

export interface AttemptListener {
  result(result: Interim | Final): void;
  /** `connected` or `trouble` may have changed. */
  changed(): void;
}

/**
 * One stream's try at the kept audio. A frozen gateway or recognizer sounds like a quiet caller, so while no words
 * come it also asks the gateway how things are.
 */
export class StreamAttempt {
  readonly stream: ListenStream;
  connected = false;
  /** Why no text can come at present. */
  trouble: Error | undefined;
  readonly #access: Access;
  readonly #audio: KeptAudio;
  readonly #originSeconds: number;
  #reconnectReason: string | undefined;
  #heardAt = 0;
  #checking = false;

  constructor(access: Access, audio: KeptAudio, query: NonNullable<ListenOptions['query']>) {
    this.#access = access;
    this.#audio = audio;
    this.#originSeconds = audio.startSeconds;
    this.stream = listen({
      url: GATEWAY_URL,
      token: () => access.token(),
      encoding: 'linear32',
      sampleRate: audio.sampleRate,
      responseTimeoutMs: RESPONSE_TIMEOUT_MS,
      query,
    });
  }

  /** Resolves when the stream has ended or been aborted. Throws an error whose message is meant for the visitor. */
  async follow(listener: AttemptListener): Promise<void> {
    let over = false;
    const check = (): Promise<void> => this.#check().then(() => (over ? undefined : listener.changed()));
    const timer = setInterval(() => Date.now() - this.#heardAt >= CHECK_EVERY_MS && check(), CHECK_EVERY_MS);
    try {
      for await (const event of this.stream) {
        if (event.type === 'connected') {
          this.connected = true;
          this.trouble = this.#reconnectReason = undefined;
        } else if (event.type === 'reconnecting') {
          this.connected = false;
          this.#reconnectReason = event.reason;
          void check();
        } else if (event.type === 'interim' || event.type === 'final') {
          this.#take(event);
          listener.result(event);
        }
        listener.changed();
      }
    } catch (error) {
      throw (await this.#diagnose()) ?? new Error(sentence((error as Error).message));
    } finally {
      over = true;
      clearInterval(timer);
    }
  }

  #take(result: Interim | Final): void {
    if (result.words.length > 0) {
      this.#heardAt = Date.now();
      this.trouble = undefined;
    }
    if (result.type !== 'final') return;
    // The gateway has given up on audio that the page promised to keep.
    if (this.trouble && (result.truncated || result.gaps.length > 0)) throw this.trouble;
    this.#audio.releaseBefore(this.#originSeconds + result.end);
  }

  async #check(): Promise<void> {
    if (this.#checking) return;
    this.#checking = true;
    const found = await this.#diagnose(this.connected);
    this.#checking = false;
    this.trouble = found ?? (this.#reconnectReason ? new Error(sentence(this.#reconnectReason)) : undefined);
  }

  /** An open stream outlives its token, so for one that is open a token is no trouble. */
  async #diagnose(open = false): Promise<Error | undefined> {
    try {
      return (await this.#access.model()).available === false ? new Error(RECOGNIZER_AWAY) : undefined;
    } catch (error) {
      return open && error instanceof TokenNeeded ? undefined : (error as Error);
    }
  }
}

const sentence = (clause: string): string => `${clause.charAt(0).toUpperCase()}${clause.slice(1).replace(/\.$/, '')}.`;
