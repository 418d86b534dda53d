import { type Activity, type ActivityDetector, joinSamples } from '../contract/activity.js';

const FRAMES_PER_SECOND = 100;
/** How far back `recentAudio` reaches. */
const KEPT_FRAMES = 5;
/** Below this lie DC, mains hum and rumble. */
const HIGH_PASS_HZ = 250;
/** The centre of the band where vowels are strongest. */
const VOICE_HZ = 550;

/** Power, in squared steps of 16 bits, at which there is only rounding and dither. */
export const SILENT_POWER = 0.5;
/** A shorter run of digital silence is a lost packet, and says nothing about the room. */
const DROPOUT_FRAMES = 20;
/** Nothing is `floor` until there has been time to find one. */
const WARM_UP_FRAMES = 25;

// Ratios of power to the floor. The trend is their running mean, capped so that it forgets a loud sound quickly.
const LOUD_RATIO = 5;
const RAISED_RATIO = 1.6;
const DOUBT_TREND = 1.9;
const SPEECH_TREND = 2.4;
const TREND_CAP = 6;
const TREND_WEIGHT = 0.25;

/** A click is over sooner than this many frames. */
const ONSET_FRAMES = 4;
/** Sound this soon after speech is more of it, such as the burst that ends "eight". */
const CONTINUATION_FRAMES = 12;
/** Sound 40 dB under the recent peak is breath or echo. The peak fades by 10 dB a second, for a quieter speaker. */
const SPEECH_RANGE = 1e-4;
const PEAK_DECAY = 0.977;

const BLOCK_FRAMES = 5;
/** Speech dips more often than this many blocks, 1.5 s, so a level that holds for so long is noise. */
const WINDOW_BLOCKS = 30;
/** Blocks within this factor of the quietest are noise too. Their mean is steadier than the minimum, and unbiased. */
const SPREAD = 2;
/** The dips of unbroken speech lie a little over the noise, so a rise smaller than this has to be steady to count. */
const SMALL_RISE = 8;
const STEADY_BLOCKS = 18;

/** One band's power against its own noise floor. */
class Band {
  #ratio = 0;
  #trend = 1;
  /** Infinite until a block has been heard. */
  #floor = Number.POSITIVE_INFINITY;
  readonly #blocks = new Float32Array(WINDOW_BLOCKS).fill(Number.POSITIVE_INFINITY);
  #next = 0;
  #sum = 0;
  #frames = 0;

  measure(power: number, learn: boolean): void {
    if (learn) this.#learnFloor(power + SILENT_POWER);
    this.#ratio = power / this.#floor;
    this.#trend += TREND_WEIGHT * (Math.min(this.#ratio, TREND_CAP) - this.#trend);
  }

  exceeds(trend: number): boolean {
    return this.#ratio > LOUD_RATIO || (this.#ratio > RAISED_RATIO && this.#trend > trend);
  }

