// A line's verdicts on the audio clock: the model answers in this process, and is never late.
import type { ActivityDetector, Verdict } from '../../src/contract/activity.js';
import { BEGINNING } from '../../src/session/checkpoint.js';
import { lengthsOf } from '../../src/session/lengths.js';
import type { SessionOptions } from '../../src/session/options.js';
import { TurnDetector } from '../../src/session/turn/turn.js';
import { LineDetector } from '../../src/voice/line-detector.js';
import type { VoiceModel } from '../../src/voice/model-stage.js';
import { Silero } from '../../src/voice/silero.js';

const LETTERS = { floor: '.', doubt: '?', speech: 'S' };
const loaded = new Map<string, Silero>();

interface Options {
  /** Silero's file. */
  readonly model?: string | undefined;
  readonly sampleRate?: number;
  readonly live?: boolean;
}

/** In seconds. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Every verdict on the samples has been given when `push` returns. */
function promptDetector(
  { model: file, sampleRate = 16_000, live = true }: Options,
  count = (): void => {},
): ActivityDetector {
  const answers: (() => void)[] = [];
  const modelIn = (path: string): VoiceModel => ({
    count,
    listen(rate, frameSamples) {
      const silero = loaded.get(path) ?? new Silero(path);
      loaded.set(path, silero);
      silero.begin(rate, frameSamples);
      return { hear: (samples, _, answer) => void answers.push(() => answer(silero.hear(samples))), close() {} };
    },
  });
  const detector = new LineDetector({ sampleRate, live, model: file ? modelIn(file) : null, later: (call) => call() });
  return {
    frameSamples: detector.frameSamples,
    push(samples: Int16Array, judged: Verdict): void {
      detector.push(samples, judged);
      while (answers.length > 0) answers.shift()?.();
    },
  };
}

/** One letter for each 10 ms, and the share of them that the model judged. */
export function verdictsOn(
  audio: Int16Array | Int16Array[],
  options: Options = {},
): { letters: string; asked: number } {
  let [letters, judged] = ['', 0];
  const detector = promptDetector(options, () => judged++);
  for (const block of [audio].flat()) {
    detector.push(block, (activity) => {
      letters += LETTERS[activity];
    });
  }
  return { letters, asked: judged / letters.length };
}

/** Each `SpeechStarted`, with its timestamp and when it could be sent, and each endpoint. Times are in seconds. */
export function turnEventsOn(
  audio: Int16Array | Int16Array[],
  { endpointingMs = 300, ...line }: Options & { readonly endpointingMs?: number } = {},
): { starts: { at: number; toldAt: number }[]; endpoints: number[] } {
  const { sampleRate = 16_000 } = line;
  const detector = promptDetector(line);
  const options = { detector, sampleRate, endpointingMs, minEndpointingMs: 0, utteranceEndMs: null } as SessionOptions;
  const turn = new TurnDetector(options, lengthsOf(options), BEGINNING, 0);
  const events: ReturnType<typeof turnEventsOn> = { starts: [], endpoints: [] };
  for (const block of [audio].flat()) {
    for (let from = 0; from < block.length; from += detector.frameSamples) {
      turn.hear(block.subarray(from, from + detector.frameSamples), 0);
      const start = turn.takeSpeechStart(turn.horizon);
      if (start) events.starts.push({ at: start.at / sampleRate, toldAt: turn.horizon / sampleRate });
      if (!turn.requests.head) continue;
      events.endpoints.push(turn.requests.head.at / sampleRate);
      turn.requests.removeHead();
    }
  }
  return events;
}

/** The stretches of speech that pauses of this length divide, in seconds. */
export const turnsIn = (letters: string, pauseMs: number): Span[] =>
  [...letters.matchAll(new RegExp(`S([^S]{0,${pauseMs / 10 - 1}}S)*`, 'g'))].map((match) => ({
    start: match.index / 100,
    end: (match.index + match[0].length) / 100,
  }));
