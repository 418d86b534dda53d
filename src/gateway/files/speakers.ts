// Who speaks in a file: the references that a client sends before it, and the labels and names that follow it.
import { Readable } from 'node:stream';
import { decodeFile } from '../../audio/files/decode.js';
import type { FileOptions } from '../../audio/files/output.js';
import { AudioError } from '../../audio/format.js';
import type { FileOrder, FileTranscript } from '../../dialects/file-transcript.js';
import { BelayError } from '../../protocol/errors.js';
import { type Group, named, pooled } from '../../speakers/clustering.js';
import { WindowCutter } from '../../speakers/windows.js';
import type { Transcription } from '../streams/transcription.js';

const [LEAST_SECONDS, MOST_SECONDS] = [2, 10];
/** Encoders pad a clip, or trim it, by up to this much. */
const SLACK_SECONDS = 0.15;

export const badReferences = (why: string): BelayError =>
  new BelayError('BAD_OPTION', `known_speaker_references: ${why}`);

/** For each name, the windows of speech in its reference. Undefined if there are no names. */
export async function readReferences(
  { names, references }: NonNullable<FileOrder['known']>,
  options: FileOptions,
): Promise<Map<string, Int16Array[]> | undefined> {
  if (names.length !== references.length) throw badReferences('give one for each of known_speaker_names');
  const known = new Map<string, Int16Array[]>();
  for (const [at, name] of names.entries()) {
    const windows = await windowsIn(references[at] ?? '', `number ${at + 1}`, options);
    // Several clips of one person make one voice.
    known.set(name, [...(known.get(name) ?? []), ...windows]);
  }
  return known.size > 0 ? known : undefined;
}

async function windowsIn(url: string, which: string, { sampleRate, signal, host }: FileOptions): Promise<Int16Array[]> {
  const header = /^data:[^,]*;base64,/i.exec(url)?.[0];
  if (!header) throw badReferences(`${which} must be a data URL, such as data:audio/wav;base64,...`);
  const bytes = Readable.from([Buffer.from(url.slice(header.length), 'base64')]);
  const windows: Int16Array[] = [];
  const cutter = new WindowCutter(sampleRate, 0, (samples) => windows.push(samples));
  const length = `it must last from ${LEAST_SECONDS} to ${MOST_SECONDS} s`;
  let seconds = 0;
  try {
    for await (const block of decodeFile(bytes, { sampleRate, signal, host })) {
      seconds += block.length / sampleRate;
      if (seconds > MOST_SECONDS + SLACK_SECONDS) throw badReferences(`${which} is too long: ${length}`);
      cutter.push(block);
    }
  } catch (error) {
    if (!(error instanceof AudioError)) throw error;
    throw badReferences(`${which} is not audio that can be read: ${error.message}`);
  }
  if (seconds < LEAST_SECONDS - SLACK_SECONDS) throw badReferences(`${which} is too short: ${length}`);
  cutter.closeBefore(Number.POSITIVE_INFINITY);
  if (windows.length === 0) throw badReferences(`${which} holds no speech`);
  return windows;
}

/** Labels the words of a file that has ended, unless their channels have done so, and finds the known speakers. */
export async function withSpeakers(
  { diarizers, diarized, request }: Transcription,
  collected: FileTranscript['channels'],
): Promise<Pick<FileTranscript, 'channels' | 'diarized' | 'knownSpeakers'>> {
  const channels = [...collected];
  const voices = new Map<number, Group>();
  for (const [channel, diarizer] of diarizers.entries()) {
    if (!diarizer) continue;
    const segments = collected[channel] ?? [];
    const found = await diarizer.labelFile(segments.flatMap(({ words }) => words));
    if (request.diarize === 'channel') {
      if (found.voices.size > 0) voices.set(channel, [...found.voices.values()].reduce(pooled));
      continue;
    }
    for (const [speaker, voice] of found.voices) voices.set(speaker, voice);
    let taken = 0;
    channels[channel] = segments.map((segment) => {
      taken += segment.words.length;
      return { ...segment, words: found.words.slice(taken - segment.words.length, taken) };
    });
  }
  const speakers = named(diarizers[0]?.references ?? new Map(), voices);
  const knownSpeakers = new Map([...(request.knownSpeakers?.keys() ?? [])].map((name) => [name, speakers.get(name)]));
  return { channels, diarized, knownSpeakers };
}
