import { type Findings, percentile } from '../figures.js';
import type { Outcome } from '../load/play.js';
import { FRAME_MS } from '../load/scripts.js';

/** What a measure is given: how long to run, and where to account for every turn's text. */
export class Trial {
  /** Reasons not to trust the figures. */
  readonly doubts: string[] = [];
  checkedTurns = 0;
  readonly wrongTurns: { run: string; expected: string; heard: string }[] = [];

  constructor(
    readonly short: boolean,
    readonly rounds: number,
    /** The folder of `--recordings`. */
    readonly recordings?: string,
  ) {}

  /** Every run ends here. One that checked no text has measured nothing. */
  check(run: string, turns: Outcome['turns'], note = ''): void {
    if (turns.length === 0) throw new Error(`${run} finished no turn`);
    const wrong = turns.filter(({ expected, heard }) => expected !== heard);
    this.checkedTurns += turns.length;
    this.wrongTurns.push(...wrong.map((turn) => ({ run, ...turn })));
    console.error(`  ${run}: ${turns.length - wrong.length} of ${turns.length} turns right${note}`);
  }

  record(run: string, outcome: Outcome): Outcome {
    this.check(run, outcome.turns, summary(outcome));
    if (outcome.generatorLagMs > FRAME_MS) this.doubts.push(`${run}: the load generator ran more than a frame late`);
    return outcome;
  }

  /** Runs each side once in every round, and swaps who goes first. Gives each side's results by round. */
  async alternate<T>(first: () => Promise<T>, second: () => Promise<T>): Promise<[T[], T[]]> {
    const results: [T[], T[]] = [[], []];
    for (let round = 0; round < this.rounds; round++) {
      for (const side of round % 2 ? [1, 0] : [0, 1]) results[side]?.push(await (side ? second : first)());
    }
    return results;
  }

  async repeat<T>(run: () => Promise<T>): Promise<T[]> {
    const results: T[] = [];
    while (results.length < this.rounds) results.push(await run());
    return results;
  }
}

export interface Measure {
  readonly about: string;
  /** Programs that must be on PATH. */
  readonly needs: readonly string[];
  /** It is left out of a whole run that has no `--recordings`. */
  readonly needsRecordings?: true;
  run(trial: Trial): Promise<Findings>;
}

export const finalizeAt = (outcomes: readonly Outcome[], percent: number): number[] =>
  outcomes.map(({ finalizeMs }) => percentile(finalizeMs, percent));

export function summary({ finalizeMs, generatorLagMs }: Outcome): string {
  const [p50, p95] = [50, 95].map((percent) => percentile(finalizeMs, percent).toFixed(1));
  return `; finalize ${p50}/${p95} ms; generator ${generatorLagMs.toFixed(1)} ms late at p99`;
}
