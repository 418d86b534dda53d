import { ABSENT, type OnnxGraph, type Value } from './onnx-graph.js';
import { quantize } from './quantize.js';
import type { Weights } from './safetensors.js';

/** Orders for `Transpose`, from [1, time, head, channel]. */
export const BY_HEAD = [0, 2, 1, 3];
export const BY_HEAD_TIME_LAST = [0, 2, 3, 1];

/** An int8 matrix of [inputs, outputs], with a scale for each output. */
export interface Int8Matrix {
  readonly levels: Value;
  readonly scales: Value;
}

/** The layers that Whisper's encoder and decoder share. A `name` is a layer's path in the checkpoint. */
export class Layers {
  readonly #graph: OnnxGraph;
  readonly #weights: Weights;
  readonly #width: number;

  constructor(graph: OnnxGraph, weights: Weights, width: number) {
    this.#graph = graph;
    this.#weights = weights;
    this.#width = width;
  }

  floats(name: string, shape: readonly number[]): Value {
    return this.#graph.constant(shape, this.#weights.get(name, shape).read);
  }

  matrix(name: string, inputs: number, outputs: number): Int8Matrix {
    const weight = this.#weights.get(`${name}.weight`, [outputs, inputs]);
    const scales = new Float32Array(outputs);
    // Loading the levels fills in the scales, so the levels come first.
    const levels = this.#graph.constant([inputs, outputs], () => quantize(weight, scales));
    return { levels, scales: this.#graph.constant([outputs], () => scales) };
  }

  multiply(x: Value, { levels, scales }: Int8Matrix, bias: Value): Value {
    return this.#graph.fusedOp('DynamicQuantizeMatMul', [x, levels, scales, ABSENT, bias]);
  }

  linear(x: Value, name: string, inputs = this.#width, outputs = this.#width): Value {
    // Whisper's keys have no bias.
    const bias = name.endsWith('.k_proj') ? ABSENT : this.floats(`${name}.bias`, [outputs]);
    return this.multiply(x, this.matrix(name, inputs, outputs), bias);
  }

  norm(x: Value, name: string): Value {
    const gainAndBias = ['weight', 'bias'].map((part) => this.floats(`${name}.${part}`, [this.#width]));
    return this.#graph.op('LayerNormalization', [x, ...gainAndBias]);
  }

  /** The second half of a transformer layer, with its residual. */
  feedForward(x: Value, layer: string, hiddenWidth: number): Value {
    const wide = this.linear(this.norm(x, `${layer}.final_layer_norm`), `${layer}.fc1`, this.#width, hiddenWidth);
    const narrow = this.linear(this.#graph.fusedOp('Gelu', [wide]), `${layer}.fc2`, hiddenWidth, this.#width);
    return this.#graph.op('Add', [x, narrow]);
  }

  /** Takes [1, time, width]. */
  splitHeads(x: Value, heads: number, order: readonly number[]): Value {
    const split = this.#graph.op('Reshape', [x, this.#graph.ints(1, -1, heads, this.#width / heads)]);
    return this.#graph.op('Transpose', [split], { perm: order });
  }

  /** Takes [1, head, time, channel]. */
  joinHeads(x: Value): Value {
    const byTime = this.#graph.op('Transpose', [x], { perm: BY_HEAD });
    return this.#graph.op('Reshape', [byTime, this.#graph.ints(1, -1, this.#width)]);
  }

  /** Joins one tensor for each layer along a new first axis. */
  stack(parts: readonly Value[]): Value {
    const raised = parts.map((part) => this.#graph.op('Unsqueeze', [part, this.#graph.ints(0)]));
    return this.#graph.op('Concat', raised, { axis: 0 });
  }
}
