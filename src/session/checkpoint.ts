import { z } from 'zod';
import type { ClientSample } from '../contract/clocks.js';

/**
 * Gateways of different releases open each other's checkpoints, and the first release reads them unchecked. So a new
 * field is optional, and the version rises only when a field changes its meaning. One with no version is version 1.
 */
const VERSION = 1;

const position: z.ZodType<ClientSample> = z.number().nonnegative();

/** A delivered word that a replay will hear again. `offset` places its first token against the seam's boundary. */
const anchorWord = z.object({ text: z.string(), offset: z.number() });
export type AnchorWord = Readonly<z.infer<typeof anchorWord>>;

/** A cut, and what a recognizer needs in order to go on from it. */
const origin = z.object({
  cut: position,
  /** Where the audio that it hears begins. At or before the cut. */
  replayFrom: position,
  /** How far into a chunk `replayFrom` lay, so that a replay keeps the chunk grid. Null when there is no grid to keep. */
  phase: z.number().nullable(),
  /** The last delivered words, after a cut in mid-speech. Null after a cut in silence. */
  anchor: z.array(anchorWord).readonly().nullable(),
  /** The first word after the cut, if a stream had already written it. */
  nextWord: z.string().optional(),
});
export type Origin = Readonly<z.infer<typeof origin>>;

/** All that a session needs to go on from a cut, on this gateway or another. It holds words, so seal it. */
const checkpoint = origin.extend({
  /** Words have been delivered since the last `speechFinal`. */
  turnOpen: z.boolean(),
  /** The length of all gaps before the cut, in samples. */
  gapSamples: z.number().nonnegative(),
  /** The language that an offline model has found. */
  language: z.string().optional(),
  /** The text stage's memory, as JSON. The core does not read it. */
  text: z.unknown().optional(),
  /** How many speakers' labels have been used. Their voices are never kept, so a resumed call goes on with new ones. */
  speakers: z.int().nonnegative().optional(),
});
export type Checkpoint = Readonly<z.infer<typeof checkpoint>>;

const versioned = z.object({ version: z.literal(VERSION).optional() });

/** A cut after which a recognizer starts afresh, with nothing to hear again. */
export const cleanCut = (cut: ClientSample): Origin => ({ cut, replayFrom: cut, phase: null, anchor: null });

export const BEGINNING: Checkpoint = { ...cleanCut(0), turnOpen: false, gapSamples: 0 };

/** What is sealed for the client to keep. */
export function storeCheckpoint(fields: Checkpoint): unknown {
  return { version: VERSION, ...fields };
}

/** Null for one that this release cannot go on from. */
export function parseCheckpoint(payload: unknown): Checkpoint | null {
  return versioned.safeParse(payload).success ? (checkpoint.safeParse(payload).data ?? null) : null;
}
