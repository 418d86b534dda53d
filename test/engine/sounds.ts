// Audio in which nobody speaks, at 16 kHz.

const samples = (seconds: number, at: (t: number) => number) =>
  Int16Array.from({ length: Math.round(seconds * 16_000) }, (_, i) => at(i / 16_000));

/** `smoothing` near 1 makes a rumble. */
export function noise(seconds: number, level: number, smoothing = 0, seed = 1) {
  let [state, last] = [seed, 0];
  return samples(seconds, () => {
    state = (state * 48_271) % 2_147_483_647;
    last = smoothing * last + Math.sqrt(1 - smoothing ** 2) * level * (state / 2 ** 30 - 1);
    return last;
  });
}

export const hum = (seconds: number, level: number, hertz = 60) =>
  samples(
    seconds,
    (t) => level * [1, 2, 3, 5, 7].reduce((sum, n) => sum + Math.sin(2 * Math.PI * n * hertz * t) / n, 0),
  );

export const joined = (...parts: Int16Array[]) => Int16Array.from(parts.flatMap((part) => [...part]));
export const mixed = (a: Int16Array, b: Int16Array) => a.map((sample, i) => sample + (b[i] ?? 0));
export const quiet = (seconds: number) => samples(seconds, () => 0);
