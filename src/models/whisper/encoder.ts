import { OnnxGraph, type Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import { type Architecture, AUDIO_POSITIONS, BY_HEAD, BY_HEAD_TIME_LAST, WhisperLayers } from './architecture.js';

/**
 * From a spectrogram of [1, mel bins, frames] to the keys and values that the decoder attends to. It takes any number of
 * frames up to 30 s, so a short clip costs less.
 */
export function buildEncoder(config: Architecture, weights: Weights): OnnxGraph {
  const width = config.d_model;
  const graph = new OnnxGraph('encoder');
  const layers = new WhisperLayers(graph, weights, width);

  function convolve(x: Value, name: string, channels: number, stride: number): Value {
    const kernel = layers.floats(`${name}.weight`, [width, channels, 3]);
    const bias = layers.floats(`${name}.bias`, [width]);
    return graph.fusedOp('Gelu', [graph.op('Conv', [x, kernel, bias], { pads: [1, 1], strides: [stride] })]);
  }

  function embed(mel: Value): Value {
    const halved = convolve(convolve(mel, 'encoder.conv1', config.num_mel_bins, 1), 'encoder.conv2', width, 2);
    const x = graph.op('Transpose', [halved], { perm: [0, 2, 1] });
    const positions = layers.floats('encoder.embed_positions.weight', [AUDIO_POSITIONS, width]);
    const length = graph.op('Shape', [x], { start: 1, end: 2 });
    return graph.op('Add', [x, graph.op('Slice', [positions, graph.ints(0), length])]);
  }

  function selfAttention(x: Value, name: string): Value {
    const normed = layers.norm(x, `${name}_layer_norm`);
    const projections = ['q', 'k', 'v'].map((part) => layers.project(normed, `${name}.${part}_proj`));
    const mixed = graph.fusedOp('MultiHeadAttention', projections, { num_heads: config.encoder_attention_heads });
    return graph.op('Add', [x, layers.project(mixed, `${name}.out_proj`)]);
  }

  /** Laid out as the decoder multiplies it, so that no step of a decode has to transpose it. */
  function crossCache(audio: Value, projection: string, order: readonly number[]): Value {
    const perLayer = Array.from({ length: config.decoder_layers }, (_, index) => {
      const projected = layers.project(audio, `decoder.layers.${index}.encoder_attn.${projection}`);
      return layers.splitHeads(projected, config.decoder_attention_heads, order);
    });
    return layers.stack(perLayer);
  }

  let x = embed(graph.input('mel', 'float32', 3));
  for (let index = 0; index < config.encoder_layers; index++) {
    const layer = `encoder.layers.${index}`;
    x = layers.feedForward(selfAttention(x, `${layer}.self_attn`), layer, config.encoder_ffn_dim);
  }
  const audio = layers.norm(x, 'encoder.layer_norm');
  graph.output('cross_k', crossCache(audio, 'k_proj', BY_HEAD_TIME_LAST));
  graph.output('cross_v', crossCache(audio, 'v_proj', BY_HEAD));
  return graph;
}
