// The confidence that a turn has ended. It rises with the silence, at a pace that the last words set.
import type { Ending } from '../../text/ending.js';

/** The core flushes the recognizer in a pause of this length, so the words are whole before they are judged. */
export const ENDPOINT_MS = 300;

/** The doubt that is left at Flux's default threshold, and the silence that it takes to get there. */
const DEFAULT_DOUBT = 0.3;
const SILENCE_MS: Readonly<Record<Ending, number>> = { finished: 200, unclear: 360, doubtful: 900, unfinished: 1500 };

export function confidenceAfter(silenceMs: number, ending: Ending): number {
  return 1 - DEFAULT_DOUBT ** (silenceMs / SILENCE_MS[ending]);
}

/** Infinite for a confidence of 1. */
export function silenceFor(confidence: number, ending: Ending): number {
  return Math.ceil((SILENCE_MS[ending] * Math.log(1 - confidence)) / Math.log(DEFAULT_DOUBT));
}
