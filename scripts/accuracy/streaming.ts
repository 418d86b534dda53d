// What Belay's endpoints and silence gate cost in words, against the model alone. See docs/performance.md.
import { createReadStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeFile } from '../../src/audio/files/decode.js';
import { modelAlone, startEngine } from '../../test/support/engine.js';
import { type Gateway, startGateway } from '../../test/support/gateway.js';
import type { Query } from '../../test/support/live.js';
import { measureGateSaving } from './gate-saving.js';
import { mix, type NoiseName, noise, SAMPLE_RATE } from './noise.js';
import { wordErrors, wordsOf } from './words.js';

const GAINS_DB = [0, -10, -20, -30];
/** Only the speech is turned down, so each step of gain is also 10 dB less over the noise. */
const BACKGROUNDS: [NoiseName, number][] = [
  ['white', Number.NEGATIVE_INFINITY],
  ['white', -75],
  ['white', -60],
  ['pink', -65],
  ['rumble', -55],
  ['hum60', -50],
];
const MAX_ADDED_POINTS = 2;
const MIN_GATE_SAVING = 0.35;

interface Recording {
  readonly name: string;
  readonly text: string;
  readonly samples: Int16Array;
}

interface Score {
  words: number;
  alone: number;
  belay: number;
}

async function readRecordings(folder: string): Promise<Recording[]> {
  const labels: Record<string, { text: string }> = JSON.parse(readFileSync(join(folder, 'clips.json'), 'utf8'));
  const read = async ([name, { text }]: [string, { text: string }]): Promise<Recording> => {
    const blocks: number[][] = [];
    const file = createReadStream(join(folder, name));
    for await (const block of decodeFile(file, { sampleRate: SAMPLE_RATE })) blocks.push([...block]);
    return { name, text, samples: Int16Array.from(blocks.flat()) };
  };
  return Promise.all(Object.entries(labels).map(read));
}

async function transcribe(gateway: Gateway, samples: Int16Array, query: Query): Promise<string> {
  return (await gateway.connect(query)).send(Buffer.from(samples.buffer)).finish();
}

async function reportExactness(gateway: Gateway, recordings: Recording[]): Promise<boolean> {
  let exact = 0;
  for (const { name, samples } of recordings) {
    const [alone, belay] = [
      modelAlone(samples),
      await transcribe(gateway, samples, { model: 'plain', endpointing: false }),
    ];
    if (alone === belay) exact++;
    else console.log(`${name} differs:\n  model: ${alone}\n  Belay: ${belay}`);
  }
  console.log(`With no endpoints, gate or lead-in, ${exact} of ${recordings.length} equal the model's own text.\n`);
  return exact === recordings.length;
}

const percent = (errors: number, words: number): string => ((100 * errors) / words).toFixed(1);
const cell = ({ words, alone, belay }: Score): string => `${percent(alone, words)} / ${percent(belay, words)}`;
const sum = (scores: Score[]): Score =>
  scores.reduce((a, b) => ({ words: a.words + b.words, alone: a.alone + b.alone, belay: a.belay + b.belay }));
const printRow = (...cells: string[]): void => console.log(`| ${cells.join(' | ')} |`);

async function reportWordError(gateway: Gateway, recordings: Recording[], endpointing: string): Promise<boolean> {
  const score = async ({ text }: Recording, samples: Int16Array): Promise<Score> => ({
    words: wordsOf(text).length,
    alone: wordErrors(text, modelAlone(samples)),
    belay: wordErrors(text, await transcribe(gateway, samples, { endpointing })),
  });
  console.log(`Word error in %, the model alone / Belay with endpointing=${endpointing} and the gate:\n`);
  printRow('Noise', ...GAINS_DB.map((gainDb) => `${gainDb} dB`), 'All');
  printRow(...Array(GAINS_DB.length + 2).fill('---'));
  const rows: Score[] = [];
  for (const [name, dbfs] of BACKGROUNDS) {
    const cells: Score[] = [];
    for (const gainDb of GAINS_DB) {
      const scores: Score[] = [];
      for (const [seed, recording] of recordings.entries()) {
        const { samples } = recording;
        scores.push(await score(recording, mix(samples, gainDb, noise(name, dbfs, samples.length, seed - gainDb))));
      }
      cells.push(sum(scores));
    }
    rows.push(sum(cells));
    printRow(Number.isFinite(dbfs) ? `${name}, ${dbfs} dBFS` : 'none', ...[...cells, sum(cells)].map(cell));
  }
  const total = sum(rows);
  const added = percent(total.belay - total.alone, total.words);
  console.log(`\nOver ${total.words} words: ${cell(total)}. Belay adds ${added} points (at most ${MAX_ADDED_POINTS}).`);
  return Number(added) <= MAX_ADDED_POINTS;
}

/** Measures `callsign` on a folder of recordings, and says whether the targets are met. */
export async function measureStreaming(folder: string, endpointing: string): Promise<boolean> {
  const recordings = await readRecordings(folder);
  // Pools may not share a backend. Both engines and the gateway end with this process.
  const [engine, plainEngine] = await Promise.all([startEngine(), startEngine()]);
  const gateway = await startGateway({
    pools: {
      gated: { backends: [engine.url] },
      plain: { backends: [plainEngine.url], gateSilence: false, leadInMs: 0 },
    },
  });
  const exact = await reportExactness(gateway, recordings);
  const accurate = await reportWordError(gateway, recordings, endpointing);
  const { saving } = await measureGateSaving(gateway, engine);
  console.log(
    `On 6 s of speech and 6 s of silence in turn, the gate saves ${percent(saving, 1)}% (at least ${100 * MIN_GATE_SAVING}).`,
  );
  return exact && accurate && saving >= MIN_GATE_SAVING;
}
