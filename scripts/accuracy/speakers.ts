// How well and how cheaply speakers are told apart, through a real gateway and engine. See docs/performance.md.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Command, Option } from 'commander';
import { cpuMs, peakResidentKiB } from '../../bench/machine.js';
import { TurnEnds } from '../../src/cli/eval/turn-ends.js';
import type { PrerecordedReply } from '../../src/protocol/files.js';
import { toFloat32 } from '../../src/protocol/sherpa.js';
import { startOfflineEngine } from '../../test/support/engine.js';
import { DEEPGRAM_DOOR, openUpload, repeatedWav } from '../../test/support/files.js';
import { startGateway } from '../../test/support/gateway.js';
import { SAMPLE_RATE, silence } from '../../test/support/speech.js';

const command = new Command('npx tsx scripts/accuracy/speakers.ts')
  .argument('<folder>', 'with calls/*.flac, each with a .json of its phrases, and read/READER-*.flac')
  .addOption(new Option('--measure <name>').choices(['files', 'live', 'readers', 'finalize', 'long']).default('files'))
  .option('--model <name>', 'a name or a folder', 'parakeet')
  .option('--speaker-model <name>', 'a name or a file', 'campplus')
  .option('--segmentation <file>', "for files: compares with sherpa-onnx's diarizer. Give both its models as files")
  .option('--count <n>', 'how many of the calls', Number, Number.POSITIVE_INFINITY)
  .option('--hours <hours...>', 'for long: the length of each file', ['0.5', '3'])
  .option('--pause <seconds>', 'for long: the silence after each reading', Number, 1)
  .parse();
const flags = command.opts<{
  measure: keyof typeof MEASURES;
  model: string;
  speakerModel: string;
  segmentation?: string;
  count: number;
  hours: string[];
  pause: number;
}>();

/** Times are in seconds. */
interface Spoken {
  readonly start: number;
  readonly end: number;
  readonly speaker?: number | undefined;
}
interface Recording {
  readonly pcm: Buffer;
  readonly phrases: readonly Spoken[];
}

const BYTES_PER_SECOND = 2 * SAMPLE_RATE;
const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
const countOf = (spoken: readonly Spoken[]): number => new Set(spoken.map(({ speaker }) => speaker)).size;
const samplesOf = (pcm: Buffer): Int16Array => new Int16Array(Uint8Array.from(pcm).buffer);
const monoOf = (path: string): Buffer =>
  execFileSync('ffmpeg', ['-v', 'error', '-i', path, '-ac', '1', '-ar', `${SAMPLE_RATE}`, '-f', 's16le', '-'], {
    maxBuffer: 2 ** 30,
  });
const flacsIn = (name: string): string[] => {
  const folder = join(command.args[0] ?? '', name);
  return readdirSync(folder).flatMap((file) => (file.endsWith('.flac') ? join(folder, file) : []));
};

const calls = (): Recording[] =>
  flacsIn('calls')
    .slice(0, flags.count)
    .map((path) => {
      const phrases: (Spoken & { channel: number })[] = JSON.parse(readFileSync(path.replace(/flac$/, 'json'), 'utf8'));
      return { pcm: monoOf(path), phrases: phrases.map((phrase) => ({ ...phrase, speaker: phrase.channel })) };
    });

/** Each reader's sentences. */
function readers(): Buffer[][] {
  const readerOf = (path: string): string | undefined => /(\d+)-[^/]*$/.exec(path)?.[1];
  const paths = flacsIn('read');
  return [...new Set(paths.map(readerOf))].map((reader) =>
    paths.filter((path) => readerOf(path) === reader).map(monoOf),
  );
}

function spliced(turns: readonly (readonly [number, Buffer])[], pauseSeconds: number): Recording {
  const pause = silence(pauseSeconds);
  let at = 0;
  const phrases = turns.map(([speaker, { length }]) => {
    const start = at;
    at += (length + pause.length) / BYTES_PER_SECOND;
    return { speaker, start, end: start + length / BYTES_PER_SECOND };
  });
  return { pcm: Buffer.concat(turns.flatMap(([, pcm]) => [pcm, pause])), phrases };
}

function speakerAt(word: Spoken, phrases: readonly Spoken[]): number | undefined {
  const overlap = ({ start, end }: Spoken): number => Math.min(end, word.end) - Math.max(start, word.start);
  return phrases.reduce((best, phrase) => (overlap(phrase) > overlap(best) ? phrase : best)).speaker;
}

