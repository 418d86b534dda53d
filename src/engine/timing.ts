import { type ChunkGrid, samplesFor } from '../contract/chunk-grid.js';

export const SAMPLE_RATE = 16_000;

export const toSamples = (ms: number): number => Math.round((ms * SAMPLE_RATE) / 1000);
export const toMs = (samples: number): number => (samples * 1000) / SAMPLE_RATE;

/** The fewest zeros after `samples` of audio that get all of it decoded, and `tail` samples of silence too. */
export function exactPadding(grid: ChunkGrid, samples: number, tail: number): number {
  return samplesFor(grid, Math.ceil((samples + tail) / grid.chunk)) - samples;
}
