import type { FloatAudio, ModelToken } from './recognizer.js';
import type { Span } from './voice-map.js';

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
