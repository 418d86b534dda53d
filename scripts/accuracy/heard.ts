// What whisper-base hears in a clip. Each clip is decoded once, and its text is kept in a cache folder.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { connectOffline } from '../../test/engine/offline-client.js';
import { type Engine, startOfflineEngine } from '../../test/support/engine.js';
import { asteriskPrompts, samplesOf } from '../../test/support/prompts.js';

const CACHE = join(homedir(), '.cache', 'belay-accuracy');
const MIN_SENTENCE_WORDS = 8;

export interface Heard {
  readonly said: string;
  readonly heard: string;
}

const cached = (name: string): string => join(CACHE, createHash('sha256').update(name).digest('hex').slice(0, 24));

export class Listener {
  readonly #model: string;
  #engine: Engine | undefined;

  constructor(model: string) {
    this.#model = model;
    mkdirSync(CACHE, { recursive: true });
  }

  /** Those of Asterisk's prompts that are sentences. */
  async prompts(): Promise<Heard[]> {
    const prompts: Heard[] = [];
    for (const { said, path } of asteriskPrompts()) {
      if (said.split(/\s+/).length >= MIN_SENTENCE_WORDS) prompts.push({ said, heard: await this.#hear(path) });
    }
    return prompts;
  }

  /** `python` has piper-tts installed, and `voice` is a Piper voice's .onnx file. */
  async spoken(sentences: readonly string[], python: string, voice: string): Promise<Heard[]> {
    const pathOf = (sentence: string): string => `${cached(`${basename(voice)} ${sentence}`)}.wav`;
    const missing = sentences.filter((sentence) => !existsSync(pathOf(sentence)));
    const input = JSON.stringify(missing.map((sentence) => [sentence, pathOf(sentence)]));
    if (missing.length > 0) execFileSync(python, [join(import.meta.dirname, 'speak.py'), voice], { input });
    const clips: Heard[] = [];
    for (const said of sentences) clips.push({ said, heard: await this.#hear(pathOf(said)) });
    return clips;
  }

  async #hear(path: string): Promise<string> {
    const textPath = `${cached(`${basename(this.#model)} ${path}`)}.txt`;
    if (existsSync(textPath)) return readFileSync(textPath, 'utf8');
    this.#engine ??= await startOfflineEngine({ model: this.#model });
    // The engine drops a connection that lies idle, as one would while Piper speaks.
    const client = await connectOffline(this.#engine.url);
    const { text, error } = await client.decode(samplesOf(path), { language: 'en' });
    client.socket.close();
    if (error) throw new Error(`${path}: ${error}`);
    writeFileSync(textPath, text.trim());
    return text.trim();
  }
}
