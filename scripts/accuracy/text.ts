// What key terms gain and cost, and how smart_format writes Asterisk's prompts. See docs/performance.md.
import { Command } from 'commander';
import { locateModel } from '../../src/models/locate.js';
import { asteriskPrompts } from '../../test/support/prompts.js';
import { written } from '../../test/text/support.js';
import { Listener } from './heard.js';
import { HELD_OUT, TUNING } from './term-sentences.js';
import { wordErrors, wordsOf } from './words.js';

const MIN_GAIN_POINTS = 15;
const MAX_CHANGES_PER_THOUSAND = 1;

const command = new Command('npx tsx scripts/accuracy/text.ts')
  .argument('<python>', 'a Python that has piper-tts')
  .argument('<voices...>', "Piper voices' .onnx files")
  .parse();
const [python = '', ...voices] = command.args;
const listener = new Listener(await locateModel('whisper-base'));
const unrelated = HELD_OUT.map(({ term }) => term);

/** Case does not count, so a term that only gains its capitals was right already. */
const has = (text: string, term: string): boolean =>
  ` ${wordsOf(text).join(' ')} `.includes(` ${wordsOf(term).join(' ')} `);

async function reportGain(name: string, sentences: typeof TUNING): Promise<number> {
  const keyterm = sentences.map(({ term }) => term);
  const said = sentences.map(({ sentence }) => sentence);
  const totals = { clips: 0, before: 0, after: 0, errorsBefore: 0, errorsAfter: 0 };
  for (const voice of voices) {
    for (const [index, { said: text, heard }] of (await listener.spoken(said, python, voice)).entries()) {
      const [term = '', withTerms] = [keyterm[index], written(heard, { keyterm })];
      totals.clips++;
      totals.before += Number(has(heard, term));
      totals.after += Number(has(withTerms, term));
      totals.errorsBefore += wordErrors(text, heard);
      totals.errorsAfter += wordErrors(text, withTerms);
    }
  }
  const { clips, before, after, errorsBefore, errorsAfter } = totals;
  console.log(
    `${name}: ${keyterm.length} terms in ${clips} clips. Right: ${before} without key terms, ${after} with them. ` +
      `Word errors: ${errorsBefore}, then ${errorsAfter}.`,
  );
  return (100 * (after - before)) / clips;
}

function reportChanges(name: string, texts: readonly string[]): number {
  let [words, changed] = [0, 0];
  for (const text of texts) {
    const withTerms = written(text, { keyterm: unrelated });
    const errors = wordErrors(text, withTerms);
    if (errors > 0) console.log(`  ${text}\n  ${withTerms}`);
    words += wordsOf(text).length;
    changed += errors;
  }
  console.log(
    `${name}: ${unrelated.length} unrelated terms change ${changed} of ${words} words in ${texts.length} prompts.`,
  );
  return (1000 * changed) / words;
}

const DIGITS = 'zero one two three four five six seven eight nine'.split(' ');

/** The published texts have digits. Spelt out, as a streaming model writes them, they should get them back. */
function reportDigits(heard: readonly string[]): void {
  const texts = asteriskPrompts()
    .map(({ said }) => said.replace(/\s+/g, ' '))
    .filter((said) => /\b\d\b/.test(said));
  const bare = (text: string): string => wordsOf(text).join(' ');
  const wrong = texts.filter((text) => {
    const spelt = bare(text).replace(/\b\d+\b/g, (number) => [...number].map((digit) => DIGITS[+digit]).join(' '));
    const formatted = written(spelt, { smart_format: true });
    if (bare(formatted) !== bare(text)) console.log(`  ${bare(text)}\n  ${formatted}`);
    return bare(formatted) !== bare(text);
  });
  console.log(
    `Spelt out with no punctuation, ${texts.length - wrong.length} of ${texts.length} prompts get their digits back.`,
  );
  console.log("What smart_format changes in whisper-base's text, to be read:");
  for (const text of heard) {
    const [before, after] = [text.split(' '), written(text, { smart_format: true }).split(' ')];
    const only = (some: string[], others: string[]): string => some.filter((word) => !others.includes(word)).join(' ');
    if (before.join(' ') !== after.join(' '))
      console.log(`  ${only(before, after)} => ${only(after, before)} | ${text}`);
  }
}

await reportGain('Tuning set', TUNING);
const gain = await reportGain('Held out', HELD_OUT);
const heard = (await listener.prompts()).map((prompt) => prompt.heard);
const published = asteriskPrompts().map(({ said }) => said);
const changes = Math.max(reportChanges('Published texts', published), reportChanges("whisper-base's text", heard));
reportDigits(heard);
process.exit(gain >= MIN_GAIN_POINTS && changes <= MAX_CHANGES_PER_THOUSAND ? 0 : 1);
