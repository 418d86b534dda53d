import { type PcmLayout, SAMPLE_TYPES, type SampleType } from './samples.js';

const RAW_ENCODINGS = new Map<string, SampleType>([
  ['linear16', SAMPLE_TYPES.int16],
  ['linear32', SAMPLE_TYPES.float32],
  ['mulaw', SAMPLE_TYPES.mulaw],
  ['alaw', SAMPLE_TYPES.alaw],
]);
/** Encodings that name a container, which is also recognized by its first bytes. */
const LIVE_CONTAINERS = ['opus', 'ogg-opus', 'webm-opus', 'ogg', 'webm', 'wav'];
const CONTAINERS = {
  live: LIVE_CONTAINERS,
  file: [...LIVE_CONTAINERS, 'flac', 'mp3', 'aac', 'm4a', 'mp4', 'amr', 'amr-nb', 'amr-wb', 'speex', 'vorbis', 'gsm'],
};
const MIN_RATE = 8000;
const MAX_RATE = 96_000;
const MAX_CHANNELS = 256;
/** The limit with `multichannel`, where each channel costs a session. */
const MAX_SEPARATE_CHANNELS = 20;
/** Opus counts time at this rate, whatever it is decoded to. */
export const OPUS_CLOCK_RATE = 48_000;
/** RFC 7845 lets a decoder refuse a longer packet. */
export const MAX_OPUS_PACKET_BYTES = 61_440;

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

/** The container is sound, but its codec is not one that this process decodes. */
export class ForeignCodecError extends AudioError {
  constructor(codec: string) {
    super('unsupported', `${codec} cannot be decoded live: send PCM, or mono or stereo Opus`);
  }
}

export const notLive = (format: string): AudioError =>
  new AudioError('unsupported', `${format} cannot be decoded live: send PCM, WAV, WebM/Opus or Ogg/Opus`);

/** What a client says about its audio, in Deepgram's terms. With no `encoding`, the bytes must be a container. */
export interface DeclaredFormat {
  readonly encoding?: string;
  readonly sampleRate?: number;
  readonly channels?: number;
  /** The client wants each channel apart, and not mixed. */
  readonly multichannel?: boolean;
}

export function checkChannels(channels: number, { multichannel }: DeclaredFormat): void {
  if (!Number.isInteger(channels) || channels < 1 || channels > MAX_CHANNELS) {
    throw new AudioError('unsupported', `channels must be from 1 to ${MAX_CHANNELS}, not ${channels}`);
  }
  if (multichannel && channels > MAX_SEPARATE_CHANNELS) {
    throw new AudioError(
      'unsupported',
      `multichannel=true takes at most ${MAX_SEPARATE_CHANNELS} channels, and this audio has ${channels}`,
    );
  }
}

/** The layout of raw audio, or nothing where a container is to come. Throws for a format that cannot be decoded. */
export function rawLayout(declared: DeclaredFormat, kind: 'live' | 'file' = 'live'): PcmLayout | undefined {
  const { encoding, sampleRate, channels = 1 } = declared;
  checkChannels(channels, declared);
  if (encoding === undefined || CONTAINERS[kind].includes(encoding)) return undefined;
  const type = RAW_ENCODINGS.get(encoding);
  if (!type) {
    const name = JSON.stringify(encoding.slice(0, 24));
    const known = [...RAW_ENCODINGS.keys()].join(', ');
    throw new AudioError(
      'unsupported',
      `encoding ${name} is not supported: use ${known}, or none for WAV, WebM/Opus and Ogg/Opus`,
    );
  }
  if (sampleRate === undefined) throw new AudioError('unsupported', `encoding=${encoding} needs a sample_rate`);
  if (!Number.isInteger(sampleRate) || sampleRate < MIN_RATE || sampleRate > MAX_RATE) {
    throw new AudioError('unsupported', `sample_rate must be from ${MIN_RATE} to ${MAX_RATE}, not ${sampleRate}`);
  }
  return { type, sampleRate, channels };
}

export interface FileFormat {
  /** For messages. */
  readonly name: string;
  /** ffmpeg's name for it. */
  readonly demuxer: string;
  /** Whether ffmpeg can read it from a pipe. Other files are stored first, since an index may come last. */
  readonly piped?: boolean;
  /** ffmpeg 5 reads this format's header, and then takes its samples for little-endian ones. */
  readonly bigEndian?: boolean;
}

export const piped = (name: string, demuxer: string): FileFormat => ({ name, demuxer, piped: true });
export const stored = (name: string, demuxer: string): FileFormat => ({ name, demuxer });
