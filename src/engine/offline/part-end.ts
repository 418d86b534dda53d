const STEP_SECONDS = 0.02;
/** Longer than the silence inside a word, as before a "t". */
const PAUSE_STEPS = 10;

/** Where a part of at most `seconds` should end: in a pause, and leaving no scrap for a model to fill with guesses. */
export function endOfPart(samples: ArrayLike<number>, sampleRate: number, from: number, seconds: number): number {
  const length = Math.floor(seconds * sampleRate);
  if (samples.length - from <= length) return samples.length;
  const latest = Math.min(from + length, samples.length - sampleRate);
  return quietestPoint(samples, sampleRate, from + Math.floor(length / 2), latest);
}

/** The middle of the quietest fifth of a second between two positions. */
function quietestPoint(samples: ArrayLike<number>, sampleRate: number, from: number, to: number): number {
  const step = Math.round(STEP_SECONDS * sampleRate);
  const energies: number[] = [];
  for (let start = from; start + step <= to; start += step) {
    let energy = 0;
    for (let i = start; i < start + step; i++) energy += (samples[i] as number) ** 2;
    energies.push(energy);
  }
  let best = { energy: Number.POSITIVE_INFINITY, at: to };
  for (let first = 0; first + PAUSE_STEPS <= energies.length; first++) {
    const energy = energies.slice(first, first + PAUSE_STEPS).reduce((sum, each) => sum + each);
    if (energy <= best.energy) best = { energy, at: from + (first + PAUSE_STEPS / 2) * step };
  }
  return best.at;
}
