// The seam between the offline runtime and a family of models.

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
  readonly translate?: boolean;
  /** It is for an interim, so one decode must do. */
  readonly once?: boolean;
  /** The same caller's earlier speech, at the audio's rate. */
  readonly context?: Phrase | undefined;
}

/** Whole characters. One that begins a word begins with a space. */
export interface ModelToken {
  readonly text: string;
  /** In seconds from the start of the audio, where the model says. */
  readonly start?: number;
  readonly end?: number;
  readonly logProb?: number;
}

export interface ModelOutput {
  readonly tokens: readonly ModelToken[];
  readonly language?: string;
}

export interface UtteranceRecognizer {
  /** It knows several languages, and cannot be told which to expect. */
  readonly guessesLanguage?: boolean;
  /** Rejects when the audio could not be decoded, so that no tokens always means no words. */
  transcribe(audio: FloatAudio, options: DecodeOptions): Promise<ModelOutput>;
}

export const secondsOf = ({ samples, sampleRate }: FloatAudio): number => samples.length / sampleRate;
