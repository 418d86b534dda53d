import { z } from 'zod';
import type { Checkpoint } from './events.js';

/**
 * Gateways of different releases open each other's checkpoints, and the first release reads them unchecked. So a new
 * field is optional, and the version rises only when a field changes its meaning. One with no version is version 1.
 */
const VERSION = 1;

const position = z.number().nonnegative();
const stored = z.object({
  version: z.literal(VERSION).default(VERSION),
  cut: position,
  replayFrom: position,
  phase: z.number().nullable(),
  anchor: z.array(z.object({ text: z.string(), offset: z.number() })).nullable(),
  nextWord: z.string().optional(),
  turnOpen: z.boolean(),
  gapSamples: position,
  language: z.string().optional(),
  text: z.unknown().optional(),
  speakers: z.int().nonnegative().optional(),
});

export const BEGINNING: Checkpoint = {
  cut: 0,
  replayFrom: 0,
  phase: null,
  anchor: null,
  turnOpen: false,
  gapSamples: 0,
};

/** What is sealed for the client to keep. */
export function storeCheckpoint(checkpoint: Checkpoint): unknown {
  return { version: VERSION, ...checkpoint };
}

/** Null for one that this release cannot go on from. */
export function parseCheckpoint(payload: unknown): Checkpoint | null {
  const { data } = stored.safeParse(payload);
  if (!data) return null;
  const { version: _, ...checkpoint } = data;
  return checkpoint;
}