/** Each label stands for one person at most, and the pairs with most words are matched first. */
function rightWords(words: readonly Spoken[], phrases: readonly Spoken[]): number {
  let left = words.map((word) => [word.speaker, speakerAt(word, phrases)]).filter(([label]) => label !== undefined);
  let right = 0;
  while (left.length > 0) {
    const counts = new Map<string, number>();
    for (const pair of left) counts.set(`${pair}`, (counts.get(`${pair}`) ?? 0) + 1);
    const [pair, count] = [...counts].reduce((a, b) => (b[1] > a[1] ? b : a));
    const [label, person] = pair.split(',').map(Number);
    left = left.filter((each) => each[0] !== label && each[1] !== person);
    right += count;
  }
  return right;
}

async function score(
  name: string,
  recordings: readonly Recording[],
  hear: (recording: Recording) => Promise<Spoken[]>,
): Promise<void> {
  let [right, total, counted] = [0, 0, 0];
  for (const [at, recording] of recordings.entries()) {
    const words = await hear(recording);
    const own = rightWords(words, recording.phrases);
    console.log(`  ${at + 1}: ${own} of ${words.length} words, ${countOf(words)} speakers`);
    right += own;
    total += words.length;
    if (countOf(words) === countOf(recording.phrases)) counted++;
  }
  const share = ((100 * right) / total).toFixed(1);
  console.log(
    `${name}: ${share}% of ${total} words have the right speaker; the count is right in ${counted} of ${recordings.length}`,
  );
}

const args = [`--speaker-model=${flags.speakerModel}`, '--cores=1'];
const engine = await startOfflineEngine({ model: flags.measure === 'long' ? 'callsign' : flags.model, args });
/** What speakers cost is a difference of two runs, which a costly word model would drown in its own variation. */
const cheapEngine = await startOfflineEngine({ args });
const gateway = await startGateway({
  pools: { default: { backends: [engine.url] }, cheap: { backends: [cheapEngine.url] } },
});

async function asFile({ pcm }: Recording, options: Record<string, string> = {}): Promise<Spoken[]> {
  // Not with fetch, which waits only five minutes for a reply.
  const path = `/v1/listen?${new URLSearchParams({ diarize: 'true', ...options })}`;
  const wav = repeatedWav(pcm, 1);
  const upload = await openUpload(gateway, { ...DEEPGRAM_DOOR, path }, 'acme', { 'content-length': wav.length });
  await pipeline([wav], upload.body);
  const { status, body } = await upload.reply;
  if (status !== 200) throw new Error(JSON.stringify(body));
  return (body as PrerecordedReply).results.channels[0]?.alternatives[0]?.words ?? [];
}

/** Labels do not depend on the pace, since each final sees only the windows up to its own. */
async function asCall({ pcm }: Recording): Promise<Spoken[]> {
  const live = await gateway.connect({ diarize: true });
  await live.send(pcm).finish();
  return live.words;
}

const cpuSeconds = (): number => (cpuMs(gateway.process) + cpuMs(cheapEngine.process)) / 1000;

/** The rival labels the words that Belay heard. The two take each call in turn, so that the machine's drift cancels. */
async function compare(heard: ReadonlyMap<Recording, Spoken[]>): Promise<void> {
  const { OfflineSpeakerDiarization } = createRequire(import.meta.url)('sherpa-onnx-node');
  const rival = new OfflineSpeakerDiarization({
    segmentation: { pyannote: { model: flags.segmentation } },
    embedding: { model: flags.speakerModel },
    clustering: { numClusters: -1, threshold: 0.5 },
  });
  const cpuOf = async (recording: Recording, diarize: string): Promise<number> => {
    const before = cpuSeconds();
    await asFile(recording, { model: 'cheap', diarize });
    return cpuSeconds() - before;
  };
  let [ownSeconds, rivalSeconds] = [0, 0];
  await score("sherpa-onnx's diarizer", [...heard.keys()], async (recording) => {
    const before = process.cpuUsage();
    const turns: Spoken[] = rival.process(toFloat32(samplesOf(recording.pcm)));
    rivalSeconds += sum(Object.values(process.cpuUsage(before))) / 1e6;
    ownSeconds += (await cpuOf(recording, 'true')) - (await cpuOf(recording, 'false'));
    return (heard.get(recording) ?? []).map((word) => ({ ...word, speaker: speakerAt(word, turns) }));
  });
  const audioSeconds = sum([...heard.keys()].map(({ pcm }) => pcm.length)) / BYTES_PER_SECOND;
  const [own, other] = [ownSeconds, rivalSeconds].map((seconds) => ((1000 * seconds) / audioSeconds).toFixed(1));
  console.log(`CPU for a second of audio: ${own} ms, against ${other} ms: ${(ownSeconds / rivalSeconds).toFixed(3)}`);
}

