// The two ways in which a channel's words get their speakers.

import type { SessionConfig } from '../../config/schema.js';
import type { JobRunner } from '../../contract/job.js';
import type { Policy } from '../../contract/policy.js';
import type { SessionEvent } from '../../session/events.js';
import { Diarizer, type DiarizerOptions } from '../../speakers/diarizer.js';
import type { Admitted } from './admission.js';

const NO_MODEL = 'no engine of this pool has a speaker model';

/** Where the channels already part the speakers, each word's speaker is its channel. */
export function withChannelAsSpeaker(event: SessionEvent, speaker: number, { urgent }: Policy): SessionEvent {
  if (!('words' in event)) return event;
  const speakerConfidence = urgent ? undefined : 1;
  return { ...event, words: event.words.map((word) => ({ ...word, speaker, speakerConfidence })) };
}

/** Gives no diarizer without a `runner` for voice vectors, and warns a request that needed one. */
export function diarizerFor(
  { request, policy, pool, note, checkpoint }: Admitted,
  settings: SessionConfig,
  runner: JobRunner | undefined,
  ports: Pick<DiarizerOptions, 'input' | 'emit' | 'wakeAt'>,
): Diarizer | undefined {
  const { diarize, knownSpeakers } = request;
  if (!runner) {
    if (diarize === 'voice') note.ignore('diarize', `this audio is taken as mono, and ${NO_MODEL}`);
    if (knownSpeakers) note.ignore('known_speaker_references', NO_MODEL);
    return undefined;
  }
  const { sampleRate } = pool.config;
  const patienceMs = (): number => {
    if (!policy.urgent) return runner.available ? Number.POSITIVE_INFINITY : settings.outageTimeoutMs;
    // A streaming pool's words do not wait for a helper that is down.
    return runner.available || pool.runtime === 'offline' ? settings.finalizeTimeoutMs + runner.paceMs(sampleRate) : 0;
  };
  const missed = (): void => note.lacks('speaker', 'for some words, no engine gave a voice vector in time');
  const from = { origin: checkpoint?.replayFrom ?? 0, labelsUsed: checkpoint?.speakers ?? 0 };
  const known = knownSpeakers ?? new Map();
  return new Diarizer({ sampleRate, policy, ...from, known, runner, patienceMs, missed, ...ports });
}
