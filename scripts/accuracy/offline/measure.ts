// What going through Belay costs an offline model in words, on Asterisk's prompts. See docs/performance.md.
import { mkdirSync, writeFileSync } from 'node:fs';
import { type Engine, startEngine } from '../../../test/support/engine.js';
import { allHealthy } from '../../../test/support/failover.js';
import { type Gateway, startGateway } from '../../../test/support/gateway.js';
import { joinedClips, samplesOf, sentencePrompts } from '../../../test/support/prompts.js';
import { mix, type NoiseName, noise, SAMPLE_RATE } from '../noise.js';
import { wordErrors, wordsOf } from '../words.js';
import { HUMMING, type Line, TELEPHONE, WIDEBAND } from './lines.js';
import { asFile, byEndpoints, byFinalize, eachClipAlone, whileKilling } from './ways.js';

export const PARTS = ['wideband', 'telephone', 'hum', 'file', 'kills', 'noise'] as const;
export type Part = (typeof PARTS)[number];

const TEXTS = '.cache/accuracy';
const POINTS = { overModel: 1, overUndisturbed: 0.5 };
const NOISES: [NoiseName, number][] = [
  ['white', Number.NEGATIVE_INFINITY],
  ['pink', -50],
  ['rumble', -40],
  ['hum50', -40],
  ['hum60', -50],
];

class Run {
  met = true;
  readonly #gateway: Gateway;
  readonly #engines: readonly [Engine, Engine];
  readonly #endpointing: string;
  readonly #said = sentencePrompts()
    .map(({ said }) => said)
    .join(' ');
  readonly #clips = sentencePrompts().map(({ path }) => samplesOf(path));
  /** Word error in %, by row. */
  readonly #rates = new Map<string, number>();

  constructor(gateway: Gateway, engines: readonly [Engine, Engine], endpointing: string) {
    this.#gateway = gateway;
    this.#engines = engines;
    this.#endpointing = endpointing;
    console.log(`${this.#clips.length} prompts, ${wordsOf(this.#said).length} words. Texts go to ${TEXTS}.\n`);
    console.log('| Audio and way | Word error | Against | At most |\n|---|---|---|---|');
  }

  async line(line: Line, held = true): Promise<void> {
    const alone = await this.#rate(`${line.name}, each clip alone`, () =>
      eachClipAlone(this.#engines[0], this.#clips, line),
    );
    const against = { rate: alone, points: held ? POINTS.overModel : undefined };
    for (const [name, way] of Object.entries(this.#liveWays(line))) await this.#rate(name, way, against);
  }

  async file(): Promise<void> {
    for (const [name, way] of Object.entries(this.#fileWay)) await this.#rate(name, way);
  }

  async kills(): Promise<void> {
    for (const [name, way] of Object.entries({ ...this.#liveWays(WIDEBAND), ...this.#fileWay })) {
      const rate = await this.#rate(name, way);
      const [text, kills] = await whileKilling(this.#engines, way);
      await this.#rate(`${name}, with ${kills} kills`, async () => text, { rate, points: POINTS.overUndisturbed });
      await allHealthy(this.#gateway, 'offline', [...this.#engines]);
    }
  }

  /** Two minutes of each, so that each begins abruptly after the last. */
  async noise(): Promise<void> {
    const parts = NOISES.map(([name, dbfs]) => mix(new Int16Array(0), 0, noise(name, dbfs, 120 * SAMPLE_RATE)));
    const pcm = Buffer.concat(parts.map(({ buffer }) => Buffer.from(buffer)));
    const live = await (await this.#gateway.connect({ interim_results: true })).send(pcm, 32_000).finish();
    for (const [way, text] of Object.entries({ live, 'as a file': await asFile(this.#gateway, pcm) })) {
      console.log(`| 10 minutes of silence, noise and hum, ${way} | ${wordsOf(text).length} words | | 0 |`);
      this.met &&= text === '';
    }
  }

  #liveWays(line: Line): Record<string, () => Promise<string>> {
    return {
      [`${line.name}, by Finalize`]: () => byFinalize(this.#gateway, this.#clips, line),
      [`${line.name}, by endpoints`]: () => byEndpoints(this.#gateway, this.#clips, line, this.#endpointing),
    };
  }

  get #fileWay(): Record<string, () => Promise<string>> {
    return { 'All as one file': () => asFile(this.#gateway, joinedClips(this.#clips)) };
  }

  /** Measures a row, unless another part has. */
  async #rate(name: string, way: () => Promise<string>, against?: { rate: number; points?: number }): Promise<number> {
    const known = this.#rates.get(name);
    if (known !== undefined) return known;
    const text = await way();
    const rate = (100 * wordErrors(this.#said, text)) / wordsOf(this.#said).length;
    const added = against && rate - against.rate;
    writeFileSync(`${TEXTS}/${name}.txt`, text);
    console.log(`| ${name} | ${rate.toFixed(2)}% | ${added?.toFixed(2) ?? ''} | ${against?.points ?? ''} |`);
    this.met &&= (added ?? 0) <= (against?.points ?? Number.POSITIVE_INFINITY);
    this.#rates.set(name, rate);
    return rate;
  }
}

/** Says whether the targets are met. */
export async function measureOffline(model: string, endpointing: string, parts: readonly Part[]): Promise<boolean> {
  mkdirSync(TEXTS, { recursive: true });
  const engines = [await startEngine({ model }), await startEngine({ model })] as const;
  const gateway = await startGateway({
    pools: { offline: { backends: engines.map(({ url }) => url) } },
    session: { maxBacklogMs: 3_600_000 },
  });
  await allHealthy(gateway, 'offline', [...engines]);
  const run = new Run(gateway, engines, endpointing);
  const measures: Record<Part, () => Promise<void>> = {
    wideband: () => run.line(WIDEBAND),
    telephone: () => run.line(TELEPHONE),
    hum: () => run.line(HUMMING, false),
    file: () => run.file(),
    kills: () => run.kills(),
    noise: () => run.noise(),
  };
  for (const part of parts) await measures[part]();
  return run.met;
}
