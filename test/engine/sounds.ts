// Audio in which nobody speaks, and a stand-in for a voice, at 16 kHz.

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

export const tone = (seconds: number, ...hertz: number[]) =>
  samples(seconds, (t) => hertz.reduce((sum, each) => sum + 3000 * Math.sin(2 * Math.PI * each * t), 0));

/** Swelling and fading, as a breath or a syllable does. */
export const faded = (sound: Int16Array) => sound.map((sample, i) => sample * Math.sin((Math.PI * i) / sound.length));

/** Syllables of a quarter second, each with a falling pitch. */
export const voice = (seconds: number) =>
  samples(seconds, (time) => {
    const t = time % 0.25;
    const phase = 2 * Math.PI * (170 * t - 100 * t * t);
    return 4000 * Math.sin(4 * Math.PI * t) * [1, 2, 3, 4, 5].reduce((sum, n) => sum + Math.sin(n * phase) / n, 0);
  });

export const joined = (...parts: Int16Array[]) => Int16Array.from(parts.flatMap((part) => [...part]));
export const mixed = (a: Int16Array, b: Int16Array) => a.map((sample, i) => sample + (b[i] ?? 0));
export const quiet = (seconds: number) => samples(seconds, () => 0);
