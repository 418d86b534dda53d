// A model whose answers are kept on disk, so that the same audio is decoded once however many runs ask for it.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadUtteranceRecognizer } from '../../../src/engine/offline/families.js';
import { type FloatAudio, secondsOf, type UtteranceRecognizer } from '../../../src/engine/offline/recognizer.js';
import { Whisper, whisperDecode } from '../../../src/engine/offline/whisper.js';
import type { Model } from '../../../src/models/model.js';

export class CachedModel {
  readonly recognizer: UtteranceRecognizer;
  /** The audio that the model has been given, whether or not the cache had its answer. */
  heardSeconds = 0;
  readonly #folder: string;

  /** `folder` must be this model's alone. */
  constructor(model: Model, folder: string) {
    this.#folder = folder;
    mkdirSync(folder, { recursive: true });
    const loading = { threads: 1, provider: 'cpu' };
    if (model.family === 'whisper') {
      this.recognizer = new Whisper(this.#cached(whisperDecode({ ...loading, model })));
    } else {
      const bare = loadUtteranceRecognizer({ ...loading, model });
      const transcribe = this.#cached((audio) => bare.transcribe(audio, {}));
      this.recognizer = { ...bare, transcribe: (audio) => transcribe(audio) };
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
