// What smart_format and profanity_filter change in ordinary prose, to be read. See docs/performance.md.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { transcriptOf } from '../../src/protocol/common.js';
import type { TextOptions } from '../../src/protocol/text-options.js';
import type { Word } from '../../src/session/events.js';
import { finalOf, spoken, stageFor, wordsFrom } from '../../test/text/support.js';

const CONTEXT_WORDS = 3;

const command = new Command('npx tsx scripts/accuracy/prose.ts')
  .argument('<folder>', 'text files, with a sentence on each line')
  .option('--language <tag>', 'such as en-GB', 'en')
  .parse();
const folder = command.args[0] as string;
const { language } = command.opts<{ language: string }>();
const sentences = readdirSync(folder)
  .flatMap((name) => readFileSync(join(folder, name), 'utf8').split('\n'))
  .map((line) => spoken(line.replaceAll('~', '')));

/** Each change, as "the words before [old => new] and after". A word that was left alone keeps its text and its time. */
function changesIn(said: readonly Word[], options: TextOptions): string[] {
  const written = wordsFrom(stageFor(options, { language }), finalOf(said, 'close'));
  const isIn = (words: readonly Word[], word: Word | undefined): boolean =>
    words.some(({ text, start }) => text === word?.text && start === word.start);
  const changes: string[] = [];
  for (let from = 0; from < said.length; from++) {
    let to = from;
    while (to < said.length && !isIn(written, said[to])) to++;
    if (to === from) continue;
    const old = said.slice(from, to);
    const now = written.filter(({ start }) => start >= (old[0]?.start ?? 0) && start < (said[to]?.start ?? Infinity));
    const [before, after] = [said.slice(Math.max(0, from - CONTEXT_WORDS), from), said.slice(to, to + CONTEXT_WORDS)];
    changes.push(`${transcriptOf(before)} [${transcriptOf(old)} => ${transcriptOf(now)}] ${transcriptOf(after)}`);
    from = to;
  }
  return changes;
}

for (const option of ['smart_format', 'profanity_filter']) {
  const changes = sentences.flatMap((sentence) => changesIn(sentence, { [option]: true }));
  console.log(changes.map((change) => `  ${change}`).join('\n'));
  console.log(`${option}: ${changes.length} changes in ${sentences.flat().length} words.`);
}
