// Conversion turns a checkpoint of the transformers library into the folder that sherpa-onnx loads, with no Python.
// A converter describes its model's ONNX graphs operator by operator. Their weights stay on disk until a graph is
// written, and are then read, quantized to int8 and written one tensor at a time, so memory does not grow with the model.
import type { OnnxGraph } from './onnx-graph.js';
import type { Weights } from './safetensors.js';

/** One architecture. `convert.ts` lists them. */
export interface Converter {
  readonly name: string;
  /** The `model_type` in config.json that chooses it. */
  readonly modelType: string;
  /** Raise it when models that were converted earlier should be made again. */
  readonly version: number;
  /** The first of these that a checkpoint has is read. */
  readonly vocabularyFiles: readonly string[];
  readonly optionalFiles: readonly string[];
  /** Throws `BadCheckpoint` for a config.json that it cannot convert. */
  plan(configFile: Uint8Array): ConversionPlan;
}

export interface ConversionPlan {
  /** Roughly the size of the result. */
  readonly bytes: number;
  /** Checks the name and shape of every tensor, and reads none. */
  build(checkpoint: string, weights: Weights): ConvertedFiles;
}

/** What to write, by the name of its file. */
export type ConvertedFiles = Record<string, OnnxGraph | string>;
