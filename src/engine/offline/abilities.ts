import type { Model } from '../../models/model.js';
import type { JobOptions } from '../../protocol/sherpa-offline.js';
import { asksForDetection, languageMatcher } from '../language.js';
import type { DecodeOptions } from './recognizer.js';

const MAX_JOB_MS: Readonly<Record<Model['family'], number>> = {
  // sherpa-onnx drops what follows 29.5 s.
  whisper: 29_000,
  moonshine: 15_000,
  // These have no window, but a decode cannot be interrupted, and attention's memory grows with the square.
  'sense-voice': 30_000,
  transducer: 30_000,
  'streaming-transducer': 30_000,
};
const MAX_HOTWORDS = 200;
const MAX_HOTWORD_LENGTH = 100;

/** What a model can be asked for. Nothing else may reach sherpa-onnx, which ends the process on some of it. */
export class Abilities {
  readonly maxJobMs: number;
  readonly languages: string[] | null;
  readonly translates: boolean;
  readonly takesHotwords: boolean;
  readonly #nearestLanguage: (tag: string) => string | undefined;

  constructor(model: Model) {
    this.maxJobMs = MAX_JOB_MS[model.family];
    this.languages = model.languages && [...model.languages];
    this.translates = model.family === 'whisper' && model.multilingual;
    this.takesHotwords = model.family === 'transducer' && model.bpeVocab !== undefined;
    this.#nearestLanguage = languageMatcher(model.languages ?? []);
  }

  /** A job's options in the model's terms, or why it cannot be done. Hotwords that it cannot use are dropped. */
  check({ language: tag = '', task, hotwords = [] }: JobOptions): DecodeOptions | { error: string } {
    const language = asksForDetection(tag) ? undefined : this.#nearestLanguage(tag);
    if (this.languages && !language && !asksForDetection(tag)) {
      return { error: `the model does not know the language ${JSON.stringify(tag.slice(0, 35))}` };
    }
    if (task === 'translate' && !this.translates) return { error: 'the model cannot translate' };
    return { language, translate: task === 'translate', hotwords: this.takesHotwords ? plainPhrases(hotwords) : [] };
  }
}

/** Words alone. To sherpa-onnx, `/` parts phrases, and `:` and `#` begin numbers that it parses without a check. */
function plainPhrases(hotwords: readonly string[]): string[] {
  return hotwords
    .slice(0, MAX_HOTWORDS)
    .map(
      (phrase) =>
        phrase
          .slice(0, MAX_HOTWORD_LENGTH)
          .match(/[\p{L}\p{M}\p{N}'-]+/gu)
          ?.join(' ') ?? '',
    )
    .filter(Boolean);
}