const MEASURES = {
  async files(): Promise<void> {
    const heard = new Map<Recording, Spoken[]>();
    await score('Files', calls(), async (recording) => {
      const words = await asFile(recording);
      heard.set(recording, words);
      return words;
    });
    if (flags.segmentation) await compare(heard);
  },

  live: (): Promise<void> => score('Live', calls(), asCall),

  async readers(): Promise<void> {
    const all = readers();
    const inTurn = (some: Buffer[][]): Recording =>
      spliced(
        (some[0] ?? []).flatMap((_, turn) => some.map((own, reader) => [reader, own[turn] ?? silence(0)] as const)),
        0.3,
      );
    await score(
      'One reader',
      all.map((own) => inTurn([own])),
      asFile,
    );
    await score(
      'Four readers',
      [0, 4].map((first) => inTurn(all.slice(first, first + 4))),
      asFile,
    );
  },

  /**
   * Each turn is played at the pace of speech to a call with speakers and to one without, with a Finalize 200 ms after
   * its last sound. The silence before a turn is cut to a second.
   */
  async finalize(): Promise<void> {
    const waits: Record<'without' | 'with', number[]> = { without: [], with: [] };
    for (const { pcm, phrases } of calls()) {
      const lines = [
        { live: await gateway.connect({ endpointing: false }), waitsMs: waits.without },
        { live: await gateway.connect({ endpointing: false, diarize: true }), waitsMs: waits.with },
      ];
      const turnEnds = new TurnEnds();
      turnEnds.push(samplesOf(pcm));
      let sent = 0;
      for (const end of turnEnds.find().map(({ end }) => end / SAMPLE_RATE)) {
        const from = Math.max(sent, (phrases.find((phrase) => phrase.start > sent - 0.5)?.start ?? end) - 1);
        if (from >= end - 0.5) continue;
        sent = end + 0.2;
        const turn = pcm.subarray(2 * Math.round(from * SAMPLE_RATE), 2 * Math.round(sent * SAMPLE_RATE));
        for (const { live, waitsMs } of lines.reverse()) {
          await live.play(turn);
          waitsMs.push((await live.finalize()).belay?.latency_ms ?? Number.NaN);
        }
      }
      for (const { live } of lines) await live.finish();
    }
    const added = waits.with.map((waitMs, turn) => waitMs - (waits.without[turn] as number));
    for (const [name, values] of Object.entries({ ...waits, added })) {
      const [p50, p95] = [0.5, 0.95].map(
        (share) => values.toSorted((a, b) => a - b)[Math.floor(share * values.length)],
      );
      console.log(`${name}: p50 ${p50?.toFixed(0)} ms, p95 ${p95?.toFixed(0)} ms, of ${values.length} turns`);
    }
  },

  /** Three readers take turns, and a fourth speaks only at the start and at the end. The words are the cheap model's. */
  async long(): Promise<void> {
    const [away, ...others] = readers()
      .slice(0, 4)
      .map((own, reader) => [reader, Buffer.concat(own)] as const);
    const roundSeconds = sum(others.map(([, { length }]) => length / BYTES_PER_SECOND + flags.pause));
    for (const hours of away ? flags.hours : []) {
      const middle = Array.from({ length: Math.ceil((3600 * Number(hours)) / roundSeconds) }, () => others).flat();
      const recording = spliced([away, ...middle, away] as typeof others, flags.pause);
      const before = cpuSeconds();
      const words = await asFile(recording, { model: 'cheap' });
      const seconds = (cpuSeconds() - before).toFixed(0);
      await score(`${hours} h`, [recording], async () => words);
      const labelsIn = ({ start, end }: Spoken): string => {
        const own = words.filter((word) => word.start >= start && word.end <= end).map(({ speaker }) => speaker);
        return [...new Set(own)].map((label) => `${label} for ${own.filter((each) => each === label).length}`).join();
      };
      const [first, last] = recording.phrases.filter(({ speaker }) => speaker === 0).map(labelsIn);
      console.log(`  The reader who returns has the label ${first} words at the start, and ${last} at the end`);
      const peaks = [gateway, cheapEngine].map(({ process }) => peakResidentKiB(process) >> 10);
      console.log(`  ${seconds} s of CPU. The gateway and the engine peak at ${peaks.join(' and ')} MiB`);
    }
  },
};

await MEASURES[flags.measure]().finally(() => Promise.all([gateway.kill(), engine.kill(), cheapEngine.kill()]));
