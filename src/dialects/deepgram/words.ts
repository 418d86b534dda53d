// The parts of Deepgram's options and replies that a stream and a file share.

import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { DeepgramWord, Metadata, ModelInfo } from '../../protocol/deepgram.js';
import type { Word } from '../../session/events.js';
import type { StreamFacts } from '../dialect.js';
import { echoOf, flag, type Labels } from '../options.js';

export const diarizeOptions = {
  diarize: flag.describe('Gives each word a speaker'),
  diarize_model: z.string().max(128).optional().describe('Any counts as diarize=true'),
};

export const diarizes = (options: { diarize: boolean; diarize_model?: string | undefined }): boolean =>
  options.diarize || Boolean(options.diarize_model);

const OUTER_PUNCTUATION = /^\p{P}+|\p{P}+$/gu;

export const rounded = (confidence: number): number => Math.round(confidence * 1e4) / 1e4;

export function deepgramWordOf(word: Word, sampleRate: number): DeepgramWord {
  const { text, start, end, confidence, joined, speaker, speakerConfidence } = word;
  return {
    word: text.replace(OUTER_PUNCTUATION, '').toLowerCase() || text,
    punctuated_word: text,
    start: start / sampleRate,
    end: end / sampleRate,
    confidence: rounded(confidence),
    joined: joined || undefined,
    speaker,
    speaker_confidence: speakerConfidence && rounded(speakerConfidence),
  };
}

export function meanConfidence(words: Iterable<Word>): number {
  let [total, count] = [0, 0];
  for (const { confidence } of words) {
    total += confidence;
    count++;
  }
  return rounded(total / (count || 1));
}

/** A pool as a Deepgram model. Its UUID (version 8) comes from its name, so that every gateway gives the same. */
export function modelOf(pool: string): { uuid: string; info: ModelInfo } {
  const hex = createHash('sha256').update(pool).digest('hex');
  return {
    uuid: hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5'),
    info: { name: pool, version: '1', arch: 'sherpa-onnx' },
  };
}

/** What ends a stream, and begins a file's reply. `channels` counts those of the audio, before any mixing. */
export function metadataOf(
  stream: StreamFacts,
  labels: Labels,
  sha256: string,
  channels: number,
  warnings = stream.warnings,
): Omit<Metadata, 'type'> {
  const { uuid, info } = modelOf(stream.pool);
  return {
    transaction_key: 'deprecated',
    request_id: stream.id,
    sha256,
    created: new Date(stream.startedAtMs).toISOString(),
    duration: stream.audioSeconds,
    channels,
    models: [uuid],
    model_info: { [uuid]: info },
    warnings: warnings.length > 0 ? [...warnings] : undefined,
    ...echoOf(labels),
  };
}