  /** By minimum statistics. The floor falls within 50 ms, and rises after 1.5 s. */
  #learnFloor(framePower: number): void {
    this.#sum += framePower;
    if (++this.#frames < BLOCK_FRAMES) return;
    const blocks = this.#blocks;
    blocks[this.#next] = this.#sum / BLOCK_FRAMES;
    this.#next = (this.#next + 1) % WINDOW_BLOCKS;
    this.#sum = 0;
    this.#frames = 0;

    let least = Number.POSITIVE_INFINITY;
    for (let index = 0; index < WINDOW_BLOCKS; index++) least = Math.min(least, blocks[index] as number);
    let total = 0;
    let count = 0;
    for (let index = 0; index < WINDOW_BLOCKS; index++) {
      const block = blocks[index] as number;
      if (block > least * SPREAD) continue;
      total += block;
      count++;
    }
    const estimate = total / count;
    if (count >= STEADY_BLOCKS || estimate < this.#floor || estimate > this.#floor * SMALL_RISE) this.#floor = estimate;
  }
}

/** The feedback weights of a two-pole Butterworth section, and its gains as a high-pass and as a band-pass. */
function section(hz: number, sampleRate: number): { a1: number; a2: number; highGain: number; bandGain: number } {
  const angle = (2 * Math.PI * hz) / sampleRate;
  const alpha = Math.sin(angle) * Math.SQRT1_2;
  return {
    a1: (2 * Math.cos(angle)) / (1 + alpha),
    a2: (alpha - 1) / (1 + alpha),
    highGain: (1 + Math.cos(angle)) / 2 / (1 + alpha),
    bandGain: alpha / (1 + alpha),
  };
}

/**
 * Judges sound by its power in two bands, one for vowels and one for hiss such as "s", each against its own noise
 * floor. Every threshold is a ratio, so a quiet speaker on a quiet line is heard like a loud one.
 */
export class EnergyDetector implements ActivityDetector {
  readonly frameSamples: number;
  /** Of the frame that was judged last. */
  voicePower = 0;
  hissPower = 0;
  readonly #highPass: ReturnType<typeof section>;
  readonly #bandPass: ReturnType<typeof section>;
  /** The last two values of the input and of each filter, and the frame's sums of squares, all before the gains. */
  readonly #state = { input1: 0, input2: 0, high1: 0, high2: 0, band1: 0, band2: 0, voice: 0, hiss: 0 };
  /** The block that is being judged, where its last frame ended, and the audio before it. */
  #block: Int16Array | null = null;
  #frameEnd = 0;
  readonly #before: Int16Array;
  readonly #voice = new Band();
  readonly #hiss = new Band();
  #filled = 0;
  #frames = 0;
  #silentFrames = 0;
  #strongFrames = 0;
  #framesSinceSpeech = CONTINUATION_FRAMES;
  #peak = 0;

  constructor(sampleRate: number) {
    this.frameSamples = Math.round(sampleRate / FRAMES_PER_SECOND);
    this.#highPass = section(HIGH_PASS_HZ, sampleRate);
    this.#bandPass = section(VOICE_HZ, sampleRate);
    this.#before = new Int16Array(KEPT_FRAMES * this.frameSamples);
  }

  /** A copy of the audio that ends with the frame being judged. It can only be asked for during the verdict. */
  recentAudio(count = this.frameSamples): Int16Array {
    const block = this.#block as Int16Array;
    const start = this.#frameEnd - count;
    if (start >= 0) return block.slice(start, this.#frameEnd);
    return joinSamples([this.#before.subarray(start), block.subarray(0, this.#frameEnd)]);
  }

  push(block: Int16Array, judged: (activity: Activity) => void): void {
    const state = this.#state;
    // Starting from the first sample keeps a DC offset from ringing like a click.
    if (this.#frames === 0 && this.#filled === 0) state.input1 = state.input2 = block[0] ?? 0;
    this.#block = block;
    for (let from = 0; from < block.length; from = this.#frameEnd) {
      this.#frameEnd = Math.min(block.length, from + this.frameSamples - this.#filled);
      this.#filter(block, from, this.#frameEnd);
      this.#filled += this.#frameEnd - from;
      if (this.#filled < this.frameSamples) break;
      const scale = this.#highPass.highGain ** 2 / this.frameSamples;
      this.voicePower = state.voice * scale * this.#bandPass.bandGain ** 2;
      this.hissPower = state.hiss * scale;
      this.#filled = state.voice = state.hiss = 0;
      // A filter left to decay reaches denormal numbers, which are many times slower.
      if (this.voicePower < 1e-9) state.high1 = state.high2 = state.band1 = state.band2 = 0;
      judged(this.#judge(this.voicePower, this.hissPower));
    }
    this.#block = null;
    const kept = block.subarray(-this.#before.length);
    this.#before.copyWithin(0, kept.length).set(kept, this.#before.length - kept.length);
  }

  /** This is a gateway's hottest loop, so it works on local variables and leaves the gains to the end of the frame. */
  #filter(block: Int16Array, from: number, to: number): void {
    const { a1, a2 } = this.#highPass;
    const { a1: b1, a2: b2 } = this.#bandPass;
    const state = this.#state;
    let { input1, input2, high1, high2, band1, band2, voice, hiss } = state;
    for (let at = from; at < to; at++) {
      const input = block[at] as number;
      const high = input - input1 - input1 + input2 + a2 * high2 + a1 * high1;
      const band = high - high2 + b2 * band2 + b1 * band1;
      const slope = high - high1;
      voice += band * band;
      hiss += slope * slope;
      input2 = input1;
      input1 = input;
      high2 = high1;
      high1 = high;
      band2 = band1;
      band1 = band;
    }
    state.input1 = input1;
    state.input2 = input2;
    state.high1 = high1;
    state.high2 = high2;
    state.band1 = band1;
    state.band2 = band2;
    state.voice = voice;
    state.hiss = hiss;
  }

  #judge(voice: number, hiss: number): Activity {
    const power = voice + hiss;
    const silent = power < SILENT_POWER;
    this.#frames++;
    this.#silentFrames = silent ? this.#silentFrames + 1 : 0;
    const learn = !silent || this.#silentFrames > DROPOUT_FRAMES;
    this.#voice.measure(voice, learn);
    this.#hiss.measure(hiss, learn);

    const strong = this.#exceeds(SPEECH_TREND) && power > this.#peak * SPEECH_RANGE;
    this.#strongFrames = strong ? this.#strongFrames + 1 : 0;
    this.#framesSinceSpeech++;
    this.#peak = Math.max(SILENT_POWER, this.#peak * PEAK_DECAY);
    if (strong && (this.#strongFrames >= ONSET_FRAMES || this.#framesSinceSpeech <= CONTINUATION_FRAMES)) {
      this.#framesSinceSpeech = 0;
      this.#peak = Math.max(this.#peak, power);
      return 'speech';
    }
    return this.#exceeds(DOUBT_TREND) || (!silent && this.#frames <= WARM_UP_FRAMES) ? 'doubt' : 'floor';
  }

  #exceeds(trend: number): boolean {
    return this.#voice.exceeds(trend) || this.#hiss.exceeds(trend);
  }
}
