// Whisper's two graphs, and the layers that they share.
import { type Int8Matrix, Network } from '../convert/converter.js';
import type { OnnxGraph, Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import type { Architecture, Generation } from './architecture.js';

/** The encoder's positions for 30 s. */
const AUDIO_POSITIONS = 1500;
const MASKED = -1e9;
const SUPPRESSED = -1e4;
/** Orders for `transpose`, from [1, time, head, channel]. */
const BY_HEAD = [0, 2, 1, 3];
const BY_HEAD_TIME_LAST = [0, 2, 3, 1];

class WhisperNetwork extends Network {
  norm(x: Value, name: string): Value {
    const gainAndBias = ['weight', 'bias'].map((part) => this.floats(`${name}.${part}`, [this.width]));
    return this.op('LayerNormalization', [x, ...gainAndBias]);
  }

  /** One of attention's square matrices. Whisper's keys have no bias. */
  project(x: Value, name: string): Value {
    return this.linear(x, name, [this.width, this.width], !name.endsWith('.k_proj'));
  }

  /** The second half of a transformer layer, with its residual. */
  feedForward(x: Value, layer: string, hiddenWidth: number): Value {
    const wide = this.linear(this.norm(x, `${layer}.final_layer_norm`), `${layer}.fc1`, [hiddenWidth, this.width]);
    const narrow = this.linear(this.fusedOp('Gelu', [wide]), `${layer}.fc2`, [this.width, hiddenWidth]);
    return this.op('Add', [x, narrow]);
  }

  /** Takes [1, time, width]. */
  splitHeads(x: Value, heads: number, order: readonly number[]): Value {
    return this.transpose(this.op('Reshape', [x, [1, -1, heads, this.width / heads]]), order);
  }

  /** Takes [1, head, time, channel]. */
  joinHeads(x: Value): Value {
    return this.op('Reshape', [this.transpose(x, BY_HEAD), [1, -1, this.width]]);
  }
}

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

/**
 * One step of a decode: from new tokens to the logits of the next. sherpa-onnx fixes the order of the inputs and
 * outputs, but passes the caches on without looking, so the self-attention cache holds only the tokens so far.
 */
export function buildDecoder(config: Architecture, generation: Generation, weights: Weights): OnnxGraph {
  const { d_model: width, decoder_attention_heads: heads, vocab_size: vocabulary } = config;
  const net = new WhisperNetwork('decoder', weights, width);

  const tokens = net.input('tokens', 'int64', 2);
  const selfCaches = { k: net.input('self_k', 'float32', 4), v: net.input('self_v', 'float32', 4) };
  const crossCaches = { k: net.input('cross_k', 'float32', 5), v: net.input('cross_v', 'float32', 5) };
  const offset = net.input('offset', 'int64', 1);

  const start = net.op('Squeeze', [offset]);
  const end = net.op('Add', [start, net.op('Size', [tokens])]);
  const positions = net.op('Range', [start, end, 1]);
  const everyPosition = net.op('Range', [0, end, 1]);
  const isAhead = net.op('Greater', [everyPosition, net.op('Unsqueeze', [positions, [1]])]);
  const causalMask = net.op('Where', [isAhead, net.float(MASKED), net.float(0)]);

  // The first step gets caches of the full length, filled with zeros.
  const past = (cache: Value): Value => net.op('Slice', [cache, [0], offset, [2]]);
  const pastCaches = { k: past(selfCaches.k), v: past(selfCaches.v) };
  const nextCaches: Record<'k' | 'v', Value[]> = { k: [], v: [] };
  const alignments: Value[] = [];
  const ofLayer = (cache: Value, index: number): Value => net.op('Gather', [cache, index]);

  /** Reads the int8 table that also gives the logits, where a float copy would be two thirds of the file. */
  function embed({ levels, scales }: Int8Matrix): Value {
    const columns = net.op('Gather', [levels, tokens], { axis: 1 });
    const floats = net.cast(columns, 'float32');
    const scaled = net.op('Mul', [floats, net.op('Gather', [scales, tokens])]);
    const positionTable = net.floats('decoder.embed_positions.weight', [config.max_target_positions, width]);
    const embedded = net.transpose(scaled, [1, 2, 0]);
    return net.op('Add', [embedded, net.op('Gather', [positionTable, positions])]);
  }

  function score(normed: Value, name: string, keys: Value): Value {
    const queries = net.op('Mul', [net.project(normed, `${name}.q_proj`), net.float((width / heads) ** -0.5)]);
    return net.op('MatMul', [net.splitHeads(queries, heads, BY_HEAD), keys]);
  }

  function mix(attention: Value, name: string, values: Value): Value {
    return net.project(net.joinHeads(net.op('MatMul', [attention, values])), `${name}.out_proj`);
  }

  function selfAttention(x: Value, index: number): Value {
    const name = `decoder.layers.${index}.self_attn`;
    const normed = net.norm(x, `${name}_layer_norm`);
    const extend = (part: 'k' | 'v', order: readonly number[]): Value => {
      const added = net.project(normed, `${name}.${part}_proj`);
      const all = net.op('Concat', [ofLayer(pastCaches[part], index), added], { axis: 1 });
      nextCaches[part].push(all);
      return net.splitHeads(all, heads, order);
    };
    const scores = net.op('Add', [score(normed, name, extend('k', BY_HEAD_TIME_LAST)), causalMask]);
    return net.op('Add', [x, mix(net.op('Softmax', [scores]), name, extend('v', BY_HEAD))]);
  }

  function crossAttention(x: Value, index: number): Value {
    const name = `decoder.layers.${index}.encoder_attn`;
    const scores = score(net.norm(x, `${name}_layer_norm`), name, ofLayer(crossCaches.k, index));
    const attention = net.op('Softmax', [scores]);
    const aligned = generation.alignmentHeads.filter(([layer]) => layer === index).map(([, head]) => head);
    if (aligned.length > 0) alignments.push(net.op('Gather', [attention, aligned], { axis: 1 }));
    return net.op('Add', [x, mix(attention, name, ofLayer(crossCaches.v, index))]);
  }

  /** sherpa-onnx takes the likeliest token as it is, so the graph has to rule out those that are never written. */
  function suppression(): Value {
    const bias = new Float32Array(vocabulary);
    for (const token of generation.suppressed) bias[token] = SUPPRESSED;
    return net.constant([vocabulary], () => bias);
  }

  const table = (name: string): Int8Matrix => net.matrix(weights.get(`${name}.weight`, [vocabulary, width]));
  // Of two tied tensors only one is saved, and it may be either.
  const tableName =
    weights.has('proj_out.weight') && !weights.has('decoder.embed_tokens.weight') ? 'proj_out' : 'decoder.embed_tokens';
  const inputTable = table(tableName);
  const outputTable = config.tie_word_embeddings ? inputTable : table('proj_out');

  let x = embed(inputTable);
  for (let index = 0; index < config.decoder_layers; index++) {
    x = crossAttention(selfAttention(x, index), index);
    x = net.feedForward(x, `decoder.layers.${index}`, config.decoder_ffn_dim);
  }
  const last = net.norm(net.op('Gather', [x, [-1]], { axis: 1 }), 'decoder.layer_norm');
  net.output('logits', net.multiply(last, outputTable, suppression()));
  net.output('next_k', net.stack(nextCaches.k));
  net.output('next_v', net.stack(nextCaches.v));
  net.output('attention', net.op('Concat', alignments, { axis: 1 }));
  return net;
}
