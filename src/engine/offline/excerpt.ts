import type { FloatAudio, ModelToken } from './recognizer.js';
import { overlapOf, type Span, secondsIn, type VoiceMap } from './voice-map.js';

/** What a model hears on each side of a sound, since a word begins and fades below the floor. */
const MARGIN_SECONDS = 0.35;
/** A longer pause is shortened to those margins. */
const LONGEST_PAUSE_SECONDS = 1;
/** With less sound than this, even a little digital silence upsets a model. */
const BRIEF_SECONDS = 1;

/**
 * The spans of a part that are worth decoding. A model normalizes its features over all of its input, so it errs on
 * audio that is mostly silence. Other audio is heard as it came, since any cut changes a few doubtful words.
 */
export function withoutSilences(voice: VoiceMap, part: Span): Span[] {
  const stretches = voice.stretches.filter((stretch) => overlapOf(stretch, part) > 0);
  if (secondsIn(stretches, part) >= Math.max(BRIEF_SECONDS, (part.end - part.start) / 2)) return [part];

  const margin = (pause: number): number => (pause < LONGEST_PAUSE_SECONDS ? pause : MARGIN_SECONDS);
  const spans: { start: number; end: number }[] = [];
  for (const [index, stretch] of stretches.entries()) {
    const before = stretch.start - (stretches[index - 1]?.end ?? part.start);
    const after = (stretches[index + 1]?.start ?? part.end) - stretch.end;
    const { start, end } = voice.withoutDeadAir(stretch, {
      start: Math.max(part.start, stretch.start - margin(before)),
      end: Math.min(part.end, stretch.end + margin(after)),
    });
    const last = spans.at(-1);
    if (last && before < LONGEST_PAUSE_SECONDS) last.end = end;
    // A pause stays long enough for the model to hear that it was one.
    else spans.push({ start: last ? stretch.start - MARGIN_SECONDS : start, end });
  }
  return spans;
}

/** Some spans of audio joined end to end, for a model to hear without what lies between them. */
export class Excerpt {
  readonly audio: FloatAudio;
  /** Where each span ends in the excerpt, and how much later it lies in the whole. */
  readonly #joins: { readonly end: number; readonly shift: number }[] = [];

  constructor({ samples: whole, sampleRate }: FloatAudio, spans: readonly Span[]) {
    const at = (seconds: number): number => Math.round(seconds * sampleRate);
    const parts = spans.map(({ start, end }) => ({ start, samples: whole.subarray(at(start), at(end)) }));
    const samples = new Float32Array(parts.reduce((sum, part) => sum + part.samples.length, 0));
    let filled = 0;
    for (const part of parts) {
      samples.set(part.samples, filled);
      const shift = part.start - filled / sampleRate;
      filled += part.samples.length;
      this.#joins.push({ end: filled / sampleRate, shift });
    }
    this.audio = { samples, sampleRate };
  }

  /** A token of the excerpt, with its times in the whole. */
  restore(token: ModelToken): ModelToken {
    return { ...token, start: this.#inWhole(token.start), end: this.#inWhole(token.end) };
  }

  #inWhole(time: number | undefined): number | undefined {
    if (time === undefined) return undefined;
    return time + ((this.#joins.find(({ end }) => time < end) ?? this.#joins.at(-1))?.shift ?? 0);
  }
}
