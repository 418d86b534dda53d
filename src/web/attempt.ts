import { type Final, type Interim, type ListenOptions, type ListenStream, listen } from '../client/browser.js';
import { checkReady, currentToken, modelFor, TokenNeeded } from './access.js';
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
  /** Why each try at connecting has failed, since the gateway was last connected or found to be away. */
  #failures: string[] = [];
  #heardAt = 0;
  #checking = false;

  constructor(sampleRate: number, query: ListenOptions['query']) {
    this.stream = listen({
      url: GATEWAY_URL,
      token: currentToken,
      encoding: 'linear32',
      sampleRate,
      responseTimeoutMs: RESPONSE_TIMEOUT_MS,
      query,
    });
  }

  /**
   * Calls `changed` with each result, and with none when `connected` or `trouble` may have changed. Resolves when the
   * stream has ended or been aborted. Throws an error whose message is meant for the visitor.
   */
  async follow(changed: (result?: Interim | Final) => void): Promise<void> {
    const check = (): Promise<void> => this.#check().then(() => changed());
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
      clearInterval(timer);
    }
  }

  #take(result: Interim | Final): void {
    if (result.words.length > 0) {
      this.#heardAt = Date.now();
      this.trouble = undefined;
    }
    // The gateway has given up on audio that the page promised to keep.
    if (this.trouble && result.type === 'final' && (result.truncated || result.gaps.length > 0)) throw this.trouble;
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
    const model = await modelFor(await currentToken());
    if (!open || !model.available) await checkReady(model);
    return undefined;
  } catch (error) {
    return open && error instanceof TokenNeeded ? undefined : (error as Error);
  }
}

const sentence = (clause: string): string => `${clause.charAt(0).toUpperCase()}${clause.slice(1).replace(/\.$/, '')}.`;
