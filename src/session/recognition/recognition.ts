import type { ClientSample, WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/leg.js';
import type { ReadableAudio } from '../audio-log.js';
import type { Final, Origin, Range, SessionEvent, Word } from '../events.js';
import type { Lengths } from '../lengths.js';
import type { SessionOptions } from '../options.js';
import type { TurnView } from '../turn/turn.js';
import type { SpokenLanguage } from './spoken-language.js';

/** What a recognition is given. It may read all of it, and changes only the language. */
export interface RecognitionContext {
  readonly options: SessionOptions;
  readonly lengths: Lengths;
  readonly audio: ReadableAudio;
  readonly turn: TurnView;
  readonly language: SpokenLanguage;
  /** The cut that the session starts from. */
  readonly origin: Origin;
  report(event: SessionEvent): void;
}

/** The audio from the last cut to `origin.cut`, recognized. */
export interface Cut extends Pick<Final, 'words' | 'gaps' | 'source' | 'lateStop'> {
  readonly origin: Origin;
}

/** A cut that no request asked for. */
export interface OwnCut extends Cut {
  readonly cause: 'length' | 'silence' | 'endpoint';
  readonly endsTurn: boolean;
}

export interface Answer extends Cut {
  /** Some of the audio before the request was given up. */
  readonly truncated: boolean;
  /** When the backend that gave it was reached, if that was a wait of its own. */
  readonly connectedAt?: WallMs | undefined;
}

/** What has been heard since the last cut. */
export interface OpenText {
  /** The same array until the words change. */
  readonly words: readonly Word[];
  /** How far the audio has been decoded. */
  readonly decoded: ClientSample;
  /** Every word that ends before this has been written. */
  readonly settled: ClientSample;
  /** Audio that has been given up. The cuts that cover it will name it. */
  readonly gaps: readonly Range[];
}

/**
 * Turns a session's audio into words, and hands them over in cuts with no gap or overlap between them. Backends report
 * to methods of each implementation, and the session must be updated after each report.
 */
export interface Recognition {
  readonly text: OpenText;
  /** The end of the audio that a backend has been sent. */
  readonly sentTo: ClientSample;
  /** It needs no audio before this. */
  readonly keepFrom: ClientSample;
  /** More audio can change nothing here until it reaches this. */
  readonly needsAudioAt: ClientSample;
  /** How much undecoded audio it takes to keep the backends busy. */
  readonly readAhead: number;
  /** Audio has come that it has yet to deal with. */
  readonly behind: boolean;
  /** When it has work that no input will bring. */
  readonly dueAt: WallMs;
  /** Since when it has needed a backend and had none. */
  readonly unservedSince: WallMs | null;
  /** When a backend last did something, and how long its next step should take. */
  readonly progress: { readonly at: WallMs; readonly paceMs: number; readonly outOfRetries: boolean };

  /** Works on the audio up to `turn.limit`. It is called again after each cut that it gives. */
  hear(now: WallMs): OwnCut | null;
  /** The head request's answer, if that takes no backend. */
  answerAtOnce(request: CutRequest): Answer | null;
  /** Works towards the head request's answer, and gives it when it is ready. */
  resolve(request: CutRequest, now: WallMs): Answer | null;
  /** Answers with the words at hand, and names the rest as a gap. */
  giveUp(request: CutRequest, now: WallMs): Answer;
  /** Gives up on a backend that is late. */
  wake(now: WallMs): void;
  close(): void;
}
