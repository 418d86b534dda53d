// What a session tells its client. Dialects turn these into messages.
import type { ClientSample, WallMs } from '../contract/clocks.js';
import type { LegFailure, UntimedWord } from '../contract/leg.js';
import type { Checkpoint } from './checkpoint.js';

export type { AnchorWord, Checkpoint, Origin } from './checkpoint.js';

export interface Range {
  readonly start: ClientSample;
  readonly end: ClientSample;
}

export interface Word extends UntimedWord, Range {
  /** Redaction has put a label in square brackets in place of what was said. */
  readonly masked?: boolean | undefined;
  /** For a request that asks who spoke. Only a file's words have the confidence. */
  readonly speaker?: number | undefined;
  readonly speakerConfidence?: number | undefined;
}

/** Where the wait for an answer went: in the queue, then for a leg, then for the recognizer. */
export interface AnswerTiming {
  readonly requestedAt: WallMs;
  readonly activeAt: WallMs;
  readonly connectedAt: WallMs;
  readonly answeredAt: WallMs;
}

export interface Interim extends Range {
  readonly type: 'interim';
  readonly words: readonly Word[];
  /** How many of the first words are not expected to change. */
  readonly settled: number;
}

/** Where a final's words came from. */
export type WordSource = 'stream' | 'buffered' | 'second-pass' | 'fallback';

export interface Final extends Range {
  readonly type: 'final';
  readonly words: readonly Word[];
  /** `length` is a cut without a pause, and `silence` is the empty final that silence brings. */
  readonly cause: 'finalize' | 'endpoint' | 'close' | 'length' | 'silence';
  readonly speechFinal: boolean;
  readonly truncated: boolean;
  readonly gaps: readonly Range[];
  readonly source: WordSource;
  /** A stop for the last word of an earlier final. Only a client that has yet to send that word on can use it. */
  readonly lateStop?: string | undefined;
  /** As an offline model reports it. */
  readonly language: string | undefined;
  readonly checkpoint: Checkpoint;
  /** Null for a final that nothing asked for. */
  readonly timing: AnswerTiming | null;
  /** Set by the text stage, since numerals and masks hide that the speaker stopped in the middle of a number. */
  readonly midNumber?: boolean;
}

export interface SpeechStarted {
  readonly type: 'speechStarted';
  readonly at: ClientSample;
}

/** With the `turnEnds` option: the audio is cut at `at`, and the final that ends there is still to come. */
export interface TurnEnded {
  readonly type: 'turnEnded';
  readonly cause: 'finalize' | 'endpoint';
  readonly at: ClientSample;
}

export interface UtteranceEnd {
  readonly type: 'utteranceEnd';
  readonly lastWordEnd: ClientSample;
}

/** With the `clock` option: the audio has been heard to `at`, and its speech starts and endpoints have been sent. */
export interface Clock {
  readonly type: 'clock';
  readonly at: ClientSample;
  /** How long the client has sent nothing after that audio. Zero until it is known to have stopped, and not stalled. */
  readonly stoppedMs: number;
}

/** For telemetry: a backend was lost, and another has taken over its work. */
export interface Failover {
  readonly type: 'failover';
  readonly cause: LegFailure;
  readonly failedAt: WallMs;
  readonly recoveredAt: WallMs;
  readonly replaySamples: number;
}

/** For telemetry: decoding began in a pause, ahead of any request. Each `made` is followed by `used` or `wasted`. */
export interface SpeculationReport {
  readonly type: 'speculation';
  readonly outcome: 'made' | 'used' | 'wasted';
}

/** `closed` follows `close()`, and `aborted` follows `abort()`. The session finds the rest itself. */
export type EndCause = 'closed' | 'aborted' | 'idle' | 'backlog' | 'finalizeFlood' | 'outage';

/** The last event. A final with the cause `close` comes before it, and at most an `utteranceEnd` between them. */
export interface Ended {
  readonly type: 'ended';
  readonly cause: EndCause;
}

export type SessionEvent =
  Interim | Final | SpeechStarted | TurnEnded | UtteranceEnd | Clock | Failover | SpeculationReport | Ended;
