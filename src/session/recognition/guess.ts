import type { ClientSample } from '../../contract/clocks.js';
import type { RecognitionContext } from './recognition.js';

/**
 * Where in the caller's present pause to begin on the answer, so that it is ready just when its mark is expected. A
 * later start wastes less on callers who only hesitate. Infinity when there is nothing to be ready for.
 */
export function guessAt({ turn, lengths, options }: RecognitionContext, takesMs: number): ClientSample {
  const pause = options.answerAhead ? turn.pause : null;
  if (!pause || pause.markAfter === null) return Number.POSITIVE_INFINITY;
  return pause.start + Math.max(lengths.shortPause, pause.markAfter - lengths.ofMs(takesMs));
}
