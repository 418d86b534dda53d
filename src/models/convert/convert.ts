// Converts a Hugging Face checkpoint into the ONNX files that sherpa-onnx loads. Its config.json chooses a `Converter`,
// which builds the graphs (`onnx-graph.ts`). Weights are read (`safetensors.ts`) and quantized (`quantize.ts`) one at a
// time as the files are written, so the whole model is never in memory.
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { requireDisk } from '../room.js';
import { BadCheckpoint, CONFIG, parseJsonFile, readVocabulary } from './checkpoint.js';
import type { ConversionPlan } from './converter.js';

interface Converter {
  /** The `model_type` in config.json that chooses it. */
  readonly modelType: string;
  readonly name: string;
  /** Raise it when models that were converted earlier should be made again. */
  readonly version: number;
  /** Every start compares versions, and only a conversion loads the code. */
  load(): Promise<{ plan(configFile: Uint8Array): ConversionPlan }>;
}

export const CONVERTERS: readonly Converter[] = [
  { modelType: 'parakeet_tdt', name: 'Parakeet TDT', version: 1, load: () => import('../parakeet/converter.js') },
  { modelType: 'whisper', name: 'Whisper', version: 2, load: () => import('../whisper/converter.js') },
];

/** Chooses the converter and has it check the checkpoint's config.json, which is all that has to be there yet. */
export async function planConversion(checkpoint: string): Promise<Converter & ConversionPlan> {
  if (!existsSync(join(checkpoint, CONFIG))) throw new BadCheckpoint(`has no ${CONFIG}`);
  const configFile = await readFile(join(checkpoint, CONFIG));
  const { model_type: type } = parseJsonFile(CONFIG, configFile, z.object({ model_type: z.string().optional() }));
  const converter = CONVERTERS.find(({ modelType }) => modelType === type);
  if (!converter) {
    const known = CONVERTERS.map(({ name }) => name).join(' or ');
    const found = type === undefined ? 'no model_type' : `the model_type ${JSON.stringify(type)}`;
    throw new BadCheckpoint(`is not a ${known} checkpoint in the transformers layout: its ${CONFIG} has ${found}`);
  }
  return { ...converter, ...(await converter.load()).plan(configFile) };
}

/** Writes into the folder `target`, and gives the converter that did it. `onProgress` gets a percentage. */
export async function convertCheckpoint(
  checkpoint: string,
  target: string,
  onProgress?: (percent: number) => void,
): Promise<Converter> {
  const plan = await planConversion(checkpoint);
  const { openWeights } = await import('./safetensors.js');
  const weights = await openWeights(checkpoint);
  const files = plan.build(checkpoint, weights, readVocabulary(checkpoint, plan.vocabularyFiles));
  requireDisk(target, plan.bytes);

  let writtenBytes = 0;
  const wrote = (bytes: number): void => {
    writtenBytes += bytes;
    onProgress?.(Math.round(100 * Math.min(1, writtenBytes / plan.bytes)));
  };
  for (const [name, content] of Object.entries(files)) {
    const path = join(target, name);
    await (typeof content === 'string' ? writeFile(path, content) : content.write(path, wrote));
  }
  return plan;
}
