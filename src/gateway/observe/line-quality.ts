import type { WallMs } from '../../contract/clocks.js';
import type { Measurements } from '../../protocol/requests.js';

/** Beyond the length of a frame. Ordinary jitter stays well under it. */
const STALL_MS = 750;
/** One sample in this many is looked at. It is prime, so that no steady tone is always met at the same phase. */
const STRIDE = 7;
const FULL_SCALE = 32_768;
/** Low enough for the top step of µ-law, which telephone lines clip at. */
const CLIPPED = 32_000;
const SILENCE_DBFS = -96;

const dbfs = (amplitude: number): number =>
  Math.max(SILENCE_DBFS, Math.round(200 * Math.log10(amplitude / FULL_SCALE)) / 10);

/** How loud a request's audio was, over all of its channels, and how steadily it came. */
export class LineQuality {
  readonly #samplesPerMs: number;
  readonly #clientPaced: boolean;
  #seen = 0;
  #energy = 0;
  #peak = 0;
  #clipped = 0;
  #heardAt: WallMs | null = null;
  #lastLengthMs = 0;
  #stalls = 0;
  #longestStallMs = 0;

  constructor(sampleRate: number, clientPaced: boolean) {
    this.#samplesPerMs = sampleRate / 1000;
    this.#clientPaced = clientPaced;
  }

  /** `now` is when the last of these samples came. */
  hear(samples: Int16Array, now: WallMs): void {
    if (samples.length === 0) return;
    this.#measure(samples);
    const lengthMs = samples.length / this.#samplesPerMs;
    const lateMs = now - (this.#heardAt ?? now) - Math.max(lengthMs, this.#lastLengthMs);
    if (this.#clientPaced && lateMs >= STALL_MS) {
      this.#stalls++;
      this.#longestStallMs = Math.max(this.#longestStallMs, Math.round(lateMs));
    }
    this.#heardAt = now;
    this.#lastLengthMs = lengthMs;
  }

  /** After a Finalize or a KeepAlive, a client may send nothing for as long as it likes. */
  expectPause(): void {
    this.#heardAt = null;
  }

  get measurements(): Pick<Measurements, 'stalls' | 'longest_stall_ms' | 'level_dbfs' | 'peak_dbfs' | 'clipped'> {
    const heard = this.#seen > 0;
    return {
      stalls: this.#stalls,
      longest_stall_ms: this.#longestStallMs,
      level_dbfs: heard ? dbfs(Math.sqrt(this.#energy / this.#seen)) : null,
      peak_dbfs: heard ? dbfs(this.#peak) : null,
      clipped: heard ? Math.round((10_000 * this.#clipped) / this.#seen) / 10_000 : 0,
    };
  }

  #measure(samples: Int16Array): void {
    let energy = 0;
    for (let at = 0; at < samples.length; at += STRIDE) {
      const size = Math.abs(samples[at] as number);
      energy += size * size;
      if (size > this.#peak) this.#peak = size;
      if (size >= CLIPPED) this.#clipped++;
    }
    this.#energy += energy;
    this.#seen += Math.ceil(samples.length / STRIDE);
  }
}
