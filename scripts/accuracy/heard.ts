// Speech for the text measures, and what a model hears in it through a real gateway.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import type { PrerecordedReply } from '../../src/protocol/files.js';
import type { Word } from '../../src/session/events.js';
import { startEngine } from '../../test/support/engine.js';
import { listen } from '../../test/support/files.js';
import { type Gateway, startGateway } from '../../test/support/gateway.js';
import { until } from '../../test/support/processes.js';

const CACHE = join(homedir(), '.cache', 'belay-accuracy');
export const PATIENCE_MS = 300_000;
export const WAV_HEADER_BYTES = 44;
export const VOICES = ['rms', 'slt', 'awb'];

function cached(key: string | Buffer, extension: string): string {
  mkdirSync(CACHE, { recursive: true });
  return join(CACHE, createHash('sha256').update(key).digest('hex').slice(0, 24) + extension);
}

/** The path of a 16 kHz WAV file in which one of flite's voices says this. */
export function synthesized(text: string, voice: string): string {
  const path = cached(`${voice} ${text}`, '.wav');
  if (!existsSync(path)) execFileSync('flite', ['-voice', voice, '-t', text, '-o', path]);
  return path;
}

/** A gateway with one engine. Both end with this process. */
export async function serve(model: string): Promise<Gateway> {
  const engine = await startEngine({ model, args: ['--cores=1'] });
  const gateway = await startGateway({
    pools: { measured: { backends: [engine.url] } },
    session: { stallMs: PATIENCE_MS, finalizeTimeoutMs: PATIENCE_MS, idleTimeoutMs: PATIENCE_MS },
  });
  const hello = readFileSync(synthesized('Hello.', 'rms'));
  await until('the pool to serve', async () => (await listen(gateway, hello)).ok, PATIENCE_MS);
  return gateway;
}

/** Decodes each recording once, and keeps its words, so that a change to a rule can be tried in seconds. */
export class Listener {
  readonly #model: string;
  #gateway: Gateway | undefined;

  constructor(model: string) {
    this.#model = model;
  }

  /** The words of each channel, with no text option set. Their times are in milliseconds. */
  async hear(audio: Buffer): Promise<Word[][]> {
    const path = cached(audio, `.${basename(this.#model)}.json`);
    if (!existsSync(path)) {
      this.#gateway ??= await serve(this.#model);
      const reply = await listen(this.#gateway, audio, { language: 'en', multichannel: 'true' });
      if (!reply.ok) throw new Error(await reply.text());
      writeFileSync(path, await reply.text());
    }
    const { results }: PrerecordedReply = JSON.parse(readFileSync(path, 'utf8'));
    return results.channels.map(({ alternatives: [{ words }] }) =>
      words.map(
        ({ punctuated_word: text, start, end, confidence }) =>
          ({ text, start: 1000 * start, end: 1000 * end, confidence, joined: false }) as Word,
      ),
    );
  }
}
