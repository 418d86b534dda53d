// Offline models write words for silence and noise, so they are sent only what could hold speech.
import { energyOf, quietestPoint } from '../../contract/activity.js';
import type { ReadableAudio } from '../audio-log.js';
import type { Range } from '../events.js';
import type { RecognitionContext } from '../recognition/recognition.js';
import type { Sound } from '../turn/sounds.js';

/** A sound that was never judged to be speech may still be a quiet word, if it lasts this long. */
const SHORTEST_WORD_MS = 150;
/** A word begins and fades below the noise floor. */
const MARGIN_MS = 300;
const QUIET_WINDOW_MS = 100;

/** The sounds in a range that could be words. */
export function wordSounds({ turn, lengths }: RecognitionContext, range: Range): Sound[] {
  const shortest = lengths.ofMs(SHORTEST_WORD_MS);
  return turn.sounds.within(range).filter(({ start, end, speech }) => speech || end - start >= shortest);
}

/** Where to start hearing after a cut: at a faint sound that had only just begun there, since it may grow into a word. */
export function onsetBefore({ turn, lengths }: RecognitionContext, cut: number): number {
  const [sound] = turn.sounds.within({ start: cut - 1, end: cut });
  return sound && !sound.speech && cut - sound.start < lengths.ofMs(SHORTEST_WORD_MS) ? sound.start : cut;
}

/** From a range's first possible word to its last, with margins. Null if there is none. */
export function speechIn(context: RecognitionContext, range: Range): Range | null {
  const sounds = wordSounds(context, range);
  const [first, last] = [sounds[0], sounds.at(-1)];
  if (!first || !last) return null;
  const margin = context.lengths.ofMs(MARGIN_MS);
  return { start: Math.max(range.start, first.start - margin), end: Math.min(range.end, last.end + margin) };
}

export function samplesIn(audio: ReadableAudio, { start, end }: Range): Int16Array {
  const samples = new Int16Array(end - start);
  audio.copy(start, samples.length, samples, 0);
  return samples;
}

/** The mean square of a range's samples. */
export function powerOf(audio: ReadableAudio, range: Range): number {
  return energyOf(samplesIn(audio, range)) / (range.end - range.start);
}

/** The middle of a range's quietest tenth of a second, and the power there. It is infinite in a shorter range. */
export function quietestIn({ audio, lengths }: RecognitionContext, range: Range): { at: number; power: number } {
  const half = lengths.ofMs(QUIET_WINDOW_MS / 2);
  if (range.end - range.start < 2 * half) return { at: range.start, power: Number.POSITIVE_INFINITY };
  const at = range.start + quietestPoint(samplesIn(audio, range), 2 * half);
  return { at, power: powerOf(audio, { start: at - half, end: at + half }) };
}
