// Where a draft becomes a piece while the caller talks on, so that the decode which they will wait for is a short one.
import type { ClientSample } from '../../../contract/clocks.js';
import type { Range, Word } from '../../events.js';
import { endsSentence } from '../../offline/range-job.js';
import { middleOf } from '../../offline/seams.js';
import { powerOf, quietestIn } from '../../offline/speech.js';
import type { RecognitionContext } from '../recognition.js';
import type { PieceEnd } from './piece-end.js';

/**
 * A model seldom changes a word once it has heard `afterMs` more. The next decode repeats `overlapMs` as context, since
 * Parakeet makes 50% more errors in decodes of only three seconds.
 */
const MID_SENTENCE = { afterMs: 1000, searchMs: 300, overlapMs: 2500 };
/**
 * A sentence counts once `heardMs` of it has been heard, and the model is sure of the words on both sides of its start.
 * It is worth a piece if that saves decoding `savedMs`.
 */
const SENTENCE = { heardMs: 400, confidence: 0.9, savedMs: 1000 };
/** The pause before a sentence is 20 dB under it, and lies this near the time that the model gives its first word. */
const PAUSE = { power: 0.01, beforeMs: 500, afterMs: 160 };

export type Settling = Pick<PieceEnd, 'at' | 'overlap'>;

/**
 * The pause before a draft's last sentence. A model has no need of what lies before that, whether it is other sentences
 * or sound with no words.
 */
export function beforeLastSentence(context: RecognitionContext, heard: Range, words: readonly Word[]): Settling | null {
  const { ofMs } = context.lengths;
  const index = words.findLastIndex(
    ({ start }, i) => start <= heard.end - ofMs(SENTENCE.heardMs) && (i === 0 || endsSentence(words[i - 1] as Word)),
  );
  const [before, first] = [words[index - 1], words[index]];
  if (!first || first.start - heard.start < ofMs(SENTENCE.savedMs)) return null;
  if (Math.min(first.confidence, before?.confidence ?? 1) < SENTENCE.confidence) return null;
  const { at, power } = quietestIn(context, {
    start: Math.max(first.start - ofMs(PAUSE.beforeMs), before ? middleOf(before) : 0),
    end: Math.min(first.start + ofMs(PAUSE.afterMs), middleOf(first)),
  });
  const spoken = powerOf(context.audio, { start: first.start, end: heard.end });
  return power <= PAUSE.power * spoken ? { at, overlap: 0 } : null;
}

/** A quiet point well before the end of a draft's audio. */
export function midSentence(context: RecognitionContext, heardTo: ClientSample): Settling {
  const { ofMs } = context.lengths;
  const end = heardTo - ofMs(MID_SENTENCE.afterMs);
  const { at } = quietestIn(context, { start: end - ofMs(MID_SENTENCE.searchMs), end });
  return { at, overlap: ofMs(MID_SENTENCE.overlapMs) };
}
