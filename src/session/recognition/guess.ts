import type { ClientSample } from '../../contract/clocks.js';
import type { RecognitionContext } from './recognition.js';

/** A shorter lull may be the closure inside a word. */
const SHORTEST_PAUSE_MS = 100;

/**
 * Where in the caller's present pause to begin on the answer, so that it is ready just when its mark is expected. A
 * later start wastes less on callers who only hesitate. Infinity when there is nothing to be ready for.
 */
export function guessAt({ turn, lengths, options }: RecognitionContext, takesMs: number): ClientSample {
  const pause = options.answerAhead ? turn.pause : null;
  const shortest = lengths.ofMs(SHORTEST_PAUSE_MS);
  if (!pause || pause.markAfter === null || pause.markAfter <= shortest) return Number.POSITIVE_INFINITY;
  return pause.start + Math.max(shortest, pause.markAfter - lengths.ofMs(takesMs));
}
