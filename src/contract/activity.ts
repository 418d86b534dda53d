/**
 * What a short frame of audio holds. Only `speech` keeps a turn open. Only `floor` may be withheld from the
 * recognizer, or counted towards the silence that flushes a last word, so anything uncertain is `doubt`.
 */
export type Activity = 'floor' | 'doubt' | 'speech';

/** `voiced` is false for `speech` that has not yet shown itself to be a voice. It starts no turn for the client. */
export type Verdict = (activity: Activity, voiced?: boolean) => void;

/** Hears a session's audio once, in order, and judges it in frames of equal length. */
export interface ActivityDetector {
  readonly frameSamples: number;
  /**
   * Calls `judged` for each frame that these samples complete, in order and with no hangover. A verdict may come after
   * the call has returned, within a bounded time, and the session's driver must then update the session.
   */
  push(samples: Int16Array, judged: Verdict): void;
}

/** The sum of the squares of the samples. */
export function energyOf(samples: Int16Array | Float32Array, from = 0, to = samples.length): number {
  let energy = 0;
  for (let at = from; at < to; at++) energy += (samples[at] as number) ** 2;
  return energy;
}

/** Where best to cut speech that has no pause: the middle of its last quietest window, or its end if none fits. */
export function quietestPoint(samples: Int16Array | Float32Array, window: number, step = window): number {
  let quietest = { at: samples.length, energy: Number.POSITIVE_INFINITY };
  for (let from = 0; from + window <= samples.length; from += step) {
    const energy = energyOf(samples, from, from + window);
    if (energy <= quietest.energy) quietest = { at: from + Math.floor(window / 2), energy };
  }
  return quietest.at;
}

/** The parts end to end, always as a copy. */
export function joinSamples(parts: readonly Int16Array[]): Int16Array<ArrayBuffer> {
  const whole = new Int16Array(parts.reduce((length, part) => length + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}
