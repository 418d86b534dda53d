import { type Final, type Interim, type ListenOptions, type ListenStream, listen } from '../client/browser.js';
import type { ReplayBuffer } from '../client/replay-buffer.js';
import { checkGateway, currentToken, modelFor, RECOGNIZER_AWAY, TokenNeeded } from './access.js';
import { GATEWAY_URL } from './panels.js';

const CHECK_EVERY_MS = 2000;
/** Long enough for an offline model to decode a long phrase on a busy machine. */
const RESPONSE_TIMEOUT_MS = 30_000;

/**
 * One attempt to transcribe a recording, over one stream. To the page, a frozen gateway or recognizer looks like a
 * quiet speaker, so while no words come it also asks the gateway how things are.
 */
export class StreamAttempt {
  readonly stream: ListenStream;
  connected = false;
  /** Why no text can come at present. */
  trouble: Error | undefined;
  readonly #audio: ReplayBuffer;
  readonly #originSeconds: number;
  /** Why each try at connecting has failed, since the gateway was last connected or found to be away. */
  #failures: string[] = [];
  #heardAt = 0;
  #checking = false;

  constructor(audio: ReplayBuffer, query: ListenOptions['query']) {
    this.#audio = audio;
    this.#originSeconds = audio.startSeconds;
    this.stream = listen({
      url: GATEWAY_URL,
      token: currentToken,
      encoding: 'linear32',
      sampleRate: audio.sampleRate,
      responseTimeoutMs: RESPONSE_TIMEOUT_MS,
      query,
    });
  }

  /**
   * Calls `changed` with each result, and with none when `connected` or `trouble` may have changed. Resolves when the
   * stream has ended or been aborted. Throws an error whose message is meant for the visitor.
   */
  async follow(changed: (result?: Interim | Final) => void): Promise<void> {
    let over = false;
    const check = (): Promise<void> => this.#check().then(() => (over ? undefined : changed()));
    const timer = setInterval(() => Date.now() - this.#heardAt >= CHECK_EVERY_MS && check(), CHECK_EVERY_MS);
    try {
      for await (const event of this.stream) {
        if (event.type === 'connected') {
          this.connected = true;
          this.trouble = undefined;
          this.#failures = [];
        } else if (event.type === 'reconnecting') {
          this.connected = false;
          this.#failures.push(event.reason);
          void check();
        }
        const result = event.type === 'interim' || event.type === 'final' ? event : undefined;
        if (result) this.#take(result);
        changed(result);
      }
    } catch (error) {
      throw (await diagnose()) ?? new Error(sentence((error as Error).message));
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
    const found = await diagnose(this.connected);
    this.#checking = false;
    if (found) this.#failures = [];
    // One failure may be from before the gateway came back, or the first sign that it is going.
    const repeated = this.#failures.slice(1).at(-1);
    this.trouble = found ?? (repeated ? new Error(sentence(repeated)) : undefined);
  }
}

/** An open stream outlives its token, and is served by a gateway that is stopping. */
async function diagnose(open = false): Promise<Error | undefined> {
  try {
    const { available } = await modelFor(await currentToken());
    // A gateway that is stopping lets go of its recognizers first.
    if (!open || !available) await checkGateway();
    return available ? undefined : new Error(RECOGNIZER_AWAY);
  } catch (error) {
    return open && error instanceof TokenNeeded ? undefined : (error as Error);
  }
}

const sentence = (clause: string): string => `${clause.charAt(0).toUpperCase()}${clause.slice(1).replace(/\.$/, '')}.`;
