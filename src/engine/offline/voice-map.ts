// What the audio itself says about where words can be: its stretches of sound, and which of them hold a voice.
import { Pitch, STEP_SECONDS } from './pitch.js';
import type { FloatAudio } from './recognizer.js';
import { FRAME_SECONDS, percentile, RISE_DB, type SoundFrame, soundFrames } from './sound-levels.js';

const STEPS_PER_FRAME = Math.round(FRAME_SECONDS / STEP_SECONDS);
/** Sound with no pitch may be a consonant if it is within this of the loudest voice, and above a line's hiss. */
const CONSONANT_RANGE_DB = 30;
const HISS_DB = -70;
const DISTANT_DB = 15;
/** Sound this far below a caller's voice is fainter than their whisper. It counts only if it is plainly talk. */
const FAR_AWAY_DB = 30;
/** A shorter lull may lie inside a word. */
const PAUSE_FRAMES = 7;
/** Audio shorter than this may be one trimmed word, with no noise floor to compare it with. */
const FLOOR_FRAMES = 15;
/** A click or a knock is over sooner. */
const SHORTEST_WORD_FRAMES = 3;
/**
 * Music stays within `rangeDb` of its peak for most of the time, which a single word does not. Unbroken talk can, and
 * may be too breathy to show its pitch for a second or two. So nothing near talk is taken for music.
 */
const MUSIC = { aroundSeconds: 1, seconds: 2, rangeDb: 20, fromTalkSeconds: 3 };
/** In talk, the pitch glides for at least this long within one second. */
const TALK_GLIDE_SECONDS = 0.14;
/** A single word may glide for less, and then shows by standing this far above the music. */
const FOREGROUND_DB = 12;
const WORD_GLIDE_SECONDS = 0.03;

/** In seconds from the start of the audio. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Sound between two pauses. */
export interface Stretch extends Span {
  readonly voiced: boolean;
  /** It is far fainter than the loudest voice, as someone across the room is. */
  readonly distant: boolean;
}

/** Negative for spans that lie apart, by the time between them. */
export const overlapOf = (a: Span, b: Span): number => Math.min(a.end, b.end) - Math.max(a.start, b.start);

/** How much of a span the stretches cover. */
export const secondsIn = (stretches: readonly Span[], span: Span): number =>
  stretches.reduce((sum, stretch) => sum + Math.max(0, overlapOf(stretch, span)), 0);

export const widened = ({ start, end }: Span, seconds: number): Span => ({
  start: start - seconds,
  end: end + seconds,
});

export class VoiceMap {
  /** Empty when the audio cannot be speech. */
  readonly stretches: readonly Stretch[];
  /** Of the loudest voice, in dB. */
  readonly voiceLevel: number;
  readonly #frames: readonly SoundFrame[];
  readonly #pitch: Pitch;

