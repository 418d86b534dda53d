// When a streaming model's results are due. The session core, the backends and the engine all count by this.

/** In samples. Result k is due once `window + (k − 1) × chunk` are in, and covers the first `k × chunk`. */
export interface ChunkGrid {
  readonly chunk: number;
  readonly window: number;
}

/** How many results a model owes for this many samples. */
export function resultsDue({ chunk, window }: ChunkGrid, samples: number): number {
  return samples < window ? 0 : Math.floor((samples - window) / chunk) + 1;
}

/** How many samples a model needs for this many results. */
export function samplesFor({ chunk, window }: ChunkGrid, results: number): number {
  return window + (results - 1) * chunk;
}
