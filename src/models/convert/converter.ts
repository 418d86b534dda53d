import { ABSENT, type OnnxGraph, type Value } from './onnx-graph.js';
import { quantize } from './quantize.js';
import type { Weight, Weights } from './safetensors.js';

/** One architecture. Its folder's `converter.ts` exports it as `converter`, and `convert.ts` has a line for it. */
export interface Converter {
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

/** An int8 matrix of [inputs, outputs], with a scale for each output. */
export interface Int8Matrix {
  readonly levels: Value;
  readonly scales: Value;
}

/** The layers that every architecture has. A `name` is a layer's path in the checkpoint. */
export class Layers {
  constructor(
    protected readonly graph: OnnxGraph,
    protected readonly weights: Weights,
    /** The size of the vectors that pass between layers. */
    protected readonly width: number,
  ) {}

  floats(name: string, shape: readonly number[]): Value {
    return this.graph.constant(shape, this.weights.get(name, shape).read);
  }

  /** Takes [outputs, inputs]. A `gain` on the product costs nothing here, since it joins the scales. */
  matrix(weight: Weight, gain = 1): Int8Matrix {
    const [outputs = 0, inputs = 0] = weight.shape;
    const scales = new Float32Array(outputs);
    // Loading the levels fills in the scales, so the levels come first.
    const levels = this.graph.constant([inputs, outputs], () => quantize(weight, scales));
    return { levels, scales: this.graph.constant([outputs], () => scales.map((scale) => scale * gain)) };
  }

  multiply(x: Value, { levels, scales }: Int8Matrix, bias = ABSENT): Value {
    return this.graph.fusedOp('DynamicQuantizeMatMul', [x, levels, scales, ABSENT, bias]);
  }

  /** `shape` begins with the outputs and the inputs. */
  linear(x: Value, name: string, shape: readonly number[], hasBias = true): Value {
    const bias = hasBias ? this.floats(`${name}.bias`, shape.slice(0, 1)) : ABSENT;
    return this.multiply(x, this.matrix(this.weights.get(`${name}.weight`, shape)), bias);
  }

  norm(x: Value, name: string): Value {
    const gainAndBias = ['weight', 'bias'].map((part) => this.floats(`${name}.${part}`, [this.width]));
    return this.graph.op('LayerNormalization', [x, ...gainAndBias]);
  }

  /** Joins one tensor for each layer along a new first axis. */
  stack(parts: readonly Value[]): Value {
    const raised = parts.map((part) => this.graph.op('Unsqueeze', [part, this.graph.ints(0)]));
    return this.graph.op('Concat', raised, { axis: 0 });
  }
}
