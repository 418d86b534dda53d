import { Network } from '../convert/converter.js';
import { ABSENT, type OnnxGraph, type Value } from '../convert/onnx-graph.js';
import { rowsOf, type Weights } from '../convert/safetensors.js';
import type { Architecture, EncoderSizes } from './architecture.js';
import { relativeAttention } from './attention.js';

const BATCH_NORM = { epsilon: { float: 1e-5 } };
/** Orders for `transpose`, between [batch, 1, time, channel] and the [batch, channel, 1, time] of a convolution. */
const CHANNELS_FIRST = [0, 3, 1, 2];
const CHANNELS_LAST = [0, 2, 3, 1];

/**
 * From normalized log-mel features of [batch, mel bins, frames] to what the joiner takes. Belay's engine sends one
 * utterance, and sherpa-onnx's server pads several to one length.
 */
export function buildEncoder(config: Architecture, weights: Weights): OnnxGraph {
  const sizes = config.encoder_config;
  const { hidden_size: width, intermediate_size: wide, conv_kernel_size: taps, subsampling_factor: factor } = sizes;
  const net = new Network('encoder', weights, width, { separateWeights: true });
  const features = net.input('audio_signal', 'float32', 3);
  const featureLengths = net.input('length', 'int64', 1);

  let x = subsample(net, sizes, features);
  const frames = net.op('Shape', [x], { start: 1, end: 2 });
  const lengths = net.op('Div', [net.op('Add', [featureLengths, factor - 1]), factor]);
  const real = realFrames(net, frames, lengths);
  const attend = relativeAttention(net, sizes, frames, net.cast(lengths, 'int32'));
  const silu = (input: Value): Value => net.fusedOp('QuickGelu', [input], { alpha: { float: 1 } });

  const [ones, zeros] = [1, 0].map((value) => net.op('Expand', [net.float(value), frames])) as [Value, Value];

  /**
   * Layer normalization. ONNX Runtime's own operator for it is not vectorized, and took a tenth of a decode. Instance
   * normalization is, and does the same when each frame is taken for a channel.
   */
  function norm(input: Value, name: string): Value {
    const standard = net.op('InstanceNormalization', [input, ones, zeros]);
    const scaled = net.op('Mul', [standard, net.floats(`${name}.weight`, [width])]);
    return net.op('Add', [scaled, net.floats(`${name}.bias`, [width])]);
  }

  /** A Conformer adds half of each of its two feed-forward results. */
  function halfFeedForward(input: Value, name: string): Value {
    const hidden = silu(net.linear(input, `${name}.linear1`, [wide, width], sizes.attention_bias));
    const bias = sizes.attention_bias ? net.floats(`${name}.linear2.bias`, [width]) : undefined;
    const matrix = net.matrix(weights.get(`${name}.linear2.weight`, [width, wide]), 0.5);
    return net.multiply(hidden, matrix, bias && net.op('Mul', [bias, net.float(0.5)]));
  }

  /** A gated linear unit. Its two halves are two products, which saves copying them apart. */
  function gated(input: Value, name: string): Value {
    const matrix = weights.get(`${name}.weight`, [2 * width, width, 1]);
    const biases = sizes.convolution_bias ? net.floats(`${name}.bias`, [2 * width]) : undefined;
    const half = (first: number): Value => {
      const bias = biases ? net.slice(biases, 0, first, first + width) : ABSENT;
      return net.multiply(input, net.matrix(rowsOf(matrix, first, width)), bias);
    };
    return net.op('Mul', [half(0), net.op('Sigmoid', [half(width)])]);
  }

  /**
   * The depthwise convolution and its batch norm, which ONNX Runtime joins as it loads. It vectorizes only convolutions
   * of two dimensions, and then takes the transposes around them for free.
   */
  function depthwise(input: Value, name: string): Value {
    const { read } = weights.get(`${name}.depthwise_conv.weight`, [width, 1, taps]);
    const kernel = net.constant([width, 1, 1, taps], read);
    const bias = sizes.convolution_bias ? [net.floats(`${name}.depthwise_conv.bias`, [width])] : [];
    const statistics = ['weight', 'bias', 'running_mean', 'running_var'].map((part) =>
      net.floats(`${name}.norm.${part}`, [width]),
    );
    const side = (taps - 1) / 2;
    const image = net.transpose(net.op('Reshape', [input, [0, 1, -1, width]]), CHANNELS_FIRST);
    const convolved = net.op('Conv', [image, kernel, ...bias], { group: width, pads: [0, side, 0, side] });
    const normed = net.op('BatchNormalization', [convolved, ...statistics], BATCH_NORM);
    return net.op('Reshape', [net.transpose(normed, CHANNELS_LAST), [0, -1, width]]);
  }

  function convolution(input: Value, name: string): Value {
    const unpadded = net.op('Mul', [gated(input, `${name}.pointwise_conv1`), real]);
    const activated = silu(depthwise(unpadded, name));
    return net.linear(activated, `${name}.pointwise_conv2`, [width, width, 1], sizes.convolution_bias);
  }

  for (let index = 0; index < sizes.num_hidden_layers; index++) {
    const layer = `encoder.layers.${index}`;
    const normed = (part: string): Value => norm(x, `${layer}.norm_${part}`);
    x = net.op('Add', [x, halfFeedForward(normed('feed_forward1'), `${layer}.feed_forward1`)]);
    x = net.op('Add', [x, attend(normed('self_att'), `${layer}.self_attn`)]);
    x = net.op('Add', [x, convolution(normed('conv'), `${layer}.conv`)]);
    x = net.op('Add', [x, halfFeedForward(normed('feed_forward2'), `${layer}.feed_forward2`)]);
    x = normed('out');
  }
  const projected = net.linear(x, 'encoder_projector', [config.decoder_hidden_size, width]);
  net.output('outputs', net.transpose(projected, [0, 2, 1]));
  net.output('lengths', lengths, 'int64');
  return net;
}

