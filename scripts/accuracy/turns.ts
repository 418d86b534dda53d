// When speech is said to start and turns to end, on recorded calls. It runs a session's own detector and `Turn` on the
// audio's clock, so it needs no engine and its figures do not depend on load.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { RECORDING_RATE, Recording } from '../../src/cli/transcribe/recording.js';
import { type Span, turnEventsOn } from './verdicts.js';

/** A phrase's times are good to a few tenths of a second. */
const SLACK_SECONDS = 0.5;
const TURN_PAUSE_SECONDS = 0.8;
const MOST_FALSE_PER_MINUTE = 1;

const command = new Command('npx tsx scripts/accuracy/turns.ts')
  .argument('<folder>', 'calls, each beside a .json of phrases with channel, start and end')
  .option('--channel <n>', "the caller's", Number, 0)
  .option('--silero <file>', 'a voice model, as session.voiceModel takes it')
  .option('--gain <dB>', 'makes the calls louder or fainter', Number, 0)
  .option('--endpointing <ms>', 'the pause that ends a turn', Number, 300)
  .option('--verbose', 'lists each false start and missed turn')
  .parse();
const [folder = ''] = command.args;
const { channel, silero, gain, endpointing, verbose } = command.opts();

async function sideOf(path: string): Promise<Int16Array[]> {
  const recording = new Recording(path, true);
  await recording.open();
  const side: Int16Array[] = [];
  for await (const blocks of recording.blocks()) {
    const scaled = (sample: number): number => Math.max(-32_768, Math.min(32_767, sample * 10 ** (gain / 20)));
    side.push((blocks[channel] as Int16Array).map((sample) => Math.round(scaled(sample))));
  }
  return side;
}

function turnsOf(phrases: readonly Span[]): Span[] {
  const turns: { start: number; end: number }[] = [];
  for (const { start, end } of phrases) {
    const last = turns.at(-1);
    if (last && start - last.end < TURN_PAUSE_SECONDS) last.end = end;
    else turns.push({ start, end });
  }
  return turns;
}

const near = (at: number, { start, end }: Span): boolean => at >= start - SLACK_SECONDS && at <= end + SLACK_SECONDS;
const totals = { minutes: 0, starts: 0, falseStarts: 0, turns: 0, missed: 0 };
const startDelays: number[] = [];
const endDelays: number[] = [];

for (const name of readdirSync(folder).filter((each) => /\.(flac|wav|mp3|ogg|opus)$/.test(each))) {
  const phrases: (Span & { channel: number })[] = JSON.parse(
    readFileSync(join(folder, name.replace(/\w+$/, 'json')), 'utf8'),
  );
  const turns = turnsOf(phrases.filter((phrase) => phrase.channel === channel));
  const side = await sideOf(join(folder, name));
  const { starts, endpoints } = turnEventsOn(side, { model: silero, endpointingMs: endpointing });
  const falseStarts = starts.filter(({ at }) => !turns.some((turn) => near(at, turn)));
  const missed = turns.filter((turn) => !starts.some(({ at }) => near(at, turn)));

  totals.minutes += side.reduce((sum, { length }) => sum + length, 0) / RECORDING_RATE / 60;
  totals.starts += starts.length;
  totals.falseStarts += falseStarts.length;
  totals.turns += turns.length;
  totals.missed += missed.length;
  for (const { start, end } of turns) {
    const first = starts.find(({ at }) => near(at, { start, end }));
    const last = endpoints.find((at) => at > end - 0.1);
    if (first) startDelays.push(first.toldAt - start);
    if (last) endDelays.push(last - end);
  }
  if (!verbose) continue;
  for (const { at } of falseStarts) console.log(`${name}: a false start at ${at.toFixed(2)} s`);
  for (const { start } of missed) console.log(`${name}: no start for the turn at ${start.toFixed(2)} s`);
}

function spread(seconds: readonly number[]): string {
  const sorted = seconds.toSorted((one, other) => one - other);
  const ms = (share: number): number => Math.round(1000 * (sorted[Math.ceil(share * sorted.length) - 1] ?? 0));
  return `p50 ${ms(0.5)} ms, p95 ${ms(0.95)} ms`;
}

const perMinute = totals.falseStarts / totals.minutes;
console.log(`False starts  ${totals.falseStarts} of ${totals.starts}, ${perMinute.toFixed(2)} a minute`);
console.log(`Turns missed  ${totals.missed} of ${totals.turns}`);
console.log(`From a turn's start to SpeechStarted  ${spread(startDelays)}`);
console.log(`From a turn's end to its endpoint     ${spread(endDelays)}`);
process.exitCode = totals.turns > 0 && perMinute < MOST_FALSE_PER_MINUTE && totals.missed === 0 ? 0 : 1;
