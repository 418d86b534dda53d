import { Layers } from '../convert/converter.js';
import { ABSENT, ELEMENT_TYPE, OnnxGraph, type Value } from '../convert/onnx-graph.js';
import { rowsOf, type Weights } from '../convert/safetensors.js';
import type { Architecture, EncoderSizes } from './architecture.js';
import { RelativeAttention } from './attention.js';

const BATCH_NORM_EPSILON = 1e-5;
/** Orders for `Transpose`, between [batch, 1, time, channel] and the [batch, channel, 1, time] of a convolution. */
const CHANNELS_FIRST = [0, 3, 1, 2];
const CHANNELS_LAST = [0, 2, 3, 1];

/**
 * From normalized log-mel features of [batch, mel bins, frames] to what the joiner takes. Belay's engine sends one utterance, and
 * sherpa-onnx's server pads several to one length.
 */
export function buildEncoder(config: Architecture, weights: Weights): OnnxGraph {
  const sizes = config.encoder_config;
  const { hidden_size: width, intermediate_size: wide, conv_kernel_size: taps, subsampling_factor: factor } = sizes;
  const graph = new OnnxGraph('encoder', { separateWeights: true });
  const layers = new Layers(graph, weights, width);
  const features = graph.input('audio_signal', 'float32', 3);
  const featureLengths = graph.input('length', 'int64', 1);

  let x = subsample(graph, weights, sizes, features);
  const frames = graph.op('Shape', [x], { start: 1, end: 2 });
  const lengths = graph.op('Div', [graph.op('Add', [featureLengths, graph.int(factor - 1)]), graph.int(factor)]);
  const real = realFrames(graph, frames, lengths);
  const attention = new RelativeAttention(
    graph,
    weights,
    sizes,
    frames,
    graph.op('Cast', [lengths], { to: ELEMENT_TYPE.int32 }),
  );

  const silu = (input: Value): Value => graph.fusedOp('QuickGelu', [input], { alpha: { float: 1 } });

  const [ones, zeros] = [1, 0].map((value) => graph.op('Expand', [graph.float(value), frames])) as [Value, Value];

  /**
   * Layer normalization. ONNX Runtime's own operator for it is not vectorized, and took a tenth of a decode. Instance
   * normalization is, and does the same when each frame is taken for a channel.
   */
  function norm(input: Value, name: string): Value {
    const standard = graph.op('InstanceNormalization', [input, ones, zeros]);
    const scaled = graph.op('Mul', [standard, layers.floats(`${name}.weight`, [width])]);
    return graph.op('Add', [scaled, layers.floats(`${name}.bias`, [width])]);
  }

  /** A Conformer adds half of each of its two feed-forward results. */
  function halfFeedForward(input: Value, name: string): Value {
    const hidden = silu(layers.linear(input, `${name}.linear1`, [wide, width], sizes.attention_bias));
    const bias = sizes.attention_bias ? layers.floats(`${name}.linear2.bias`, [width]) : undefined;
    const matrix = layers.matrix(weights.get(`${name}.linear2.weight`, [width, wide]), 0.5);
    return layers.multiply(hidden, matrix, bias && graph.op('Mul', [bias, graph.float(0.5)]));
  }

  /** A gated linear unit. Its two halves are two products, which saves copying them apart. */
  function gated(input: Value, name: string): Value {
    const matrix = weights.get(`${name}.weight`, [2 * width, width, 1]);
    const biases = sizes.convolution_bias ? layers.floats(`${name}.bias`, [2 * width]) : undefined;
    const half = (first: number): Value => {
      const bias = biases ? graph.slice(biases, 0, first, first + width) : ABSENT;
      return layers.multiply(input, layers.matrix(rowsOf(matrix, first, width)), bias);
    };
    return graph.op('Mul', [half(0), graph.op('Sigmoid', [half(width)])]);
  }

  /**
   * The depthwise convolution and its batch norm, which ONNX Runtime joins as it loads. It vectorizes only convolutions
   * of two dimensions, and then takes the transposes around them for free.
   */
  function depthwise(input: Value, name: string): Value {
    const kernel = graph.constant(
      [width, 1, 1, taps],
      weights.get(`${name}.depthwise_conv.weight`, [width, 1, taps]).read,
    );
    const bias = sizes.convolution_bias ? [layers.floats(`${name}.depthwise_conv.bias`, [width])] : [];
    const statistics = ['weight', 'bias', 'running_mean', 'running_var'].map((part) =>
      layers.floats(`${name}.norm.${part}`, [width]),
    );
    const side = (taps - 1) / 2;
    const image = graph.op('Transpose', [graph.op('Reshape', [input, graph.ints(0, 1, -1, width)])], {
      perm: CHANNELS_FIRST,
    });
    const convolved = graph.op('Conv', [image, kernel, ...bias], { group: width, pads: [0, side, 0, side] });
    const normed = graph.op('BatchNormalization', [convolved, ...statistics], {
      epsilon: { float: BATCH_NORM_EPSILON },
    });
    return graph.op('Reshape', [graph.op('Transpose', [normed], { perm: CHANNELS_LAST }), graph.ints(0, -1, width)]);
  }

  function convolution(input: Value, name: string): Value {
    const unpadded = graph.op('Mul', [gated(input, `${name}.pointwise_conv1`), real]);
    return layers.linear(
      silu(depthwise(unpadded, name)),
      `${name}.pointwise_conv2`,
      [width, width, 1],
      sizes.convolution_bias,
    );
  }

  for (let index = 0; index < sizes.num_hidden_layers; index++) {
    const layer = `encoder.layers.${index}`;
    const normed = (part: string): Value => norm(x, `${layer}.norm_${part}`);
    x = graph.op('Add', [x, halfFeedForward(normed('feed_forward1'), `${layer}.feed_forward1`)]);
    x = graph.op('Add', [x, attention.attend(normed('self_att'), `${layer}.self_attn`)]);
    x = graph.op('Add', [x, convolution(normed('conv'), `${layer}.conv`)]);
    x = graph.op('Add', [x, halfFeedForward(normed('feed_forward2'), `${layer}.feed_forward2`)]);
    x = normed('out');
  }
  const projected = layers.linear(x, 'encoder_projector', [config.decoder_hidden_size, width]);
  graph.output('outputs', graph.op('Transpose', [projected], { perm: [0, 2, 1] }));
  graph.output('lengths', lengths, 'int64');
  return graph;
}

