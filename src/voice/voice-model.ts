/** One line's hold on a voice model, which remembers what it has heard. */
export interface VoiceListener {
  /**
   * Takes whole frames, and answers once, with 1 for each frame that has a voice in it. The answer is null if the
   * model has failed. It is not asked again before it has answered. `patient` work goes behind the rest.
   */
  hear(samples: Int16Array, patient: boolean, answer: (voiced: Uint8Array | null) => void): void;
  /** No answer comes after this. */
  close(): void;
}

/** What became of a frame that energy could not tell: the model `judged` it, was `late`, or had no room and was `busy`. */
export type VoiceOutcome = 'judged' | 'late' | 'busy';

export interface VoiceModel {
  /** Null if it cannot take another line now. */
  listen(sampleRate: number, frameSamples: number): VoiceListener | null;
  count(outcome: VoiceOutcome, seconds: number): void;
}
