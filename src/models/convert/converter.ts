// What a converter is, and the layers that it builds its graphs from.
import type { Vocabulary } from './checkpoint.js';
import { ABSENT, OnnxGraph, type Value } from './onnx-graph.js';
import { quantize } from './quantize.js';
import type { Weight, Weights } from './safetensors.js';

/**
 * How one checkpoint is converted. An architecture's `converter.ts` exports `plan`, which makes this from config.json or
 * throws `BadCheckpoint`, and `convert.ts` has a line for it.
 */
export interface ConversionPlan {
  /** The first of these that a checkpoint has is read. */
  readonly vocabularyFiles: readonly string[];
  readonly optionalFiles: readonly string[];
  /** Roughly the size of the result. */
  readonly bytes: number;
  /** Gives what to write, by the name of its file. It checks the name and shape of every tensor, and reads none. */
  build(checkpoint: string, weights: Weights, vocabulary: Vocabulary): Record<string, OnnxGraph | string>;
}

/** An int8 matrix of [inputs, outputs], with a scale for each output. */
export interface Int8Matrix {
  readonly levels: Value;
  readonly scales: Value;
}

/** A graph with the layers that every architecture has. A `name` is a layer's path in the checkpoint. */
export class Network extends OnnxGraph {
  readonly weights: Weights;
  /** The size of the vectors that pass between layers. */
  readonly width: number;

  constructor(name: string, weights: Weights, width: number, options?: { separateWeights: boolean }) {
    super(name, options);
    this.weights = weights;
    this.width = width;
  }

  floats(name: string, shape: readonly number[]): Value {
    return this.constant(shape, this.weights.get(name, shape).read);
  }

  /** Takes [outputs, inputs]. A `gain` on the product costs nothing here, since it joins the scales. */
  matrix(weight: Weight, gain = 1): Int8Matrix {
    const [outputs = 0, inputs = 0] = weight.shape;
    const scales = new Float32Array(outputs);
    // Loading the levels fills in the scales, so the levels come first.
    const levels = this.constant([inputs, outputs], () => quantize(weight, scales));
    return { levels, scales: this.constant([outputs], () => scales.map((scale) => scale * gain)) };
  }

  multiply(x: Value, { levels, scales }: Int8Matrix, bias = ABSENT): Value {
    return this.fusedOp('DynamicQuantizeMatMul', [x, levels, scales, ABSENT, bias]);
  }

  /** `shape` begins with the outputs and the inputs. */
  linear(x: Value, name: string, shape: readonly number[], hasBias = true): Value {
    const bias = hasBias ? this.floats(`${name}.bias`, shape.slice(0, 1)) : ABSENT;
    return this.multiply(x, this.matrix(this.weights.get(`${name}.weight`, shape)), bias);
  }

  /** Joins one tensor for each layer along a new first axis. */
  stack(parts: readonly Value[]): Value {
    const raised = parts.map((part) => this.op('Unsqueeze', [part, [0]]));
    return this.op('Concat', raised, { axis: 0 });
  }
}