/** From [batch, mel bins, frames] to [batch, fewer frames, width]. Each stage halves both the frames and the bins. */
function subsample(graph: OnnxGraph, weights: Weights, sizes: EncoderSizes, features: Value): Value {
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

  const image = graph.op('Unsqueeze', [graph.op('Transpose', [features], { perm: [0, 2, 1] }), graph.ints(1)]);
  let x = graph.op('Relu', [convolve(image, 0, [1, 3, 3], halving)]);
  for (let stage = 1; stage < Math.log2(factor); stage++) {
    const halved = convolve(x, 3 * stage - 1, [1, 3, 3], { ...halving, group: channels });
    x = graph.op('Relu', [convolve(halved, 3 * stage, [channels, 1, 1])]);
  }
  const flat = graph.op('Reshape', [graph.op('Transpose', [x], { perm: [0, 2, 1, 3] }), graph.ints(0, 0, -1)]);
  const inputs = channels * Math.ceil(sizes.num_mel_bins / factor);
  const projected = layers.linear(flat, 'encoder.subsampling.linear', [width, inputs]);
  return sizes.scale_input ? graph.op('Mul', [projected, graph.float(Math.sqrt(width))]) : projected;
}

/** [batch, frames, 1]: 1 for a frame of the utterance, and 0 for padding. `frames` is a tensor of one element. */
function realFrames(graph: OnnxGraph, frames: Value, lengths: Value): Value {
  const positions = graph.op('Range', [graph.int(0), graph.op('Squeeze', [frames]), graph.int(1)]);
  const isReal = graph.op('Less', [positions, graph.op('Unsqueeze', [lengths, graph.ints(1)])]);
  return graph.op('Unsqueeze', [graph.op('Cast', [isReal], { to: ELEMENT_TYPE.float32 }), graph.ints(2)]);
}
