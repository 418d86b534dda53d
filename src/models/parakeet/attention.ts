// Self-attention with relative positions, as in Transformer-XL. A pair of frames is scored by their content, and by a
// learned key for the distance between them. Those keys do not depend on the audio, so they are worked out here once.
import type { Network } from '../convert/converter.js';
import { ABSENT, type Value } from '../convert/onnx-graph.js';
import type { EncoderSizes } from './architecture.js';

/** In frames: 30.7 s of the usual 80 ms. Frames that are farther apart get the key of this distance. */
const REACH = 384;
export const DISTANCES = 2 * REACH + 1;

type Attention = (x: Value, name: string) => Value;

/**
 * The attention of every layer, for one batch of utterances. `frames` is the batch's number of frames, T, as a tensor of
 * one element. `lengths` has each utterance's real frames, as int32.
 */
export function relativeAttention(net: Network, sizes: EncoderSizes, frames: Value, lengths: Value): Attention {
  const { weights, width } = net;
  const { num_attention_heads: heads, attention_bias: hasBias } = sizes;
  const square = [width, width];
  // T - 1 is the column of distance 0.
  const centre = net.op('Sub', [frames, 1]);
  const count = net.op('Squeeze', [frames]);
  // The rows of the distance keys for T - 1 frames back, down to T ahead. The last is never used, but lets T be 1.
  const rows = net.op('Range', [net.op('Sub', [REACH + 1, count]), net.op('Add', [REACH + 1, count]), 1]);
  const distanceRows = net.op('Clip', [rows, 0, DISTANCES - 1]);
  const shiftedShape = net.op('Concat', [[0, 0], frames, [-1]], { axis: 0 });

  /** From [batch, T, width] to [batch, head, T, T]. */
  function distanceScores(queries: Value, name: string): Value {
    const { read } = weights.get(`${name}.relative_k_proj.weight`, square);
    const table = net.constant([heads, DISTANCES, width / heads], async () => distanceKeys(await read(), width, heads));
    const keys = net.op('Gather', [table, distanceRows], { axis: 1 });
    const byHead = net.transpose(net.op('Reshape', [queries, [0, 0, heads, -1]]), [0, 2, 1, 3]);
    const scores = net.fusedOp('FusedMatMul', [byHead, keys], { transB: 1 });
    // Row i needs the T columns from T - 1 - i on. Reading the rows again, each one column shorter, lines those up.
    const flat = net.slice(net.op('Reshape', [scores, [0, 0, -1]]), 2, centre, -1);
    return net.slice(net.op('Reshape', [flat, shiftedShape]), 3, 0, frames);
  }

  return (x, name) => {
    const contentBias = weights.get(`${name}.bias_u`, [heads, width / heads]);
    const distanceBias = weights.get(`${name}.bias_v`, [heads, width / heads]);
    const ownBias = hasBias ? weights.get(`${name}.q_proj.bias`, [width]) : undefined;

    const queryBias = net.constant([width], async () => add(await contentBias.read(), await ownBias?.read()));
    const queries = net.multiply(x, net.matrix(weights.get(`${name}.q_proj.weight`, square)), queryBias);
    const keys = net.linear(x, `${name}.k_proj`, square, hasBias);
    const values = net.linear(x, `${name}.v_proj`, square, hasBias);
    const otherBias = net.constant([width], async () => add(await distanceBias.read(), await contentBias.read(), -1));
    const inputs = [queries, keys, values, ABSENT, lengths, distanceScores(net.op('Add', [queries, otherBias]), name)];
    const mixed = net.fusedOp('MultiHeadAttention', inputs, { num_heads: heads });
    return net.linear(mixed, `${name}.o_proj`, square, hasBias);
  };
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
