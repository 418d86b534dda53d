import { belay, type Contender, CPP_SERVER, cppServer, using } from '../contenders.js';
import { percentile, ratios } from '../figures.js';
import { play } from '../load/play.js';
import { conversations, TAKING_TURNS } from '../load/scripts.js';
import { type Measure, summary, type Trial } from './measure.js';

const P95_LIMIT_MS = 150;
const [FEWEST, MOST] = [20, 100];
const RAMP_SECONDS = 6;
/** The gate lets through a call's first two seconds, while it learns the noise floor. */
const SETTLING_SECONDS = RAMP_SECONDS + 3;

const OURS = belay('encoder-heavy.onnx');
const TUNED = cppServer('tuned');

async function holds(trial: Trial, contender: Contender, streams: number): Promise<boolean> {
  const scripts = conversations(TAKING_TURNS, streams, SETTLING_SECONDS + (trial.short ? 2 : 12), RAMP_SECONDS);
  const outcome = await using(contender, ({ dial }) => play(dial, scripts, { warmUpSeconds: SETTLING_SECONDS }));
  const run = `${contender.name}, ${streams}`;
  const held = percentile(outcome.finalizeMs, 95) < P95_LIMIT_MS;
  // The search overloads servers on purpose, and such a run yields no figure for its text to vouch for.
  if (held) trial.record(run, outcome);
  else console.error(`  ${run}: too slow${summary(outcome)}`);
  return held;
}

/** A search by halves. NaN if no load held. */
async function mostHeld(trial: Trial, contender: Contender): Promise<number> {
  let [held, failed] = [Number.NaN, MOST];
  for (let step = 0; step < (trial.short ? 1 : 5); step++) {
    const streams = trial.short ? FEWEST : Math.round(Math.sqrt((held || FEWEST) * failed));
    if (await holds(trial, contender, streams)) held = streams;
    else failed = streams;
  }
  if (failed === MOST && !trial.short) trial.doubts.push(`${contender.name} held every load that was tried`);
  return held;
}

export const capacity: Measure = {
  about: `Streams on one core with Finalize p95 under ${P95_LIMIT_MS} ms, in turns of 6 s of speech and 6 s of silence`,
  needs: [CPP_SERVER],
  async run(trial) {
    const [ours, theirs] = await trial.alternate(
      () => mostHeld(trial, OURS),
      () => mostHeld(trial, TUNED),
    );
    return {
      figures: [
        { name: `Most streams held: ${OURS.name}`, unit: 'streams', values: ours },
        { name: `Most streams held: ${TUNED.name}`, unit: 'streams', values: theirs },
        { name: 'Belay over tuned', unit: '×', values: ratios(ours, theirs), target: { atLeast: 2 } },
      ],
    };
  },
};