/** From [batch, mel bins, frames] to [batch, fewer frames, width]. Each stage halves both the frames and the bins. */
function subsample(net: Network, sizes: EncoderSizes, features: Value): Value {
  const { hidden_size: width, subsampling_conv_channels: channels, subsampling_factor: factor } = sizes;
  const halving = { strides: [2, 2], pads: [1, 1, 1, 1] };
  const convolve = (x: Value, index: number, kernel: readonly number[], attributes = {}): Value => {
    const name = `encoder.subsampling.layers.${index}`;
    const weight = net.floats(`${name}.weight`, [channels, ...kernel]);
    return net.op('Conv', [x, weight, net.floats(`${name}.bias`, [channels])], attributes);
  };

  const image = net.op('Unsqueeze', [net.transpose(features, [0, 2, 1]), [1]]);
  let x = net.op('Relu', [convolve(image, 0, [1, 3, 3], halving)]);
  for (let stage = 1; stage < Math.log2(factor); stage++) {
    const halved = convolve(x, 3 * stage - 1, [1, 3, 3], { ...halving, group: channels });
    x = net.op('Relu', [convolve(halved, 3 * stage, [channels, 1, 1])]);
  }
  const flat = net.op('Reshape', [net.transpose(x, [0, 2, 1, 3]), [0, 0, -1]]);
  const inputs = channels * Math.ceil(sizes.num_mel_bins / factor);
  const projected = net.linear(flat, 'encoder.subsampling.linear', [width, inputs]);
  return sizes.scale_input ? net.op('Mul', [projected, net.float(Math.sqrt(width))]) : projected;
}

/** [batch, frames, 1]: 1 for a frame of the utterance, and 0 for padding. `frames` is a tensor of one element. */
function realFrames(net: Network, frames: Value, lengths: Value): Value {
  const positions = net.op('Range', [0, net.op('Squeeze', [frames]), 1]);
  const isReal = net.op('Less', [positions, net.op('Unsqueeze', [lengths, [1]])]);
  return net.op('Unsqueeze', [net.cast(isReal, 'float32'), [2]]);
}
