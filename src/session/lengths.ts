import type { SessionOptions } from './options.js';

/** The lengths of audio that the core's rules speak of, in samples at the session's rate. */
export interface Lengths {
  ofMs(ms: number): number;
  readonly second: number;
  /** Kept ahead of the first sound, when the gate opens. */
  readonly preRoll: number;
  /** How late the start of speech may be noticed, so that silence need not be looked at frame by frame. */
  readonly onsetDelay: number;
  /** A shorter lull may be the closure inside a word. */
  readonly shortPause: number;
  /** Gated silence is reported in empty finals of this length. */
  readonly silentFinal: number;
  /** An open segment that grows past this is cut, so that replay stays bounded. */
  readonly longSegment: number;
  /** Until this much has been decoded after it, the newest word may still be growing. */
  readonly wordSettles: number;
  /** Context that a replay hears again after a cut in mid-speech. */
  readonly overlap: number;
  readonly longWord: number;
  /** Results repeat a leg's whole text and so grow. An old leg is replaced at a pause, and a very old one by replay. */
  readonly oldLeg: number;
  readonly ancientLeg: number;
  readonly maxBacklog: number;
  /** Null leaves it to the model's chunk. */
  readonly replayWindow: number | null;
}

export function lengthsOf(options: SessionOptions): Lengths {
  const samples = (ms: number): number => Math.round((ms * options.sampleRate) / 1000);
  return {
    ofMs: samples,
    second: samples(1000),
    preRoll: samples(500),
    onsetDelay: samples(60),
    shortPause: samples(100),
    silentFinal: samples(3000),
    longSegment: samples(5000),
    wordSettles: samples(2000),
    overlap: samples(1500),
    longWord: samples(750),
    oldLeg: samples(60_000),
    ancientLeg: samples(180_000),
    maxBacklog: samples(options.maxBacklogMs),
    replayWindow: options.replayWindowMs === null ? null : samples(options.replayWindowMs),
  };
}
