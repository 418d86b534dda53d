import type { Activity, ActivityDetector } from '../../src/contract/activity.js';
import { type Clock, Pipe } from './clock.js';
import { FRAME_SAMPLES, type Scenario } from './scenario.js';

/** Judges by the scenario's script. In some runs its verdicts come late, as a model's on another thread do. */
export function scriptedDetector(scenario: Scenario, clock: Clock, update: () => void): ActivityDetector {
  const { speech, verdictDelayMs, random } = scenario;
  const late = new Pipe(clock, () => random.int(0, verdictDelayMs));
  let frame: Activity[] = [];
  return {
    frameSamples: FRAME_SAMPLES,
    push(samples, judged) {
      const verdicts: Activity[] = [];
      for (const value of samples) {
        if (frame.push(speech.activity[value - 1]) < FRAME_SAMPLES) continue;
        verdicts.push(frame.includes('speech') ? 'speech' : frame.includes('doubt') ? 'doubt' : 'floor');
        frame = [];
      }
      if (verdictDelayMs === 0) for (const verdict of verdicts) judged(verdict);
      else {
        late.send(() => {
          for (const verdict of verdicts) judged(verdict);
          update();
        });
      }
    },
  };
}
