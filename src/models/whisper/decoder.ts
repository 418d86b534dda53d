import type { Int8Matrix } from '../convert/converter.js';
import type { OnnxGraph, Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import { type Architecture, BY_HEAD, BY_HEAD_TIME_LAST, WhisperNetwork } from './architecture.js';
import type { Generation } from './generation.js';

const MASKED = -1e9;
const SUPPRESSED = -1e4;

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
