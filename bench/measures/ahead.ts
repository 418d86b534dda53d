// What answering ahead gains, and what its wrong guesses cost.
import { prompts } from '../../scripts/accuracy/scenes.js';
import { wordErrors, wordsOf } from '../../scripts/accuracy/words.js';
import type { Engine } from '../../test/support/engine.js';
import type { Gateway } from '../../test/support/gateway.js';
import { belay, type Contender, CPP_SERVER, cppServer, using } from '../contenders.js';
import { type Figure, ratios } from '../figures.js';
import { dialBelay } from '../load/belay-line.js';
import { type Outcome, play } from '../load/play.js';
import { AGENT_LAG_MS, conversations, hesitant, type Script, TALKING_TO_AN_AGENT } from '../load/scripts.js';
import { finalizeAt, type Measure, type Trial } from './measure.js';
import { checkText, phrases } from './voice.js';
import { withWhisper } from './whisper.js';

const OURS = belay('encoder-heavy.onnx');
const TUNED = cppServer('tuned');
/** Every call has ended a turn by then, and so has shown its lag. */
const FIRST_TURN_SECONDS = 4;
const TARGETS = [
  { percent: 50, atMost: 0.15 },
  { percent: 95, atMost: 0.4 },
];

async function talk(trial: Trial, contender: Contender, streams: number): Promise<Outcome> {
  const seconds = trial.short ? 4 : streams === 1 ? 18 : 12;
  const scripts = conversations(TALKING_TO_AN_AGENT, streams, FIRST_TURN_SECONDS + seconds);
  const outcome = await using(contender, ({ dial }) => play(dial, scripts, { warmUpSeconds: FIRST_TURN_SECONDS }));
  return trial.record(`${contender.name}, ${streams}`, outcome);
}

export const ahead: Measure = {
  about: `Finalize ${AGENT_LAG_MS} ms after speech at 1 and 20 streams, against the tuned C++ server`,
  needs: [CPP_SERVER],
  async run(trial) {
    const figures: Figure[] = [];
    for (const streams of [1, 20]) {
      const [ours, tuned] = await trial.alternate(
        () => talk(trial, OURS, streams),
        () => talk(trial, TUNED, streams),
      );
      for (const { percent, atMost } of TARGETS) {
        const name = `Finalize p${percent}, ${streams} at once`;
        const [a, b] = [finalizeAt(ours, percent), finalizeAt(tuned, percent)];
        figures.push(
          { name: `${name}: ${OURS.name}`, unit: 'ms', values: a },
          { name: `${name}: ${TUNED.name}`, unit: 'ms', values: b },
          { name: `${name}: Belay over tuned`, unit: '×', values: ratios(a, b), target: { atMost } },
        );
      }
    }
    return { figures };
  },
};

interface Spent {
  readonly decodedSeconds: number;
  readonly errorPercent: number;
  readonly wasted: number;
}

/** Interims are off, since an offline engine would spend all its spare time on them. */
async function spent(trial: Trial, run: string, gateway: Gateway, engine: Engine, script: Script): Promise<Spent> {
  const decoded = (): Promise<number> => engine.metric('belay_engine_audio_seconds_total');
  const before = await decoded();
  const { turns } = await play(dialBelay(gateway, { language: 'en', interim_results: false }), [script]);
  const said = turns.map(({ expected }) => expected).join(' ');
  const heard = turns.map((turn) => turn.heard).join(' ');
  checkText(trial, run, said, heard);
  return {
    decodedSeconds: (await decoded()) - before,
    errorPercent: (100 * wordErrors(said, heard)) / wordsOf(said).length,
    wasted: await gateway.metric('belay_guesses_total', { outcome: 'wasted' }),
  };
}

async function costOfGuessing(model: string, side: (answerAhead: boolean) => Promise<Spent>): Promise<Figure[]> {
  const [plain, guessing] = [await side(false), await side(true)];
  const more = 100 * (guessing.decodedSeconds / plain.decodedSeconds - 1);
  const added = guessing.errorPercent - plain.errorPercent;
  return [
    { name: `${model}: wasted guesses`, unit: 'guesses', values: [guessing.wasted] },
    { name: `${model}: more audio decoded`, unit: '%', values: [more], target: { atMost: 15 } },
    { name: `${model}: word error without guessing`, unit: '%', values: [plain.errorPercent] },
    { name: `${model}: word error added`, unit: 'points', values: [added], target: { atMost: 0.5 } },
  ];
}

export const hesitations: Measure = {
  about: 'What answering ahead costs a caller who hesitates twice in each turn: audio decoded, and word error',
  needs: ['ffmpeg'],
  async run(trial) {
    const streaming = await costOfGuessing('callsign', (answerAhead) =>
      using(belay('encoder-heavy.onnx', { answerAhead }), ({ gateway, engine }) =>
        spent(trial, `callsign, answerAhead ${answerAhead}`, gateway, engine, hesitant(phrases(trial.short ? 6 : 21))),
      ),
    );
    const script = hesitant(prompts(trial.short ? 6 : 18));
    const offline = await costOfGuessing('whisper-base', (answerAhead) =>
      withWhisper(1, { answerAhead }, (gateway, [engine]) =>
        spent(trial, `whisper-base, answerAhead ${answerAhead}`, gateway, engine as Engine, script),
      ),
    );
    return { figures: [...streaming, ...offline] };
  },
};
