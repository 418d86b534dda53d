// Self-attention with relative positions, as in Transformer-XL. A pair of frames is scored by their content, and by a
// learned key for the distance between them. Those keys do not depend on the audio, so they are worked out here once.
import { Layers } from '../convert/converter.js';
import { ABSENT, type OnnxGraph, type Value } from '../convert/onnx-graph.js';
import type { Weight, Weights } from '../convert/safetensors.js';
import type { EncoderSizes } from './architecture.js';

/** In frames: 30.7 s of the usual 80 ms. Frames that are farther apart get the key of this distance. */
const REACH = 384;
export const DISTANCES = 2 * REACH + 1;

/** The attention of every layer, for one batch of utterances. */
export class RelativeAttention extends Layers {
  readonly #sizes: EncoderSizes;
  readonly #lengths: Value;
  /** The number of frames, T, as a tensor of one element. */
  readonly #frames: Value;
  /** The rows of the distance keys for T - 1 frames back, down to T ahead. The last is never used, but lets T be 1. */
  readonly #distanceRows: Value;
  /** T - 1, which is the column of distance 0. */
  readonly #centre: Value;
  readonly #shiftedShape: Value;

  /** `lengths` has each utterance's real frames, as int32. */
  constructor(graph: OnnxGraph, weights: Weights, sizes: EncoderSizes, frames: Value, lengths: Value) {
    super(graph, weights, sizes.hidden_size);
    this.#sizes = sizes;
    this.#lengths = lengths;
    this.#frames = frames;
    this.#centre = graph.op('Sub', [frames, graph.int(1)]);
    const count = graph.op('Squeeze', [frames]);
    const bounds = [graph.op('Sub', [graph.int(REACH + 1), count]), graph.op('Add', [graph.int(REACH + 1), count])];
    const rows = graph.op('Range', [...bounds, graph.int(1)]);
    this.#distanceRows = graph.op('Clip', [rows, graph.int(0), graph.int(DISTANCES - 1)]);
    this.#shiftedShape = graph.op('Concat', [graph.ints(0, 0), frames, graph.ints(-1)], { axis: 0 });
  }

  attend(x: Value, name: string): Value {
    const { graph, weights, width } = this;
    const { num_attention_heads: heads, attention_bias: hasBias } = this.#sizes;
    const square = [width, width];
    const [contentBias, distanceBias] = ['u', 'v'].map((part) =>
      weights.get(`${name}.bias_${part}`, [heads, width / heads]),
    ) as [Weight, Weight];
    const ownBias = hasBias ? weights.get(`${name}.q_proj.bias`, [width]) : undefined;

    const queryBias = graph.constant([width], async () => add(await contentBias.read(), await ownBias?.read()));
    const queries = this.multiply(x, this.matrix(weights.get(`${name}.q_proj.weight`, square)), queryBias);
    const [keys, values] = ['k', 'v'].map((part) => this.linear(x, `${name}.${part}_proj`, square, hasBias)) as [
      Value,
      Value,
    ];
    const otherBias = graph.constant([width], async () => add(await distanceBias.read(), await contentBias.read(), -1));
    const byDistance = this.#distanceScores(graph.op('Add', [queries, otherBias]), name);
    const inputs = [queries, keys, values, ABSENT, this.#lengths, byDistance];
    return this.linear(
      graph.fusedOp('MultiHeadAttention', inputs, { num_heads: heads }),
      `${name}.o_proj`,
      square,
      hasBias,
    );
  }

  /** From [batch, T, width] to [batch, head, T, T]. */
  #distanceScores(queries: Value, name: string): Value {
    const { graph, width } = this;
    const heads = this.#sizes.num_attention_heads;
    const projection = this.weights.get(`${name}.relative_k_proj.weight`, [width, width]);
    const table = graph.constant([heads, DISTANCES, width / heads], async () =>
      distanceKeys(await projection.read(), width, heads),
    );
    const keys = graph.op('Gather', [table, this.#distanceRows], { axis: 1 });
    const split = graph.op('Reshape', [queries, graph.ints(0, 0, heads, -1)]);
    const scores = graph.fusedOp('FusedMatMul', [graph.op('Transpose', [split], { perm: [0, 2, 1, 3] }), keys], {
      transB: 1,
    });
    // Row i needs the T columns from T - 1 - i on. Reading the rows again, each one column shorter, lines those up.
    const flat = graph.slice(graph.op('Reshape', [scores, graph.ints(0, 0, -1)]), 2, this.#centre, -1);
    return graph.slice(graph.op('Reshape', [flat, this.#shiftedShape]), 3, 0, this.#frames);
  }
}

function add(a: Float32Array, b: Float32Array | undefined, sign = 1): Float32Array {
  return a.map((value, index) => value + sign * (b?.[index] ?? 0));
}

/**
 * Each distance's sinusoids, projected and scaled as attention scales: [head, distance, channel], farthest back first.
 * A distance and its negative have the same cosines and opposite sines, so one pass gives both.
 */
function distanceKeys(projection: Float32Array, width: number, heads: number): Float32Array {
  const headWidth = width / heads;
  const keys = new Float32Array(DISTANCES * width);
  const waves = new Float64Array(width);
  for (let distance = 0; distance <= REACH; distance++) {
    for (let i = 0; i < width; i += 2) {
      const angle = distance / 10_000 ** (i / width);
      waves[i] = Math.sin(angle) / Math.sqrt(headWidth);
      waves[i + 1] = Math.cos(angle) / Math.sqrt(headWidth);
    }
    for (let output = 0; output < width; output++) {
      let sines = 0;
      let cosines = 0;
      for (let i = 0, at = output * width; i < width; i += 2, at += 2) {
        sines += (projection[at] as number) * (waves[i] as number);
        cosines += (projection[at + 1] as number) * (waves[i + 1] as number);
      }
      const centre = (Math.floor(output / headWidth) * DISTANCES + REACH) * headWidth + (output % headWidth);
      keys[centre - distance * headWidth] = cosines + sines;
      keys[centre + distance * headWidth] = cosines - sines;
    }
  }
  return keys;
}
