// When speech is said to start, and turns to end, on one side of recorded calls. With no `--protocol` it runs a session's
// own detector in this process, and needs no engine. Times are on the audio's clock, so load does not change them.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { toInt16 } from '../../src/audio/samples.js';
import { gatewayFor } from '../../src/cli/transcribe/gateway.js';
import { RECORDING_RATE, Recording } from '../../src/cli/transcribe/recording.js';
import { trimmed } from './scenes.js';
import { PROTOCOLS, type TurnTimes, turnTimesFrom } from './turn-protocols.js';
import { type Span, turnEventsOn } from './verdicts.js';

/** A phrase's times are good to a few tenths of a second. */
const SLACK_SECONDS = 0.5;
/** Speech after a pause of this length needs a start of its own. */
const PAUSE_SECONDS = 0.8;
const MOST_FALSE_PER_MINUTE = 1;

interface Phrase extends Span {
  readonly channel: number;
}

const command = new Command('npx tsx scripts/accuracy/turns.ts')
  .argument('<folder>', 'calls, each beside a .json of phrases with channel, start and end')
  .option('--channel <n>', "the caller's", Number, 0)
  .option('--gain <dB>', 'makes the calls louder or fainter', Number, 0)
  .option('--silero <file>', 'with no protocol: the voice model')
  .addOption(new Option('--protocol <name>', 'asks a gateway').choices(Object.keys(PROTOCOLS)))
  .option('--url <url>', 'the gateway (default: a running `belay dev`)')
  .addOption(new Option('--token <jwt>').env('BELAY_TOKEN'))
  .parse();
const [folder = ''] = command.args;
const { channel, gain, silero, protocol, url, token } = command.opts();

async function sideOf(path: string): Promise<Int16Array> {
  const recording = new Recording(path, true);
  await recording.open();
  const blocks: Buffer[] = [];
  for await (const channels of recording.blocks()) {
    blocks.push(
      Buffer.from((channels[channel] as Int16Array).map((sample) => toInt16(sample * 10 ** (gain / 20))).buffer),
    );
  }
  if (recording.failure) throw recording.failure;
  // The last turn needs a pause after it too.
  return new Int16Array(new Uint8Array(Buffer.concat([...blocks, Buffer.alloc(4 * RECORDING_RATE)])).buffer);
}

async function timesOn(side: Int16Array): Promise<TurnTimes> {
  if (protocol) return turnTimesFrom(gatewayFor({ url, token }), protocol, Buffer.from(side.buffer));
  const { starts, endpoints } = turnEventsOn(side, { model: silero });
  return { starts: starts.map(({ at }) => at), ends: endpoints };
}

/** Where a phrase's sound ends, which is surer than its label. */
function soundEnd(side: Int16Array, { start, end }: Span): number {
  const sound = trimmed(side.subarray(Math.round(start * RECORDING_RATE), Math.round((end + 0.2) * RECORDING_RATE)));
  return (sound.byteOffset / Int16Array.BYTES_PER_ELEMENT + sound.length) / RECORDING_RATE;
}

const near = (at: number, { start, end }: Span): boolean => at >= start - SLACK_SECONDS && at <= end + SLACK_SECONDS;
const totals = { minutes: 0, starts: 0, falseStarts: 0, due: 0, missed: 0, pauses: 0, endedEarly: 0 };
const endDelays: number[] = [];

function countStarts(own: readonly Span[], starts: readonly number[]): void {
  const due: { start: number; end: number }[] = [];
  for (const { start, end } of own) {
    const last = due.at(-1);
    if (last && start - last.end < PAUSE_SECONDS) last.end = end;
    else due.push({ start, end });
  }
  totals.starts += starts.length;
  totals.falseStarts += starts.filter((at) => !due.some((speech) => near(at, speech))).length;
  totals.due += due.length;
  totals.missed += due.filter((speech) => !starts.some((at) => near(at, speech))).length;
}

/** Here a turn lasts until the other side speaks. */
function countEnds(side: Int16Array, own: readonly Span[], others: readonly Span[], ends: readonly number[]): void {
  for (const [index, phrase] of own.entries()) {
    const [from, to] = [soundEnd(side, phrase), own[index + 1]?.start ?? Number.POSITIVE_INFINITY];
    const end = ends.find((at) => at > from - SLACK_SECONDS / 2);
    if (index === own.length - 1 || others.some(({ start }) => start > phrase.start && start < to)) {
      endDelays.push((end ?? Number.POSITIVE_INFINITY) - from);
    } else {
      totals.pauses++;
      if (end !== undefined && end < to + SLACK_SECONDS / 2) totals.endedEarly++;
    }
  }
}

for (const name of readdirSync(folder).filter((each) => /\.(flac|wav|mp3|ogg|opus)$/.test(each))) {
  const phrases: Phrase[] = JSON.parse(readFileSync(join(folder, name.replace(/\w+$/, 'json')), 'utf8'));
  const own = phrases.filter((phrase) => phrase.channel === channel);
  const others = phrases.filter((phrase) => phrase.channel !== channel);
  const side = await sideOf(join(folder, name));
  const { starts, ends } = await timesOn(side);
  totals.minutes += (side.length / RECORDING_RATE - 2) / 60;
  countStarts(own, starts);
  countEnds(side, own, others, ends);
}

const { minutes, starts, falseStarts, due, missed, pauses, endedEarly } = totals;
const delays = Float64Array.from(endDelays).sort();
const delayMs = (share: number): number => Math.round(1000 * (delays[Math.ceil(share * delays.length) - 1] ?? 0));
console.log(`The ends of ${delays.length} turns came late by p50 ${delayMs(0.5)} ms, p95 ${delayMs(0.95)} ms`);
console.log(`A turn was ended in ${endedEarly} of the ${pauses} pauses inside one`);
if (!protocol || protocol === 'endpointing') {
  console.log(`${falseStarts} of ${starts} SpeechStarted were false, ${(falseStarts / minutes).toFixed(2)} a minute`);
  console.log(`${missed} of ${due} starts were missed`);
  process.exitCode = due > 0 && falseStarts / minutes < MOST_FALSE_PER_MINUTE && missed === 0 ? 0 : 1;
}
