import type { Int8Matrix } from '../convert/converter.js';
import { ELEMENT_TYPE, OnnxGraph, type Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import { type Architecture, BY_HEAD, BY_HEAD_TIME_LAST, WhisperLayers } from './architecture.js';
import type { Generation } from './generation.js';

const MASKED = -1e9;
const SUPPRESSED = -1e4;

/**
 * One step of a decode: from new tokens to the logits of the next. sherpa-onnx fixes the order of the inputs and
 * outputs, but passes the caches on without looking, so the self-attention cache holds only the tokens so far.
 */
export function buildDecoder(config: Architecture, generation: Generation, weights: Weights): OnnxGraph {
  const { d_model: width, decoder_attention_heads: heads, vocab_size: vocabulary } = config;
  const graph = new OnnxGraph('decoder');
  const layers = new WhisperLayers(graph, weights, width);

  const tokens = graph.input('tokens', 'int64', 2);
  const selfCaches = { k: graph.input('self_k', 'float32', 4), v: graph.input('self_v', 'float32', 4) };
  const crossCaches = { k: graph.input('cross_k', 'float32', 5), v: graph.input('cross_v', 'float32', 5) };
  const offset = graph.input('offset', 'int64', 1);

  const start = graph.op('Squeeze', [offset]);
  const end = graph.op('Add', [start, graph.op('Size', [tokens])]);
  const positions = graph.op('Range', [start, end, graph.int(1)]);
  const everyPosition = graph.op('Range', [graph.int(0), end, graph.int(1)]);
  const isAhead = graph.op('Greater', [everyPosition, graph.op('Unsqueeze', [positions, graph.ints(1)])]);
  const causalMask = graph.op('Where', [isAhead, graph.float(MASKED), graph.float(0)]);

  // The first step gets caches of the full length, filled with zeros.
  const past = (cache: Value): Value => graph.op('Slice', [cache, graph.ints(0), offset, graph.ints(2)]);
  const pastCaches = { k: past(selfCaches.k), v: past(selfCaches.v) };
  const nextCaches: Record<'k' | 'v', Value[]> = { k: [], v: [] };
  const alignments: Value[] = [];
  const ofLayer = (cache: Value, index: number): Value => graph.op('Gather', [cache, graph.int(index)]);

  /** Reads the int8 table that also gives the logits, where a float copy would be two thirds of the file. */
  function embed({ levels, scales }: Int8Matrix): Value {
    const columns = graph.op('Gather', [levels, tokens], { axis: 1 });
    const floats = graph.op('Cast', [columns], { to: ELEMENT_TYPE.float32 });
    const scaled = graph.op('Mul', [floats, graph.op('Gather', [scales, tokens])]);
    const positionTable = layers.floats('decoder.embed_positions.weight', [config.max_target_positions, width]);
    const embedded = graph.op('Transpose', [scaled], { perm: [1, 2, 0] });
    return graph.op('Add', [embedded, graph.op('Gather', [positionTable, positions])]);
  }

  function score(normed: Value, name: string, keys: Value): Value {
    const queries = graph.op('Mul', [layers.project(normed, `${name}.q_proj`), graph.float((width / heads) ** -0.5)]);
    return graph.op('MatMul', [layers.splitHeads(queries, heads, BY_HEAD), keys]);
  }

  function mix(attention: Value, name: string, values: Value): Value {
    return layers.project(layers.joinHeads(graph.op('MatMul', [attention, values])), `${name}.out_proj`);
  }

  function selfAttention(x: Value, index: number): Value {
    const name = `decoder.layers.${index}.self_attn`;
    const normed = layers.norm(x, `${name}_layer_norm`);
    const extend = (part: 'k' | 'v', order: readonly number[]): Value => {
      const added = layers.project(normed, `${name}.${part}_proj`);
      const all = graph.op('Concat', [ofLayer(pastCaches[part], index), added], { axis: 1 });
      nextCaches[part].push(all);
      return layers.splitHeads(all, heads, order);
    };
    const scores = graph.op('Add', [score(normed, name, extend('k', BY_HEAD_TIME_LAST)), causalMask]);
    return graph.op('Add', [x, mix(graph.op('Softmax', [scores]), name, extend('v', BY_HEAD))]);
  }

  function crossAttention(x: Value, index: number): Value {
    const name = `decoder.layers.${index}.encoder_attn`;
    const scores = score(layers.norm(x, `${name}_layer_norm`), name, ofLayer(crossCaches.k, index));
    const attention = graph.op('Softmax', [scores]);
    const aligned = generation.alignmentHeads.filter(([layer]) => layer === index).map(([, head]) => head);
    if (aligned.length > 0) alignments.push(graph.op('Gather', [attention, graph.ints(...aligned)], { axis: 1 }));
    return graph.op('Add', [x, mix(attention, name, ofLayer(crossCaches.v, index))]);
  }

  /** sherpa-onnx takes the likeliest token as it is, so the graph has to rule out those that are never written. */
  function suppression(): Value {
    const bias = new Float32Array(vocabulary);
    for (const token of generation.suppressed) bias[token] = SUPPRESSED;
    return graph.constant([vocabulary], () => bias);
  }

  const table = (name: string): Int8Matrix => layers.matrix(weights.get(`${name}.weight`, [vocabulary, width]));
  // Of two tied tensors only one is saved, and it may be either.
  const tableName =
    weights.has('proj_out.weight') && !weights.has('decoder.embed_tokens.weight') ? 'proj_out' : 'decoder.embed_tokens';
  const inputTable = table(tableName);
  const outputTable = config.tie_word_embeddings ? inputTable : table('proj_out');

  let x = embed(inputTable);
  for (let index = 0; index < config.decoder_layers; index++) {
    x = crossAttention(selfAttention(x, index), index);
    x = layers.feedForward(x, `decoder.layers.${index}`, config.decoder_ffn_dim);
  }
  const last = layers.norm(graph.op('Gather', [x, graph.ints(-1)], { axis: 1 }), 'decoder.layer_norm');
  graph.output('logits', layers.multiply(last, outputTable, suppression()));
  graph.output('next_k', layers.stack(nextCaches.k));
  graph.output('next_v', layers.stack(nextCaches.v));
  graph.output('attention', graph.op('Concat', alignments, { axis: 1 }));
  return graph;
}
