// The seam between the offline runtime and a family of models.

export interface Audio {
  readonly samples: Float32Array;
  readonly sampleRate: number;
}

/** Already checked against what the model can do. */
export interface DecodeOptions {
  /** One of the model's own codes. */
  readonly language?: string;
  readonly translate?: boolean;
  readonly hotwords?: readonly string[];
}

/** Whole characters. One that begins a word begins with a space. */
export interface Token {
  readonly text: string;
  /** In seconds from the start of the audio, where the model says. */
  readonly start?: number;
  readonly end?: number;
  readonly logProb?: number;
}

export interface Transcript {
  readonly tokens: readonly Token[];
  readonly language?: string;
}

export interface UtteranceRecognizer {
  /** Throws when the audio could not be decoded, so that no tokens always means no words. */
  transcribe(audio: Audio, options: DecodeOptions): Transcript;
}

export const secondsOf = ({ samples, sampleRate }: Audio): number => samples.length / sampleRate;
