// What each interface adds to the bare decode. Parakeet decodes the recordings once, which gives their words and the
// cost of a second. The interfaces then run against a server that replays those words, so what is left is their own.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { score } from '../../src/cli/eval/score.js';
import { CANARY_CLIP } from '../../src/models/identity.js';
import { connectOffline } from '../../test/engine/offline-client.js';
import type { Engine } from '../../test/support/engine.js';
import { repeatedWav } from '../../test/support/files.js';
import { startGateway, token } from '../../test/support/gateway.js';
import { type Process, until } from '../../test/support/processes.js';
import { samplesOf } from '../../test/support/prompts.js';
import { encodeAs } from '../../test/support/realtime.js';
import { startRedis } from '../../test/support/redis.js';
import { clip, SAMPLE_RATE } from '../../test/support/speech.js';
import { TenantSite } from '../../test/support/tenant-site.js';
import { startRecognizer } from '../contenders.js';
import { type Figure, median } from '../figures.js';
import { type Audio, INTERFACES, type Interface, type Request } from '../load/interfaces.js';
import { CORES, cpuMs, ownCpuMs, pin } from '../machine.js';
import type { Replay } from '../replay-recognizer.js';
import type { Measure, Trial } from './measure.js';
import { speechOf, withEngine } from './parakeet.js';
import { TEXT_OPTIONS } from './text.js';

const oneWord = clip('one-word');
const WITH_OPTIONS = Object.entries(TEXT_OPTIONS).flatMap(([name, values]) =>
  [values].flat().map((value): [string, string] => [name, `${value}`]),
);
/** The hour's text is wrong if its count of words is further off than this. The replay loses a few at a job's edges. */
const MISCOUNT = 0.03;

interface Bench {
  readonly trial: Trial;
  readonly access: Omit<Request, 'audio' | 'options'>;
  /** The address of each pool's one backend. */
  readonly backends: Readonly<Record<'parakeet' | 'replay', string>>;
  /** The gateway and its Redis. */
  readonly servers: readonly Process[];
}

interface Hour {
  readonly audio: Audio;
  readonly words: number;
  readonly seconds: number;
  readonly bareCpuMs: number;
}

const pcmOf = (clips: readonly Int16Array[]): Buffer => Buffer.concat(clips.map(({ buffer }) => Buffer.from(buffer)));

function audioOf(pcm: Buffer, times: number): Audio {
  const wav = repeatedWav(pcm, times);
  const pcm24k = Buffer.concat(Array(times).fill(encodeAs('audio/pcm', pcm)));
  return { wav, pcm: wav.subarray(-times * pcm.length), pcm24k };
}

/** The bare decode: each clip is one job, sent straight to the engine. Times are as if the clips lay end to end. */
async function decode(engine: Engine, clips: readonly Int16Array[]): Promise<Omit<Replay, 'audio'>> {
  const client = await connectOffline(engine.url);
  const words: Replay['words'][number][] = [];
  let offset = 0;
  for (const samples of clips) {
    const { tokens = [], timestamps, durations, ys_log_probs } = await client.decode(samples, { language: 'en' });
    for (const [at, text] of tokens.entries()) {
      const start = offset + (timestamps?.[at] ?? 0);
      const token = { text, start, end: start + (durations?.[at] ?? 0), logProb: ys_log_probs?.[at] ?? 0 };
      const word = at > 0 && !text.startsWith(' ') && words.pop();
      // A full stop may be dated far into the silence after its word.
      if (word) words.push({ ...word, text: word.text + text, end: /\p{L}/u.test(text) ? token.end : word.end });
      else words.push({ ...token, text: ` ${text.trimStart()}` });
    }
    offset += samples.length / SAMPLE_RATE;
  }
  client.socket.close();
  return { announcement: client.announcement, words };
}

async function* bareDecodes(url: string, times: number): AsyncGenerator<string> {
  const client = await connectOffline(url);
  for (let time = 0; time < times; time++) yield (await client.decode(oneWord.samples, { language: 'en' })).text;
  client.socket.close();
}

/** The median time from one text to the next. The first only starts the clock. */
async function msForEach(trial: Trial, run: string, texts: AsyncIterable<string>): Promise<number> {
  const heard: { text: string; atMs: number }[] = [];
  for await (const text of texts) heard.push({ text, atMs: performance.now() });
  const expected = oneWord.text;
  trial.check(
    run,
    heard.map(({ text }) => ({ expected, heard: score(expected, text).errors === 0 ? expected : text })),
  );
  return median(heard.slice(1).map(({ atMs }, before) => atMs - (heard[before]?.atMs ?? Number.NaN)));
}

async function clipFigure(
  { trial, access, backends }: Bench,
  name: string,
  { run }: Interface,
  pool: keyof Bench['backends'],
  options: Request['options'],
): Promise<Figure> {
  const times = trial.short ? 3 : { parakeet: 6, replay: 31 }[pool];
  const request: Request = { ...access, audio: audioOf(oneWord.pcm, 1), options: [['model', pool], ...options] };
  const [through, bare] = await trial.alternate(
    () => msForEach(trial, name, run(request, times)),
    () => msForEach(trial, 'bare', bareDecodes(backends[pool], times)),
  );
  const values = through.map((ms, round) => ms - (bare[round] ?? Number.NaN));
  return { name: `${name}: added to one word on ${pool}`, unit: 'ms', values, target: { atMost: 15 } };
}

