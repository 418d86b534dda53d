import { Layers } from '../convert/layers.js';
import type { Value } from '../convert/onnx-graph.js';

/** Orders for `Transpose`, from [1, time, head, channel]. */
export const BY_HEAD = [0, 2, 1, 3];
export const BY_HEAD_TIME_LAST = [0, 2, 3, 1];

/** The layers that Whisper's encoder and decoder share. */
export class WhisperLayers extends Layers {
  /** One of attention's square matrices. Whisper's keys have no bias. */
  project(x: Value, name: string): Value {
    return this.linear(x, name, [this.width, this.width], !name.endsWith('.k_proj'));
  }

  /** The second half of a transformer layer, with its residual. */
  feedForward(x: Value, layer: string, hiddenWidth: number): Value {
    const wide = this.linear(this.norm(x, `${layer}.final_layer_norm`), `${layer}.fc1`, [hiddenWidth, this.width]);
    const narrow = this.linear(this.graph.fusedOp('Gelu', [wide]), `${layer}.fc2`, [this.width, hiddenWidth]);
    return this.graph.op('Add', [x, narrow]);
  }

  /** Takes [1, time, width]. */
  splitHeads(x: Value, heads: number, order: readonly number[]): Value {
    const split = this.graph.op('Reshape', [x, this.graph.ints(1, -1, heads, this.width / heads)]);
    return this.graph.op('Transpose', [split], { perm: order });
  }

  /** Takes [1, head, time, channel]. */
  joinHeads(x: Value): Value {
    const byTime = this.graph.op('Transpose', [x], { perm: BY_HEAD });
    return this.graph.op('Reshape', [byTime, this.graph.ints(1, -1, this.width)]);
  }
}
