// Deepgram's prerecorded API.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { PrerecordedReply } from '../../protocol/files.js';
import type { Word } from '../../session/events.js';
import { type FileTranscript, timesOf, wordsOf } from '../file-transcript.js';
import { commonOptions } from '../options.js';
import { alternativeOf, modelOf } from './words.js';

export const prerecordedOptions = commonOptions.extend({
  utterances: z.stringbool({ error: 'must be true or false' }).default(false),
});

export function prerecorded(transcript: FileTranscript, sha256: string, utterances: boolean): PrerecordedReply {
  const { stream, channels } = transcript;
  const { uuid, info } = modelOf(stream.pool);
  return {
    metadata: {
      transaction_key: 'deprecated',
      request_id: stream.id,
      sha256,
      created: new Date(stream.startedAtMs).toISOString(),
      duration: stream.audioSeconds,
      channels,
      models: [uuid],
      model_info: { [uuid]: info },
    },
    results: {
      channels: [{ alternatives: [alternativeOf(wordsOf(transcript), stream.sampleRate)] }],
      utterances: utterances ? utterancesOf(transcript) : undefined,
    },
  };
}

function utterancesOf({ segments, stream: { sampleRate } }: FileTranscript): PrerecordedReply['results']['utterances'] {
  const turns: Word[][] = [];
  for (const { words, startsTurn } of segments) {
    if (startsTurn) turns.push([]);
    turns.at(-1)?.push(...words);
  }
  return turns.map((words) => ({
    id: randomUUID(),
    channel: 0,
    ...timesOf(words, sampleRate),
    ...alternativeOf(words, sampleRate),
  }));
}
