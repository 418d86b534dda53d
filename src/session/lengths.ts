import type { SessionOptions } from './options.js';

const FIXED_MS = {
  second: 1000,
  /** Kept ahead of the first sound, when the gate opens. */
  preRoll: 500,
  /** How late the start of speech may be noticed, so that silence need not be looked at frame by frame. */
  onsetDelay: 60,
  /** A shorter lull may be the closure inside a word. */
  shortPause: 100,
  /** Gated silence is reported in empty finals of this length. */
  silentFinal: 3000,
  /** An open segment that grows past this is cut, so that replay stays bounded. */
  longSegment: 5000,
  /** Until this much has been decoded after it, the newest word may still be growing. */
  wordSettles: 2000,
  /** Context that a replay hears again after a cut in mid-speech. */
  overlap: 1500,
  longWord: 750,
  /** Results repeat a leg's whole text and so grow. An old leg is replaced at a pause, and a very old one by replay. */
  oldLeg: 60_000,
  ancientLeg: 180_000,
};

/** The lengths of audio that the core's rules speak of, in samples at the session's rate. */
export type Lengths = Readonly<typeof FIXED_MS & { maxBacklog: number; ofMs(ms: number): number }>;

export function lengthsOf({ sampleRate, maxBacklogMs }: SessionOptions): Lengths {
  const ofMs = (ms: number): number => Math.round((ms * sampleRate) / 1000);
  const fixed = Object.fromEntries(Object.entries(FIXED_MS).map(([name, ms]) => [name, ofMs(ms)]));
  return { ofMs, maxBacklog: ofMs(maxBacklogMs), ...(fixed as typeof FIXED_MS) };
}
