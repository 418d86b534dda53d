// What comes before the encoder's layers: normalizing the features, and shortening them by strided convolutions.
import { Layers } from '../convert/layers.js';
import { ELEMENT_TYPE, type OnnxGraph, type Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import type { EncoderSizes } from './architecture.js';

/** Just over the least value of sherpa-onnx's features, which is the logarithm of float32's epsilon. */
const FEATURE_FLOOR = -15.94;
/** NVIDIA's guard against dividing by zero. */
const SPREAD_EPSILON = 1e-5;

/** [batch, frames, 1]: 1 for a frame of the utterance, and 0 for padding. `frames` is a tensor of one element. */
export function realFrames(graph: OnnxGraph, frames: Value, lengths: Value): Value {
  const positions = graph.op('Range', [graph.int(0), graph.op('Squeeze', [frames]), graph.int(1)]);
  const isReal = graph.op('Less', [positions, graph.op('Unsqueeze', [lengths, graph.ints(1)])]);
  return graph.op('Unsqueeze', [graph.op('Cast', [isReal], { to: ELEMENT_TYPE.float32 }), graph.ints(2)]);
}

/** From [batch, mel bins, frames] to [batch, frames, mel bins], each bin with a mean of 0 and a deviation of 1. */
export function normalizeFeatures(graph: OnnxGraph, features: Value, lengths: Value): Value {
  const real = realFrames(graph, graph.op('Shape', [features], { start: 2 }), lengths);
  const byTime = graph.op('Transpose', [features], { perm: [0, 2, 1] });
  const levels = graph.op('Relu', [graph.op('Sub', [byTime, graph.float(FEATURE_FLOOR)])]);
  const sounding = graph.op('Mul', [graph.op('Sign', [graph.op('ReduceMax', [levels], { axes: [2] })]), real]);
  const sum = (x: Value): Value => graph.op('ReduceSum', [x, graph.ints(1)]);
  const count = graph.op('Max', [sum(sounding), graph.float(2)]);
  const mean = graph.op('Div', [sum(graph.op('Mul', [levels, sounding])), count]);
  const centred = graph.op('Sub', [levels, mean]);
  const heard = graph.op('Mul', [centred, sounding]);
  const variance = graph.op('Div', [sum(graph.op('Mul', [heard, heard])), graph.op('Sub', [count, graph.float(1)])]);
  const spread = graph.op('Add', [graph.op('Sqrt', [variance]), graph.float(SPREAD_EPSILON)]);
  return graph.op('Div', [graph.op('Mul', [centred, real]), spread]);
}

/** From [batch, frames, mel bins] to [batch, fewer frames, width]. Each stage halves both the frames and the bins. */
export function subsample(graph: OnnxGraph, weights: Weights, sizes: EncoderSizes, features: Value): Value {
  const { hidden_size: width, subsampling_conv_channels: channels, subsampling_factor: factor } = sizes;
  const layers = new Layers(graph, weights, width);
  const halving = { strides: [2, 2], pads: [1, 1, 1, 1] };
  const convolve = (x: Value, index: number, kernel: readonly number[], attributes = {}): Value => {
    const name = `encoder.subsampling.layers.${index}`;
    const parameters = [
      layers.floats(`${name}.weight`, [channels, ...kernel]),
      layers.floats(`${name}.bias`, [channels]),
    ];
    return graph.op('Conv', [x, ...parameters], attributes);
  };

  let x = graph.op('Relu', [convolve(graph.op('Unsqueeze', [features, graph.ints(1)]), 0, [1, 3, 3], halving)]);
  for (let stage = 1; stage < Math.log2(factor); stage++) {
    const halved = convolve(x, 3 * stage - 1, [1, 3, 3], { ...halving, group: channels });
    x = graph.op('Relu', [convolve(halved, 3 * stage, [channels, 1, 1])]);
  }
  const flat = graph.op('Reshape', [graph.op('Transpose', [x], { perm: [0, 2, 1, 3] }), graph.ints(0, 0, -1)]);
  const inputs = channels * Math.ceil(sizes.num_mel_bins / factor);
  const projected = layers.linear(flat, 'encoder.subsampling.linear', [width, inputs]);
  return sizes.scale_input ? graph.op('Mul', [projected, graph.float(Math.sqrt(width))]) : projected;
}
