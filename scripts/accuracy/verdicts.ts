// A line's verdicts on the audio clock: the model answers in this process, and is never late.
import { LineDetector } from '../../src/voice/line-detector.js';
import { Silero } from '../../src/voice/silero.js';
import type { VoiceModel } from '../../src/voice/voice-model.js';

const LETTERS = { floor: '.', doubt: '?', speech: 'S' };
const loaded = new Map<string, Silero>();

interface Options {
  /** Silero's file. */
  readonly model?: string | undefined;
  readonly sampleRate?: number;
  readonly live?: boolean;
}

/** One letter for each 10 ms, and the share of them that the model judged. */
export function verdictsOn(
  audio: Int16Array | Int16Array[],
  { model: file, sampleRate = 16_000, live = true }: Options = {},
): { letters: string; asked: number } {
  const answers: (() => void)[] = [];
  let [letters, judged] = ['', 0];
  const modelIn = (path: string): VoiceModel => ({
    count: () => void judged++,
    listen(rate, frameSamples) {
      const silero = loaded.get(path) ?? new Silero(path);
      loaded.set(path, silero);
      silero.begin(rate, frameSamples);
      return { hear: (samples, _, answer) => void answers.push(() => answer(silero.hear(samples))), close() {} };
    },
  });
  const detector = new LineDetector({ sampleRate, live, model: file ? modelIn(file) : null, later: (call) => call() });
  for (const block of [audio].flat()) {
    detector.push(block, (activity) => {
      letters += LETTERS[activity];
    });
    while (answers.length > 0) answers.shift()?.();
  }
  detector.close();
  return { letters, asked: judged / letters.length };
}

/** The stretches of speech that pauses of this length divide, in seconds. */
export const turnsIn = (letters: string, pauseMs: number): { start: number; end: number }[] =>
  [...letters.matchAll(new RegExp(`S([^S]{0,${pauseMs / 10 - 1}}S)*`, 'g'))].map((match) => ({
    start: match.index / 100,
    end: (match.index + match[0].length) / 100,
  }));
