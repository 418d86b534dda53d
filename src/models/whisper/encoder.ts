import type { OnnxGraph, Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import { type Architecture, AUDIO_POSITIONS, BY_HEAD, BY_HEAD_TIME_LAST, WhisperNetwork } from './architecture.js';

/**
 * From a spectrogram of [1, mel bins, frames] to the keys and values that the decoder attends to. It takes any number of
 * frames up to 30 s, so a short clip costs less.
 */
export function buildEncoder(config: Architecture, weights: Weights): OnnxGraph {
  const width = config.d_model;
  const net = new WhisperNetwork('encoder', weights, width);

  function convolve(x: Value, name: string, channels: number, stride: number): Value {
    const kernel = net.floats(`${name}.weight`, [width, channels, 3]);
    const bias = net.floats(`${name}.bias`, [width]);
    return net.fusedOp('Gelu', [net.op('Conv', [x, kernel, bias], { pads: [1, 1], strides: [stride] })]);
  }

  function embed(mel: Value): Value {
    const halved = convolve(convolve(mel, 'encoder.conv1', config.num_mel_bins, 1), 'encoder.conv2', width, 2);
    const x = net.transpose(halved, [0, 2, 1]);
    const positions = net.floats('encoder.embed_positions.weight', [AUDIO_POSITIONS, width]);
    const length = net.op('Shape', [x], { start: 1, end: 2 });
    return net.op('Add', [x, net.op('Slice', [positions, [0], length])]);
  }

  function selfAttention(x: Value, name: string): Value {
    const normed = net.norm(x, `${name}_layer_norm`);
    const projections = ['q', 'k', 'v'].map((part) => net.project(normed, `${name}.${part}_proj`));
    const mixed = net.fusedOp('MultiHeadAttention', projections, { num_heads: config.encoder_attention_heads });
    return net.op('Add', [x, net.project(mixed, `${name}.out_proj`)]);
  }

  /** Laid out as the decoder multiplies it, so that no step of a decode has to transpose it. */
  function crossCache(audio: Value, projection: string, order: readonly number[]): Value {
    const perLayer = Array.from({ length: config.decoder_layers }, (_, index) => {
      const projected = net.project(audio, `decoder.layers.${index}.encoder_attn.${projection}`);
      return net.splitHeads(projected, config.decoder_attention_heads, order);
    });
    return net.stack(perLayer);
  }

  let x = embed(net.input('mel', 'float32', 3));
  for (let index = 0; index < config.encoder_layers; index++) {
    const layer = `encoder.layers.${index}`;
    x = net.feedForward(selfAttention(x, `${layer}.self_attn`), layer, config.encoder_ffn_dim);
  }
  const audio = net.norm(x, 'encoder.layer_norm');
  net.output('cross_k', crossCache(audio, 'k_proj', BY_HEAD_TIME_LAST));
  net.output('cross_v', crossCache(audio, 'v_proj', BY_HEAD));
  return net;
}
