import type { Model } from '../../models/model.js';
import { asksForDetection, languageMatcher } from '../../protocol/languages.js';
import type { JobOptions } from '../../protocol/sherpa-offline.js';
import type { UtteranceRequest } from './worker.js';

const MAX_JOB_MS: Readonly<Record<Model['family'], number>> = {
  // sherpa-onnx drops what follows 29.5 s.
  whisper: 29_000,
  moonshine: 15_000,
  // These have no limit of their own. But a decode cannot be interrupted, and its memory grows with length squared.
  'sense-voice': 30_000,
  transducer: 30_000,
  'streaming-transducer': 30_000,
};

const MAX_CONTEXT_SECONDS = 5;

export const guessesLanguage = ({ family, languages }: Model): boolean =>
  family === 'transducer' && (languages?.length ?? 0) > 1;

/** What a model can be asked for. Nothing else may reach sherpa-onnx, which ends the process on some of it. */
export class Abilities {
  // The engine announces the public fields.
  readonly maxJobMs: number;
  readonly languages: string[] | null;
  readonly translates: boolean;
  readonly takesContext: boolean;
  readonly #hasSpeakerModel: boolean;
  readonly #guessesLanguage: boolean;
  readonly #nearestLanguage: (tag: string) => string | undefined;

  constructor(model: Model, hasSpeakerModel = false) {
    this.#hasSpeakerModel = hasSpeakerModel;
    this.#guessesLanguage = guessesLanguage(model);
    this.maxJobMs = MAX_JOB_MS[model.family];
    this.languages = model.languages && [...model.languages];
    this.translates = model.family === 'whisper' && model.multilingual;
    this.takesContext = model.family === 'transducer';
    this.#nearestLanguage = languageMatcher(model.languages ?? []);
  }

  /** A job's options in the model's terms, or why it cannot be done. */
  check(
    { language: tag = '', task, voice, context }: JobOptions,
    sampleRate: number,
  ): UtteranceRequest['options'] | { error: string } {
    if (voice) return this.#hasSpeakerModel ? { voice } : { error: 'the engine has no --speaker-model' };
    const language = asksForDetection(tag) ? undefined : this.#nearestLanguage(tag);
    if (this.languages && !language && !asksForDetection(tag)) {
      return { error: `the model does not know the language ${JSON.stringify(tag.slice(0, 35))}` };
    }
    if (context && (!this.takesContext || context.samples > MAX_CONTEXT_SECONDS * sampleRate)) {
      return { error: `only a transducer takes a context, and of at most ${MAX_CONTEXT_SECONDS} s` };
    }
    if (task === 'translate' && !this.translates) return { error: 'the model cannot translate' };
    return { language, guessesLanguage: this.#guessesLanguage, translate: task === 'translate' };
  }
}