  /** `callerLevel` is the `voiceLevel` of the same caller's earlier speech. */
  constructor(audio: FloatAudio, callerLevel = Number.NEGATIVE_INFINITY) {
    this.#frames = soundFrames(audio);
    this.#pitch = new Pitch(audio);
    const loudestFirst = [...this.#frames.keys()].sort((a, b) => this.#level(b) - this.#level(a));
    const voiceLevel = this.#level(loudestFirst.find(this.#isPitched) ?? -1);
    this.voiceLevel = voiceLevel;
    this.stretches = this.#sounds(voiceLevel).flatMap((frames) => {
      if (frames.length < SHORTEST_WORD_FRAMES || this.#isTone(frames)) return [];
      const span = {
        start: (frames[0] as number) * FRAME_SECONDS,
        end: ((frames.at(-1) as number) + 1) * FRAME_SECONDS,
      };
      if (frames.every((i) => this.#level(i) < callerLevel - FAR_AWAY_DB) && !this.holdsTalk(span)) return [];
      const pitched = frames.some(this.#isPitched);
      const distant = frames.every((i) => this.#level(i) < voiceLevel - DISTANT_DB);
      return { ...span, voiced: pitched && !this.#isMusic(span), distant };
    });
  }

  /** The voiced stretches that are not distant. */
  get nearVoice(): Span[] {
    return this.stretches.filter(({ voiced, distant }) => voiced && !distant);
  }

  voicedIn(span: Span): Span[] {
    return this.stretches.filter((stretch) => stretch.voiced && overlapOf(stretch, span) > 0);
  }

  pitchedSeconds(span: Span): number {
    return this.#indexes(span).filter(this.#isPitched).length * FRAME_SECONDS;
  }

  /** Whether someone talks in a span, by a test that hardly any other sound passes. Many single words fail it too. */
  holdsTalk(span: Span): boolean {
    return this.#glides(this.#indexes(span), TALK_GLIDE_SECONDS);
  }

  /** The best place in a span to cut the audio. */
  quietestIn(span: Span): number {
    const around = (i: number): number => Math.max(this.#level(i - 1), this.#level(i), this.#level(i + 1));
    const [quietest] = this.#indexes(span).sort((a, b) => around(a) - around(b));
    return quietest === undefined ? span.start : (quietest + 0.5) * FRAME_SECONDS;
  }

  readonly #level = (i: number): number => this.#frames[i]?.level ?? Number.NEGATIVE_INFINITY;

  readonly #isPitched = (i: number): boolean =>
    (this.#frames[i]?.raised || this.#frames.length < FLOOR_FRAMES) &&
    stepsOf(i).some((step) => this.#pitch.isPitched(step));

  /** The frames of each sound. */
  #sounds(voiceLevel: number): number[][] {
    const faintest = Math.max(HISS_DB, voiceLevel - CONSONANT_RANGE_DB);
    const runs: number[][] = [];
    for (const [i, { raised, level }] of this.#frames.entries()) {
      // A word that is trimmed closely has no floor but its own vowel.
      const sounds = raised
        ? level >= faintest || this.#isPitched(i)
        : level >= voiceLevel - RISE_DB && voiceLevel > HISS_DB;
      if (!sounds) continue;
      const run = runs.at(-1);
      if (run && i - (run.at(-1) as number) <= PAUSE_FRAMES) run.push(i);
      else runs.push([i]);
    }
    return runs;
  }

  /** A tone is unsteady at its edges, so four of five points in it are enough. */
  #isTone(sounding: readonly number[]): boolean {
    const sample = [1, 2, 3, 4, 5].map((sixth) => sounding[Math.floor((sixth * sounding.length) / 6)] as number);
    return sample.filter((i) => this.#pitch.isHeld(i * STEPS_PER_FRAME)).length >= 4;
  }

  #isMusic(span: Span): boolean {
    // At an end of the audio, what one side lacks is taken from the other.
    const { start, end } = widened(span, MUSIC.aroundSeconds);
    const seconds = this.#frames.length * FRAME_SECONDS;
    const around = this.#indexes({
      start: Math.min(start, seconds - MUSIC.seconds),
      end: Math.max(end, MUSIC.seconds),
    });
    const levels = around.map(this.#level);
    const usual = percentile(levels, 0.5);
    if (seconds < MUSIC.seconds || percentile(levels, 0.98) - usual > MUSIC.rangeDb) return false;
    const foreground = this.#indexes(span).filter((i) => this.#level(i) >= usual + FOREGROUND_DB);
    return !this.#glides(foreground, WORD_GLIDE_SECONDS) && !this.holdsTalk(widened(span, MUSIC.fromTalkSeconds));
  }

  /** Whether the pitch glides for this long within one second. It stops at the first, so talk costs little. */
  #glides(indexes: readonly number[], seconds: number): boolean {
    const needed = Math.round(seconds / STEP_SECONDS);
    const gliding: number[] = [];
    for (const step of indexes.filter((i) => this.#frames[i]?.raised).flatMap(stepsOf)) {
      if (!this.#pitch.isGliding(step)) continue;
      gliding.push(step);
      if (step - (gliding.at(-needed) ?? Number.NEGATIVE_INFINITY) < 1 / STEP_SECONDS) return true;
    }
    return false;
  }

  #indexes({ start, end }: Span): number[] {
    const first = Math.max(0, Math.round(start / FRAME_SECONDS));
    const last = Math.min(this.#frames.length, Math.round(end / FRAME_SECONDS));
    return Array.from({ length: Math.max(0, last - first) }, (_, i) => first + i);
  }
}

const stepsOf = (frame: number): number[] =>
  Array.from({ length: STEPS_PER_FRAME }, (_, i) => frame * STEPS_PER_FRAME + i);
