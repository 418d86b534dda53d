// The seam between the offline runtime and a family of models.
import type { ModelOutput } from './model-tokens.js';

export interface FloatAudio {
  readonly samples: Float32Array;
  readonly sampleRate: number;
}

/** Speech whose words are known. */
export interface Phrase {
  readonly audio: FloatAudio;
  readonly text: string;
}

/** Already checked against what the model can do. */
export interface DecodeOptions {
  /** One of the model's own codes. */
  readonly language?: string;
  /** The model knows several languages, and cannot be told which to expect. */
  readonly guessesLanguage?: boolean;
  readonly translate?: boolean;
  /** It is for an interim, so one decode must do. */
  readonly once?: boolean;
  /** The same caller's earlier speech, at the audio's rate. */
  readonly context?: Phrase | undefined;
}

/** Rejects when the audio could not be decoded, so that no tokens always means no words. */
export type Transcribe = (audio: FloatAudio, options: DecodeOptions) => Promise<ModelOutput>;

export const secondsOf = ({ samples, sampleRate }: FloatAudio): number => samples.length / sampleRate;
