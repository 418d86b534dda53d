// Twilio's audio is mu-law at 8 kHz, so a byte is a sample.
const SAMPLES_PER_MS = 8;
const SILENCE = 0xff;
/** A smaller jump in a track's timestamps is jitter, and filling it would break a word. */
const MIN_GAP = 100 * SAMPLES_PER_MS;
/** Silence on both tracks is cut to this, since it would be metered. */
const MAX_GAP = 2000 * SAMPLES_PER_MS;
/** How long one track waits for the other, which may send nothing while it is silent. */
const MAX_WAIT = 300 * SAMPLES_PER_MS;

/** Lines up a call's two tracks by their timestamps, and interleaves them as two channels. */
export class Tracks {
  #waiting: [Buffer, Buffer] = [Buffer.alloc(0), Buffer.alloc(0)];
  /** The sample of the call at which the waiting audio starts. */
  #origin = 0;

  /** Gives the audio that is ready to send, which may be none. */
  add(channel: 0 | 1, timestampMs: number, audio: Buffer): Buffer {
    const start = Math.round(timestampMs * SAMPLES_PER_MS);
    this.#origin = Math.max(this.#origin, start - this.#longest - MAX_GAP);
    const gap = start - this.#origin - this.#waiting[channel].length;
    const fill = Buffer.alloc(gap >= MIN_GAP ? gap : 0, SILENCE);
    this.#waiting[channel] = Buffer.concat([this.#waiting[channel], fill, audio]);
    const shortest = Math.min(this.#waiting[0].length, this.#waiting[1].length);
    return this.#take(Math.max(shortest, this.#longest - MAX_WAIT));
  }

  /** Gives all that is waiting. */
  flush(): Buffer {
    return this.#take(this.#longest);
  }

  get #longest(): number {
    return Math.max(this.#waiting[0].length, this.#waiting[1].length);
  }

  #take(samples: number): Buffer {
    const [left, right] = this.#waiting;
    const stereo = Buffer.alloc(2 * samples);
    for (let at = 0; at < samples; at++) {
      stereo[2 * at] = left[at] ?? SILENCE;
      stereo[2 * at + 1] = right[at] ?? SILENCE;
    }
    this.#waiting = [left.subarray(samples), right.subarray(samples)];
    this.#origin += samples;
    return stereo;
  }
}
