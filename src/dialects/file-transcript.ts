import type { Warning } from '../protocol/common.js';
import type { Word } from '../session/events.js';
import type { StreamFacts, StreamRequest } from './dialect.js';

/** What is wanted of a file, whatever its dialect. */
export interface FileOrder {
  readonly request: StreamRequest;
  /** Speakers are the channels if those differ, and otherwise voices. The file is then stored, and read twice. */
  readonly diarize: boolean;
  /** Speakers' names, and for each a clip of the voice as a data URL. */
  readonly known?: { readonly names: readonly string[]; readonly references: readonly string[] } | undefined;
  /** Set if `option` asks for the language to be detected. An empty `among` allows any. */
  readonly detection: { readonly option: string; readonly among: readonly string[] } | undefined;
}

/** Words of one channel that belong together. Never empty. */
export interface Passage {
  readonly channel: number;
  readonly words: readonly Word[];
}

/** The words of one final: at most half a minute of speech. */
export interface FileSegment extends Passage {
  /** A pause, or the start of the file, comes before it. */
  readonly startsTurn: boolean;
  /** As the model detected it. */
  readonly language: string | undefined;
}

/** A file that has been transcribed from its first sample to its last. */
export interface FileTranscript {
  readonly stream: StreamFacts;
  /** How many the file has, before any mixing. */
  readonly audioChannels: number;
  /** The segments of each channel that was transcribed by itself, or else of the mix. */
  readonly channels: readonly (readonly FileSegment[])[];
  /** Its words have speakers, but for any that the warnings tell of. */
  readonly diarized: boolean;
  /** For each name that the client gave, the speaker who sounds like its reference, if one does. */
  readonly knownSpeakers?: ReadonlyMap<string, number | undefined> | undefined;
  /** The one that was asked for, or the only one that the model knows. */
  readonly language: string | undefined;
  readonly warnings: readonly Warning[];
}

/** Of an utterance or a sentence, which has only one. */
export const speakerOf = (passage: Passage | undefined): number | undefined => passage?.words[0]?.speaker;

/** From the first word's start to the last word's end, in seconds. */
export function timesOf(words: readonly Word[], sampleRate: number): { start: number; end: number } {
  return { start: (words[0]?.start ?? 0) / sampleRate, end: (words.at(-1)?.end ?? 0) / sampleRate };
}

/** The languages that were heard, the commonest first, each with its share of the words. */
export function detectedLanguages(channels: FileTranscript['channels']): { code: string; share: number }[] {
  const counts = new Map<string, number>();
  let total = 0;
  for (const { language, words } of channels.flat()) {
    if (language) counts.set(language, (counts.get(language) ?? 0) + words.length);
    total += words.length;
  }
  return [...counts].sort((a, b) => b[1] - a[1]).map(([code, count]) => ({ code, share: count / total }));
}
