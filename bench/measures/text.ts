import { HELD_OUT, TUNING } from '../../scripts/accuracy/term-sentences.js';
import { transcriptOf } from '../../src/protocol/common.js';
import { finalOf, spoken, stageFor } from '../../test/text/support.js';
import { percentile } from '../figures.js';
import type { Measure, Trial } from './measure.js';

const TERMS = 100;
const NAMES = [...TUNING, ...HELD_OUT].map(({ term }) => term);
export const TEXT_OPTIONS = {
  smart_format: true,
  numerals: true,
  dictation: true,
  profanity_filter: true,
  redact: ['pci', 'ssn'],
  keyterm: [...NAMES, ...NAMES.map((name) => `${name} Holdings`)].slice(0, TERMS),
  replace: Array.from({ length: 20 }, (_, index) => `phrase ${index}:other`),
};

/** Turns of 15 to 20 words, longer than most that a voice agent hears. */
const TURNS = [
  [
    'hello i take zarelto every morning and it costs twenty five dollars a month comma is that right question mark',
    'hello i take Xarelto every morning and it costs $25 a month, is that right?',
  ],
  [
    'the number is four one one one two two two two three three three three four four four five',
    'the number is [CREDIT_CARD_1]',
  ],
  [
    'Could we move the appointment with Okonko to March third, if nothing earlier comes up?',
    'Could we move the appointment with Okonkwo to March 3rd, if nothing earlier comes up?',
  ],
] as const;

/** Each turn has a new stage, so no word's sound is cached, as when a client asks for no interims. */
function timeTurns(trial: Trial, count: number): number[] {
  const turns: { expected: string; heard: string }[] = [];
  const times = Array.from({ length: count }, (_, index) => {
    const [said, expected] = TURNS[index % TURNS.length] as (typeof TURNS)[number];
    const stage = stageFor(TEXT_OPTIONS);
    stage.take(finalOf([], 'silence'), false);
    const final = finalOf(spoken(said), 'finalize');
    const startedAt = performance.now();
    const [told] = stage.take(final, false);
    const ms = performance.now() - startedAt;
    turns.push({ expected, heard: told?.type === 'final' ? transcriptOf(told.words) : '' });
    return ms;
  });
  trial.check('text stage', turns);
  return times;
}

export const text: Measure = {
  about: `What every text option together, with ${TERMS} key terms, adds to a Finalize`,
  needs: [],
  async run(trial) {
    const rounds = await trial.repeat(async () => timeTurns(trial, trial.short ? 300 : 1500));
    const at = (percent: number): number[] => rounds.map((times) => percentile(times, percent));
    return {
      figures: [
        { name: 'Text stage, p50', unit: 'ms', values: at(50), target: { atMost: 1 } },
        { name: 'Text stage, p95', unit: 'ms', values: at(95) },
      ],
    };
  },
};
