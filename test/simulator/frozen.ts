import { readFileSync } from 'node:fs';
import type { Activity } from '../../src/contract/activity.js';
import { Random } from './random.js';
import type { Scenario, SpokenWord } from './scenario.js';

/**
 * Reads a scenario from `frozen/`, where no change to the generator reaches it. A word is `text start end lag spelling`
 * and any full stop. `draws` is how far the generator had used the seed, whose later numbers set the network's delays.
 */
export function frozenScenario(name: string): Scenario {
  const { draws, words, activity, ...rest } = JSON.parse(
    readFileSync(new URL(`frozen/${name}.json`, import.meta.url), 'utf8'),
  );
  const random = new Random(rest.seed);
  for (let left = draws; left > 0; left--) random.next();
  const samples = activity.split(', ').flatMap((run: string): Activity[] => {
    const [kind, count] = run.split(' ');
    return Array(Number(count)).fill(kind);
  });
  const speech = { words: words.split(', ').map(wordOf), activity: samples, pauses: [], length: samples.length };
  return { ...rest, random, speech };
}

function wordOf(written: string) {
  const [text, start, end, lag, spelling, stop] = written.split(' ');
  return {
    text,
    start: Number(start),
    end: Number(end),
    lag: Number(lag),
    spelling,
    fullStop: stop === '.',
  } as SpokenWord;
}
