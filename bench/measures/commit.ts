import type { Gateway } from '../../test/support/gateway.js';
import { belay, using } from '../contenders.js';
import { dialBelay } from '../load/belay-line.js';
import type { Dial } from '../load/line.js';
import { type Outcome, play, WARM_UP_SECONDS } from '../load/play.js';
import { dialRealtime } from '../load/realtime-line.js';
import { conversations, TALKING } from '../load/scripts.js';
import { finalizeAt, type Measure, type Trial } from './measure.js';

const SPEED = 4;

async function talk(trial: Trial, name: string, dialFor: (gateway: Gateway) => Dial): Promise<Outcome> {
  const scripts = conversations(TALKING, 1, SPEED * (WARM_UP_SECONDS + (trial.short ? 3 : 12)));
  const outcome = await using(belay('encoder.onnx'), async ({ gateway }) => {
    if (!trial.short) await play(dialFor(gateway), conversations(TALKING, 10, 6));
    return play(dialFor(gateway), scripts, { speed: SPEED });
  });
  return trial.record(name, outcome);
}

export const commit: Measure = {
  about: 'A commit on /v1/realtime against a Finalize on /v1/listen',
  needs: [],
  async run(trial) {
    const outcomes = await trial.alternate(
      () => talk(trial, 'commit', dialRealtime),
      () => talk(trial, 'Finalize', dialBelay),
    );
    const [commits, finalizes] = [finalizeAt(outcomes[0], 50), finalizeAt(outcomes[1], 50)];
    const extraMs = commits.map((ms, round) => ms - (finalizes[round] as number));
    return {
      figures: [
        { name: 'Commit p50', unit: 'ms', values: commits },
        { name: 'Finalize p50', unit: 'ms', values: finalizes },
        { name: 'Commit less Finalize', unit: 'ms', values: extraMs, target: { atMost: 2 } },
      ],
    };
  },
};
