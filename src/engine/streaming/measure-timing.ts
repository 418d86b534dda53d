import type { ChunkGrid } from '../../contract/chunk-grid.js';
import type { StreamingModel } from '../../models/model.js';
import type { RecognizerOptions } from '../runtime.js';
import { tryModel } from '../trial.js';

/** Tries a streaming model, and gives the window and chunk that it was seen to decode by. */
export async function measureTiming(options: RecognizerOptions<StreamingModel>): Promise<ChunkGrid> {
  const printed = await tryModel(new URL('./trial-process.js', import.meta.url), options);
  const [window, second, third]: number[] = JSON.parse(printed);
  if (!window || !second || !third || second === window || third - second !== second - window) {
    throw new Error(`the model ${options.model.name} does not decode in even chunks: use a streaming transducer`);
  }
  return { window, chunk: second - window };
}
