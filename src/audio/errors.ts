/**
 * `undecodable`: the bytes are not what they claim to be, or break off. `unsupported`: a format that is not taken.
 * `too-large`: past a stated limit.
 */
export type AudioErrorKind = 'undecodable' | 'unsupported' | 'too-large';

/** Why audio was refused. The message is for its sender, and never quotes the audio. */
export class AudioError extends Error {
  override readonly name = 'AudioError';
  readonly kind: AudioErrorKind;

  constructor(kind: AudioErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

export const notLive = (format: string): AudioError =>
  new AudioError('unsupported', `${format} cannot be decoded live: send PCM, WAV, WebM/Opus or Ogg/Opus`);
