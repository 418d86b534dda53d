// A model whose answers are kept on disk, so that the same audio is decoded once however many runs ask for it.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadTranscriber } from '../../../src/engine/offline/families.js';
import { loadOffline } from '../../../src/engine/offline/load-model.js';
import { type FloatAudio, secondsOf, type Transcribe } from '../../../src/engine/offline/recognizer.js';
import { transcribeWhisper } from '../../../src/engine/offline/whisper.js';
import type { Model } from '../../../src/models/model.js';

export class CachedModel {
  readonly transcribe: Transcribe;
  /** The audio that the model has been given, whether or not the cache had its answer. */
  heardSeconds = 0;
  readonly #folder: string;

  /** `folder` must be this model's alone. */
  constructor(model: Model, folder: string) {
    this.#folder = folder;
    mkdirSync(folder, { recursive: true });
    const loading = { threads: 1, provider: 'cpu' };
    if (model.family === 'whisper') {
      const decode = this.#cached(loadOffline({ ...loading, model }));
      this.transcribe = (audio, options) => transcribeWhisper(decode, audio, options);
    } else {
      const bare = loadTranscriber({ ...loading, model });
      const transcribe = this.#cached((audio) => bare(audio, {}));
      this.transcribe = (audio) => transcribe(audio);
    }
  }

  #cached<Call, Result>(decode: (audio: FloatAudio, call?: Call) => Promise<Result>): typeof decode {
    return async (audio, call) => {
      this.heardSeconds += secondsOf(audio);
      const hash = createHash('sha1').update(JSON.stringify([audio.sampleRate, call]));
      const path = join(this.#folder, `${hash.update(audio.samples).digest('hex')}.json`);
      if (existsSync(path)) return JSON.parse(readFileSync(path, 'utf8'));
      const result = await decode(audio, call);
      writeFileSync(path, JSON.stringify(result));
      return result;
    };
  }
}
