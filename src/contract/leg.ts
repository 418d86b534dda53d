// What the session core and streaming backends agree on: audio goes in through a leg, and hypotheses come out.
import type { ChunkGrid } from './chunk-grid.js';
import type { ClientSample, LegSample, WallMs } from './clocks.js';

/** A request for all the words up to a point in the client's audio. Its answer goes out as a final. */
export interface CutRequest {
  readonly cause: 'finalize' | 'endpoint' | 'close';
  readonly requestedAt: WallMs;
  readonly at: ClientSample;
  /** Where the last sound before it ends. Silence after that counts towards the tail. */
  readonly soundEnd: ClientSample;
  /** Speech goes on right up to it, so it may lie inside a word. */
  readonly inSpeech?: boolean;
}

/** A model's timing, in samples. */
export interface LegTiming extends ChunkGrid {
  /** Silence that must be decoded before the last word is written. */
  readonly tail: number;
  /** Silence that a fresh leg needs before the first word. */
  readonly leadIn: number;
  /** Zeros that the server is known to add after `Done`. */
  readonly serverPadding: number;
  /** False when the server gives no times, so that a word's are only somewhere in the chunk where it first showed. */
  readonly wordTimes: boolean;
}

/** What any model says of a word, apart from its times. */
export interface UntimedWord {
  /** In the case that clients see, with its punctuation attached. It is never punctuation alone. */
  readonly text: string;
  readonly confidence: number;
  /** No space goes before it, as in Chinese, where each token counts as a word. */
  readonly joined: boolean;
}

export interface LegWord extends UntimedWord {
  /** When the model wrote its first token, and its last that is not punctuation. Neither falls from word to word. */
  readonly firstToken: LegSample;
  readonly lastToken: LegSample;
}

export interface Hypothesis {
  /** Everything that the leg has heard. It is the same array until the text changes. */
  readonly words: readonly LegWord[];
  /** How many chunks have been decoded. */
  readonly results: number;
  /** The answer to `finish()`. The leg says nothing more. */
  readonly terminal: boolean;
}

/** `died`: the connection was lost. `broken`: the server sent nonsense. `stalled`: it stopped decoding. */
export type LegFailure = 'died' | 'broken' | 'stalled';

/** One open connection to a backend. No method calls back into the session before it returns. */
export interface Leg {
  readonly timing: LegTiming;
  /** How long a result from this backend usually takes. A stall is counted on top of it. */
  readonly paceMs: number;
  /** Live legs on this backend are late, so a backlog should yield to them. */
  readonly contended: boolean;
  /** Sends one message. The samples are valid only during the call. `backlog`: more are waiting behind them. */
  send(samples: Int16Array, backlog: boolean): void;
  /** Someone waits for the results of all that was sent. It comes after the padding, and before any `finish()`. */
  hurry(request: CutRequest): void;
  /** Sends `Done`. */
  finish(): void;
  /** Ends the leg, after which it reports nothing. `stalled` counts against its backend. */
  close(reason: 'spent' | 'stalled'): void;
}

/** Why a session wants a leg. It has no other that is open or asked for. */
export interface LegRequest {
  /** `failover`: the last leg failed or stalled. `rotation`: it was spent. */
  readonly reason: 'start' | 'rotation' | 'failover';
  /** Whether a client is waiting for a `Finalize` now. */
  urgent(): boolean;
}

/** None of these is called from inside a request for a leg or a call to one, or after the session has let go. */
export interface LegListener {
  opened(leg: Leg): void;
  result(hypothesis: Hypothesis): void;
  failed(cause: LegFailure): void;
  /** The session should replace its leg at its next pause, or by replay if none comes within this time. */
  move(withinMs?: number): void;
  /** If the session has nothing undecoded, it closes its leg, asks for none until sound comes, and gives true. */
  releaseLeg?(): boolean;
}