async function hourFigures(
  { trial, access, backends, servers }: Bench,
  name: string,
  { run, ownClient }: Interface,
  hour: Hour,
  options: Request['options'],
): Promise<Figure[]> {
  const usedMs = (): number => servers.reduce((sum, server) => sum + cpuMs(server), ownClient ? ownCpuMs() : 0);
  const decodedSeconds = async (): Promise<number> =>
    Number(await (await fetch(backends.replay.replace('ws', 'http'))).text());
  const [secondsBefore, msBefore] = [await decodedSeconds(), usedMs()];
  let text = '';
  for await (text of run({ ...access, audio: hour.audio, options: [['model', 'replay'], ...options] }, 1));
  const percent = (100 * (usedMs() - msBefore)) / hour.bareCpuMs;
  const decoded = ((await decodedSeconds()) - secondsBefore) / hour.seconds;

  const words = text.split(' ').length;
  const heard = Math.abs(words / hour.words - 1) <= MISCOUNT ? hour.words : words;
  trial.check(
    name,
    [{ expected: `${hour.words} words`, heard: `${heard} words` }],
    `; ${words} of ${hour.words} words; ${percent.toFixed(1)}% of CPU, ${decoded.toFixed(2)} × decoded`,
  );
  return [
    { name: `${name}: CPU added to the hour`, unit: '%', values: [percent], target: { atMost: 5 } },
    { name: `${name}: the hour's audio is decoded`, unit: '×', values: [decoded], target: { atMost: 1.05 } },
  ];
}

async function figuresOf(bench: Bench, hour: Hour): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const [name, way] of Object.entries(INTERFACES)) {
    const withOptions = `${name}, with text options`;
    // The hour goes first, so that the clips meet code that has been compiled, as on a gateway in service.
    figures.push(
      ...(await hourFigures(bench, name, way, hour, [])),
      ...(await hourFigures(bench, withOptions, way, hour, WITH_OPTIONS)),
      await clipFigure(bench, name, way, 'replay', []),
      await clipFigure(bench, withOptions, way, 'replay', WITH_OPTIONS),
      await clipFigure(bench, name, way, 'parakeet', []),
    );
  }
  return figures;
}

async function measure(trial: Trial, engine: Engine, folder: string): Promise<Figure[]> {
  const { clips } = speechOf(trial);
  const before = cpuMs(engine.process);
  const known = [...clips, oneWord.samples, samplesOf(CANARY_CLIP.path)];
  const replay: Replay = { ...(await decode(engine, known)), audio: join(folder, 'known.pcm') };
  const secondsOf = (some: readonly Int16Array[]): number => pcmOf(some).length / 2 / SAMPLE_RATE;
  const msPerSecond = (cpuMs(engine.process) - before) / secondsOf(known);
  writeFileSync(replay.audio, pcmOf(known));
  writeFileSync(join(folder, 'replay.json'), JSON.stringify(replay));

  const loopSeconds = secondsOf(clips);
  const times = Math.round((trial.short ? 60 : 3600) / loopSeconds) || 1;
  const hour = {
    audio: audioOf(pcmOf(clips), times),
    words: times * replay.words.filter(({ start }) => start < loopSeconds).length,
    seconds: times * loopSeconds,
    bareCpuMs: times * loopSeconds * msPerSecond,
  };

  const { recognizer, address } = await startRecognizer('replay-recognizer.ts', join(folder, 'replay.json'));
  const backends = { parakeet: engine.url, replay: `ws://${address}` };
  const [redis, site] = await Promise.all([startRedis(), new TenantSite().start()]);
  const gateway = await startGateway(
    {
      pools: { parakeet: { backends: [backends.parakeet] }, replay: { backends: [backends.replay] } },
      outbound: { allow: [site.origin] },
      // A socket cannot be paused, so a live route may have to hold much of the hour.
      session: { maxBacklogMs: 7_200_000 },
      limits: { default: { streamsPerMinute: 100_000, maxBufferedMiB: 512 } },
    },
    { BELAY_REDIS_URL: redis.url },
  );
  try {
    for (const model of Object.keys(backends)) {
      await until(`${model} to serve`, async () => (await gateway.connect({ model })).finish().then(() => true));
    }
    pin(gateway.process.child.pid, CORES.subject);
    const access = { gateway, site, folder, token: await token() };
    const figures = await figuresOf({ trial, access, backends, servers: [gateway.process, redis.process] }, hour);
    return [{ name: 'The bare decode: CPU for a second', unit: 'ms', values: [msPerSecond] }, ...figures];
  } finally {
    site.stop();
    await Promise.all([gateway.kill(), recognizer.kill(), redis.stop()]);
  }
}

export const interfaces: Measure = {
  about: 'What each interface adds to the bare decode of one word and of an hour, with and without the text options',
  needs: ['ffmpeg', 'redis-server'],
  needsRecordings: true,
  async run(trial) {
    const folder = mkdtempSync(join(tmpdir(), 'belay-bench-'));
    const measuring = withEngine(1, (engine) => measure(trial, engine, folder));
    return { figures: await measuring.finally(() => rmSync(folder, { recursive: true })) };
  },
};
