// What each guard mends and spoils, and how Belay compares with its model alone. See docs/performance.md.
//
// A real gateway cuts each recording, and a backend in this process hears the pieces with some guards on. A word is
// mended if it is right only with the guard, and an added word if it is there only without it. Spoilt is the reverse.
import { writeFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { align } from '../../../src/cli/eval/score.js';
import { upload } from '../../../src/cli/eval/upload.js';
import { guessesLanguage } from '../../../src/engine/offline/abilities.js';
import { GUARDS, type Guard, hear } from '../../../src/engine/offline/guards.js';
import { joinTokens, type ModelOutput } from '../../../src/engine/offline/model-tokens.js';
import { endOfPart } from '../../../src/engine/offline/sound-levels.js';
import { readModelFolder } from '../../../src/models/folder.js';
import { fingerprintOf } from '../../../src/models/identity.js';
import { locateModel } from '../../../src/models/locate.js';
import { transcriptOf } from '../../../src/protocol/common.js';
import { toFloat32 } from '../../../src/protocol/sherpa.js';
import { allHealthy } from '../../../test/support/failover.js';
import { repeatedWav } from '../../../test/support/files.js';
import { startGateway, token } from '../../../test/support/gateway.js';
import { SAMPLE_RATE } from '../noise.js';
import { startBackend } from './backend.js';
import { CachedModel } from './cached-model.js';
import { betweenSilences, inOneFile, nobodySpeaking, type Recording, readSets } from './sets.js';

const PARTS = ['belay', 'alone', ...GUARDS, 'nobody'] as const;
const CACHE = '.cache/accuracy';
const NOBODY = `${CACHE}/nobody.wav`;
const LANGUAGES = ['en', 'fr', 'es', 'de', 'ru'];
/** Belay may be this much worse than its model alone, whichever is more. */
const ALLOWED = { share: 0.003, words: 2 };
const MENDED_FOR_EACH_SPOILT = 10;
/** The most that every model hears at once. */
const WINDOW_SECONDS = 29;

const command = new Command('npm run accuracy:guards --')
  .description('Words that each guard mends and spoils, and word error through Belay against the model alone.')
  .argument('<folder>', 'a subfolder for each set, of recordings as `belay eval` takes them')
  .option('--model <name>', 'an offline model', 'parakeet')
  .option(
    '--sets <names...>',
    'all by default, with `padded` (single words between silences) and `joined` (sentences in one file)',
  )
  .option('--show', 'print each word that differs')
  .addOption(new Option('--only <parts...>', 'all by default').choices(PARTS))
  .parse();
const flags = command.opts<{ model: string; sets?: string[]; show?: boolean; only?: string[] }>();
const wanted = (part: string): boolean => flags.only?.includes(part) ?? true;

const model = readModelFolder(await locateModel(flags.model));
const cached = new CachedModel(model, `${CACHE}/${fingerprintOf(model)}`);
// Making audio holds up the process for longer than a gateway waits for a backend, so it is done before there is one.
const sets = readSets(command.args[0] as string);
const given = [...sets.values()].flat();
for (const [name, make] of Object.entries({ padded: betweenSilences, joined: inOneFile })) {
  if (flags.sets?.includes(name) ?? true) sets.set(name, make(given, CACHE));
}
if (wanted('nobody')) writeFileSync(NOBODY, repeatedWav(nobodySpeaking(), 1));
let guards: readonly Guard[] = GUARDS;
/** The jobs of the last request. Each says whether other guards would have changed its answer. */
let jobs: ((others: readonly Guard[]) => Promise<boolean>)[] = [];
const backend = await startBackend(model, async (audio, options) => {
  const output = await hear(cached.transcribe, audio, options, guards);
  const text = ({ tokens }: ModelOutput): string => joinTokens(tokens);
  jobs.push(async (others) => text(await hear(cached.transcribe, audio, options, others)) !== text(output));
  return output;
});
const gateway = await startGateway({ pools: { offline: { backends: [backend] } } });
await allHealthy(gateway, 'offline', [{ url: backend }]);

async function throughBelay(path: string, language: string, channels: number, on: readonly Guard[]): Promise<string[]> {
  [guards, jobs] = [on, []];
  const heard = await upload(path, { url: gateway.url, token: await token(), query: { language } }, channels > 1);
  return heard.channels.map(({ words }) => transcriptOf(words));
}

async function byModelAlone(clips: readonly Int16Array[], language: string): Promise<string> {
  const texts: string[] = [];
  for (const clip of clips) {
    for (let from = 0, to = 0; from < clip.length; from = to) {
      to = endOfPart(clip, SAMPLE_RATE, from, WINDOW_SECONDS);
      const audio = { samples: toFloat32(clip.subarray(from, to)), sampleRate: SAMPLE_RATE };
      texts.push(joinTokens((await cached.transcribe(audio, { language })).tokens));
    }
  }
  return texts.join(' ');
}

/** A name for each error, by the place in what was said, so that two transcripts' errors can be matched. */
function errorsIn({ path, said, language }: Recording, heard: readonly string[]): Map<string, string> {
  const errors = new Map<string, string>();
  for (const [channel, text] of said.entries()) {
    let [place, added] = [0, 0];
    for (const pair of align(text, heard[channel] ?? '', language)) {
      [place, added] = pair.said ? [place + 1, 0] : [place, added + 1];
      const shown = `${pair.said?.key ?? ''}>${pair.heard?.key ?? ''}`;
      if (!pair.right) errors.set(`${path} ${channel} ${place} ${added}`, shown);
    }
  }
  return errors;
}

/** Counts the errors that only the first has. */
function onlyIn(errors: Map<string, string>, others: Map<string, string>, label: string): number {
  const own = [...errors].filter(([place]) => !others.has(place));
  if (flags.show && own.length > 0) console.error(label, own[0]?.[0], own.map(([, shown]) => shown).join(' '));
  return own.length;
}

const harm = new Map(GUARDS.filter(wanted).map((guard) => [guard, { mended: 0, invented: 0, spoilt: 0 }]));
let met = true;
let decodedSeconds = 0;

/** Its errors with every guard on. What each guard mends counts as `invented` if nobody speaks in it. */
async function measure(recording: Recording, mends: 'mended' | 'invented' | null): Promise<Map<string, string>> {
  const { path, language, said } = recording;
  const errorsWith = async (on: readonly Guard[]): Promise<Map<string, string>> =>
    errorsIn(recording, await throughBelay(path, language, said.length, on));
  cached.heardSeconds = 0;
  const errors = await errorsWith(GUARDS);
  const pieces = jobs;
  decodedSeconds += cached.heardSeconds;
  for (const [guard, counts] of harm) {
    if (!mends) break;
    const others = GUARDS.filter((other) => other !== guard);
    let changed = false;
    for (const changes of pieces) changed ||= await changes(others);
    const without = changed ? await errorsWith(others) : errors;
    counts[mends] += onlyIn(without, errors, `${guard} mended`);
    counts.spoilt += onlyIn(errors, without, `${guard} spoilt`);
  }
  return errors;
}

console.log('| Set | Words | Errors through Belay | By the model alone | Audio decoded |\n|---|---|---|---|---|');
for (const [name, recordings] of sets) {
  if (flags.sets?.includes(name) === false || flags.only?.join() === 'nobody') continue;
  const total = { words: 0, belay: 0, alone: 0 };
  decodedSeconds = 0;
  for (const recording of recordings) {
    total.belay += onlyIn(await measure(recording, 'mended'), new Map(), 'wrong');
    total.words += errorsIn(recording, []).size;
    if (!wanted('alone')) continue;
    const alone: string[] = [];
    for (const clips of await recording.clips()) alone.push(await byModelAlone(clips, recording.language));
    total.alone += onlyIn(errorsIn(recording, alone), new Map(), 'wrong alone');
  }
  const rate = (errors: number): string => `${errors} (${((100 * errors) / total.words).toFixed(1)}%)`;
  const alone = wanted('alone') ? rate(total.alone) : '';
  console.log(`| ${name} | ${total.words} | ${rate(total.belay)} | ${alone} | ${decodedSeconds.toFixed(0)} s |`);
  met &&= !wanted('alone') || total.belay - total.alone <= Math.max(ALLOWED.words, ALLOWED.share * total.words);
}

for (const [index, language] of wanted('nobody') ? LANGUAGES.entries() : []) {
  // A model that cannot be told the language invents the same words in each, and they count once.
  const counts = index === 0 || !guessesLanguage(model);
  const errors = await measure(
    { path: NOBODY, language, said: [''], clips: async () => [] },
    counts ? 'invented' : null,
  );
  const words = [...errors.values()].join(' ') || 'no words';
  console.log(`Ten minutes of hiss, breaths, tones and music, as ${language}: ${words}`);
  met &&= errors.size === 0;
}

console.log('\n| Guard | Words mended in speech | In non-speech | Spoilt |\n|---|---|---|---|');
for (const [guard, { mended, invented, spoilt }] of harm) {
  console.log(`| ${guard} | ${mended} | ${invented} | ${spoilt} |`);
  met &&= spoilt * MENDED_FOR_EACH_SPOILT <= mended + invented;
}
await gateway.kill();
process.exit(met ? 0 : 1);
