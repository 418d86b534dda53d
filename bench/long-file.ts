// A short file against a long one: time, and the gateway's peak memory. Linux only.
// Usage: tsx bench/long-file.ts [--offline] [SHORT_MINUTES LONG_MINUTES]
import { readFileSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { parseArgs } from 'node:util';
import type { PrerecordedReply } from '../src/protocol/files.js';
import { startEngine, startOfflineEngine } from '../test/support/engine.js';
import { DEEPGRAM_DOOR, openUpload, wavHeader } from '../test/support/files.js';
import { type Gateway, startGateway } from '../test/support/gateway.js';
import { clip } from '../test/support/speech.js';

const { values, positionals } = parseArgs({ options: { offline: { type: 'boolean' } }, allowPositionals: true });
const [shortMinutes = 30, longMinutes = 300] = positionals.map(Number);
if (!(shortMinutes > 0 && longMinutes > 0)) throw new Error('give two lengths in minutes, or none');

const speech = clip('three-turns');
const engine = await (values.offline ? startOfflineEngine() : startEngine());

function peakMiB({ process }: Gateway): number {
  const status = readFileSync(`/proc/${process.child.pid}/status`, 'utf8');
  return Math.round(Number(/VmHWM:\s+(\d+)/.exec(status)?.[1]) / 1024);
}

function* wav(repeats: number): Generator<Buffer> {
  yield wavHeader(speech.pcm.length * repeats);
  for (let count = 0; count < repeats; count++) yield speech.pcm;
}

/** Uses a new gateway, so that the peak is this file's own. */
async function measure(minutes: number): Promise<Record<string, number> & { seconds: number }> {
  const gateway = await startGateway({ pools: { callsign: { backends: [engine.url] } } });
  const repeats = Math.ceil((minutes * 60) / speech.seconds);
  const idleMiB = peakMiB(gateway);
  const startedAt = performance.now();
  const upload = await openUpload(gateway, DEEPGRAM_DOOR);
  await pipeline(wav(repeats), upload.body);
  const { status, body } = await upload.reply;
  const seconds = Math.round(performance.now() - startedAt) / 1000;
  if (status !== 200) throw new Error(`the gateway answered ${status}: ${JSON.stringify(body)}`);

  const { transcript, words } = (body as PrerecordedReply).results.channels[0].alternatives[0];
  const row = {
    minutes,
    seconds,
    'idle MiB': idleMiB,
    'peak MiB': peakMiB(gateway),
    'words spoken': speech.text.split(' ').length * repeats,
    'words written': words.length,
    repeats,
    'exact repeats': transcript.split(speech.text).length - 1,
  };
  await gateway.kill();
  return row;
}

const short = await measure(shortMinutes);
const long = await measure(longMinutes);
await engine.kill();
console.table([short, long]);
console.log(
  `${longMinutes / shortMinutes} times the audio took ${(long.seconds / short.seconds).toFixed(1)} times as long`,
);
