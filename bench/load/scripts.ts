// What the callers say.
import { clip, SAMPLE_RATE } from '../../test/support/speech.js';
import { MARKER, wordAt } from './markers.js';

export const FRAME_MS = 20;
export const FRAME_SAMPLES = (SAMPLE_RATE * FRAME_MS) / 1000;

export interface Turn {
  /** PCM16. */
  readonly frames: readonly Buffer[];
  /** Absent when the run starts in the middle of the turn's speech. */
  readonly text?: string;
  /** The run ends before the turn does, so it has no Finalize. */
  readonly unfinished?: boolean;
}

export interface Script {
  readonly delayMs: number;
  readonly turns: readonly Turn[];
}

export const framesIn = (seconds: number): number => Math.round((seconds * 1000) / FRAME_MS);

function toFrames(samples: Int16Array): Buffer[] {
  return Array.from({ length: Math.ceil(samples.length / FRAME_SAMPLES) }, (_, i) => {
    const frame = new Int16Array(FRAME_SAMPLES);
    frame.set(samples.subarray(i * FRAME_SAMPLES, (i + 1) * FRAME_SAMPLES));
    return Buffer.from(frame.buffer);
  });
}

const looped = (frames: readonly Buffer[], length: number): Buffer[] =>
  Array.from({ length }, (_, i) => frames[i % frames.length] as Buffer);

/** Speech that is cut from the middle of a clip would end in a click, which the silence after it should not hold. */
function fadedOut(frames: readonly Buffer[]): Buffer[] {
  const last = new Int16Array(new Uint8Array(frames.at(-1) as Buffer).buffer);
  return [...frames.slice(0, -1), ...toFrames(last.map((sample, i) => sample * (1 - i / FRAME_SAMPLES) ** 2))];
}

/** A turn's quiet opening, then its speech, which runs to the last frame. */
export interface Pattern {
  readonly quiet: readonly Buffer[];
  readonly speech: readonly Buffer[];
  readonly text: string;
}

const oneTurn = clip('one-turn');
const oneTurnFrames = toFrames(oneTurn.samples);
const roomNoise = oneTurnFrames.slice(0, framesIn(0.28));
const noPause = clip('no-pause');

/** Turns of under 3 s, back to back. */
export const TALKING: Pattern = { quiet: roomNoise, speech: oneTurnFrames.slice(roomNoise.length), text: oneTurn.text };

/** Pipecat sends its Finalize this long after the speech has ended. */
export const AGENT_LAG_MS = 200;
const agentLag = roomNoise.slice(0, AGENT_LAG_MS / FRAME_MS);

/** The same turns, each ended as a voice agent ends it. */
export const TALKING_TO_AN_AGENT: Pattern = { ...TALKING, speech: [...fadedOut(TALKING.speech), ...agentLag] };

/** A call whose turns are three phrases each, with pauses between them of 100 to 180 ms: too short for the agent. */
export function hesitant(phrases: readonly { text: string; samples: Int16Array }[]): Script {
  const turns = Array.from({ length: Math.floor(phrases.length / 3) }, (_, turn): Turn => {
    const said = phrases.slice(3 * turn, 3 * turn + 3);
    const frames = said.flatMap(({ samples }, index) => [
      ...(index === 0 ? roomNoise : roomNoise.slice(0, 5 + ((2 * turn + index) % 5))),
      ...toFrames(samples),
    ]);
    return { frames: [...frames, ...agentLag], text: said.map(({ text }) => text).join(' ') };
  });
  return { delayMs: 0, turns };
}

const sixSeconds = noPause.phrases.slice(3, 7);
/** 6 s of room noise, then 6 s of speech. */
export const TAKING_TURNS: Pattern = {
  quiet: looped(roomNoise, framesIn(6.14)),
  speech: fadedOut(
    toFrames(noPause.samples).slice(framesIn(sixSeconds[0]?.start ?? 0), framesIn(sixSeconds[3]?.end ?? 0)),
  ),
  text: sixSeconds.map(({ text }) => text).join(' '),
};

/**
 * Calls that are spread evenly over the pattern, so the load is steady once all have joined, after `rampSeconds`.
 * Turns differ in length by steps of 40 ms, since the cost of a Finalize depends on where in a chunk it falls.
 */
export function conversations(
  { quiet, speech, text }: Pattern,
  calls: number,
  seconds: number,
  rampSeconds = 0,
): Script[] {
  return Array.from({ length: calls }, (_, call) => {
    const turns: Turn[] = [];
    // Irrational steps scatter the calls' starts and chunk boundaries, which would otherwise fall together.
    const late = framesIn(((call * Math.SQRT2) % 1) * rampSeconds);
    const period = quiet.length + speech.length - framesIn(0.3);
    let skip = (Math.floor((period * call) / calls) + late) % period;
    for (let left = framesIn(seconds) - late; left > 0; skip = 0) {
      const opening = quiet.slice(2 * ((call + 3 * turns.length) % 8));
      const frames = [...opening, ...speech].slice(skip);
      const unfinished = frames.length > left;
      turns.push({ frames: frames.slice(0, left), text: skip <= opening.length ? text : undefined, unfinished });
      left -= frames.length;
    }
    return { delayMs: late * FRAME_MS + ((call * 0.618) % 1) * 320, turns };
  });
}

/** About two words a second, as in the clip. */
const FRAMES_PER_WORD = 22;

/** One turn of speech with no pause, marked for the free recognizer. */
export function monologue(seconds: number): Turn {
  const loop = toFrames(noPause.samples.map((sample) => Math.min(sample, MARKER - 1)));
  const words = Math.floor(loop.length / FRAMES_PER_WORD);
  for (let word = 0; word < words; word++) loop[word * FRAMES_PER_WORD]?.writeInt16LE(MARKER + word, FRAME_SAMPLES);
  const frames = looped(loop.slice(0, words * FRAMES_PER_WORD), framesIn(seconds));
  const spoken = Array.from({ length: Math.ceil(frames.length / FRAMES_PER_WORD) }, (_, word) => wordAt(word % words));
  return { frames, text: spoken.join(' ') };
}

/** A call on a quiet line: 2 s of room noise and then a short turn, over and over, marked for the free recognizer. */
export function inTurns(seconds: number): Turn {
  const speech = toFrames(oneTurn.samples.map((sample) => Math.min(sample, MARKER - 1))).slice(roomNoise.length);
  const words = Math.floor(speech.length / FRAMES_PER_WORD);
  for (let word = 0; word < words; word++) speech[word * FRAMES_PER_WORD]?.writeInt16LE(MARKER + word, FRAME_SAMPLES);
  const cycle = [...looped(roomNoise, framesIn(2)), ...fadedOut(speech)];
  const cycles = Math.ceil(framesIn(seconds) / cycle.length);
  const spoken = Array.from({ length: cycles * words }, (_, word) => wordAt(word % words));
  return { frames: looped(cycle, cycles * cycle.length), text: spoken.join(' ') };
}
