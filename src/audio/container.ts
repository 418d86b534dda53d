import type { AudioError } from './errors.js';
import type { Input, Parse } from './input.js';
import type { PcmLayout } from './pcm.js';

/** What it would mean if the stream ended here: inside its header, inside a piece of audio, or between two. */
export type ParseState = 'header' | 'partway' | 'whole';

/** Where a container's parser puts the audio that it finds. */
export interface Track {
  state: ParseState;
  /** The positions in the input between which the header says that there is audio. */
  promised?: { readonly start: number; readonly end: number } | undefined;
  /** How many audio tracks the container lists, where it lists them. */
  audioTracks?: number;
  openPcm(layout: PcmLayout): void;
  pcm(bytes: Uint8Array): void;
  /** Starts an Opus stream from its identification header. */
  openOpus(head: Buffer): Parse;
  /** `end` is the stream's length in 48 kHz samples, where the container tells it. */
  opus(packet: Uint8Array, end?: number): Parse;
  /** The container's clock is now at this time. The first call after `openOpus` is where a player would begin. */
  reach(seconds: number): Parse;
  /** The audio is in a codec that is not decoded here. If this returns, the parser skips it and follows the container. */
  foreign(codec: string): void;
  /** Some bytes made no sense. The parser goes on from the next place that does. */
  damaged(error: AudioError): void;
}

export interface Container {
  /** Reads from the container's first byte, and never returns. */
  parse(input: Input, track: Track): Parse;
  /** Matches the first bytes of a recording, as Latin-1, and is too long to match audio by chance. */
  readonly opening?: RegExp;
}

/** RFC 7845 lets a decoder refuse a longer packet. */
export const MAX_OPUS_PACKET_BYTES = 61_440;

/** Whether four bytes, read as one number, start a tag or the zeros that pad a file. */
export function isTrailer(word: number): boolean {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(word);
  return word === 0 || /^(TAG|ID3|APET|LYRI)/.test(bytes.toString('latin1'));
}
