// The two small graphs, which sherpa-onnx runs once for each token. It passes inputs and outputs by their order.
import { Layers } from '../convert/converter.js';
import { OnnxGraph, type Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import type { Architecture } from './architecture.js';

/** One step of the LSTM, written as plain products so that it is quantized like the rest. */
export function buildDecoder(config: Architecture, weights: Weights): OnnxGraph {
  const width = config.decoder_hidden_size;
  // The embeddings are read a row at a time, so most of them can stay on disk.
  const graph = new OnnxGraph('decoder', { separateWeights: true });
  const layers = new Layers(graph, weights, width);
  const token = graph.input('targets', 'int32', 2);
  const length = graph.input('target_length', 'int32', 1);
  const states = { hidden: graph.input('hidden', 'float32', 3), cell: graph.input('cell', 'float32', 3) };
  const next: Record<keyof typeof states, Value[]> = { hidden: [], cell: [] };

  function step(x: Value, layer: number): Value {
    const previous = (state: Value): Value => graph.op('Gather', [state, graph.int(layer)]);
    const project = (input: Value, part: string): Value => {
      const matrix = layers.matrix(weights.get(`decoder.lstm.weight_${part}_l${layer}`, [4 * width, width]));
      return layers.multiply(input, matrix, layers.floats(`decoder.lstm.bias_${part}_l${layer}`, [4 * width]));
    };
    const gates = graph.op('Add', [project(x, 'ih'), project(previous(states.hidden), 'hh')]);
    // PyTorch's order of the gates is input, forget, cell and output.
    const gate = (index: number, activation: string): Value =>
      graph.op(activation, [graph.slice(gates, 1, index * width, (index + 1) * width)]);
    const added = graph.op('Mul', [gate(0, 'Sigmoid'), gate(2, 'Tanh')]);
    const cell = graph.op('Add', [graph.op('Mul', [gate(1, 'Sigmoid'), previous(states.cell)]), added]);
    const hidden = graph.op('Mul', [gate(3, 'Sigmoid'), graph.op('Tanh', [cell])]);
    next.hidden.push(hidden);
    next.cell.push(cell);
    return hidden;
  }

  const embeddings = layers.floats('decoder.embedding.weight', [config.vocab_size, width]);
  let x = graph.op('Gather', [embeddings, graph.op('Reshape', [token, graph.ints(-1)])]);
  for (let layer = 0; layer < config.num_decoder_layers; layer++) x = step(x, layer);
  const projected = layers.linear(x, 'decoder.decoder_projector', [width, width]);
  graph.output('outputs', graph.op('Unsqueeze', [projected, graph.ints(2)]));
  graph.output('lengths', length, 'int32');
  graph.output('next_hidden', layers.stack(next.hidden));
  graph.output('next_cell', layers.stack(next.cell));
  return graph;
}

/** Scores each token, and then each duration. Both inputs were projected by their own graphs, once and not each step. */
export function buildJoiner(config: Architecture, weights: Weights): OnnxGraph {
  const width = config.decoder_hidden_size;
  const scores = config.vocab_size + config.durations.length;
  const graph = new OnnxGraph('joiner');
  const inputs = ['encoder_outputs', 'decoder_outputs'].map((name) => graph.input(name, 'float32', 3));
  const joined = graph.op('Relu', [graph.op('Reshape', [graph.op('Add', inputs), graph.ints(-1, 1, 1, width)])]);
  const logits = new Layers(graph, weights, width).linear(joined, 'joint.head', [scores, width]);
  graph.output('outputs', logits, 'float32', [null, 1, 1, scores]);
  return graph;
}
