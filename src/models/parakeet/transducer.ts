// The two small graphs, which sherpa-onnx runs once for each token. It passes inputs and outputs by their order.
import { Network } from '../convert/converter.js';
import type { OnnxGraph, Value } from '../convert/onnx-graph.js';
import type { Weights } from '../convert/safetensors.js';
import type { Architecture } from './architecture.js';

/** One step of the LSTM, written as plain products so that it is quantized like the rest. */
export function buildDecoder(config: Architecture, weights: Weights): OnnxGraph {
  const width = config.decoder_hidden_size;
  // The embeddings are read a row at a time, so most of them can stay on disk.
  const net = new Network('decoder', weights, width, { separateWeights: true });
  const token = net.input('targets', 'int32', 2);
  const length = net.input('target_length', 'int32', 1);
  const states = { hidden: net.input('hidden', 'float32', 3), cell: net.input('cell', 'float32', 3) };
  const next: Record<keyof typeof states, Value[]> = { hidden: [], cell: [] };

  function step(x: Value, layer: number): Value {
    const previous = (state: Value): Value => net.op('Gather', [state, layer]);
    const project = (input: Value, part: string): Value => {
      const matrix = net.matrix(weights.get(`decoder.lstm.weight_${part}_l${layer}`, [4 * width, width]));
      return net.multiply(input, matrix, net.floats(`decoder.lstm.bias_${part}_l${layer}`, [4 * width]));
    };
    const gates = net.op('Add', [project(x, 'ih'), project(previous(states.hidden), 'hh')]);
    // PyTorch's order of the gates is input, forget, cell and output.
    const gate = (index: number, activation: string): Value =>
      net.op(activation, [net.slice(gates, 1, index * width, (index + 1) * width)]);
    const added = net.op('Mul', [gate(0, 'Sigmoid'), gate(2, 'Tanh')]);
    const cell = net.op('Add', [net.op('Mul', [gate(1, 'Sigmoid'), previous(states.cell)]), added]);
    const hidden = net.op('Mul', [gate(3, 'Sigmoid'), net.op('Tanh', [cell])]);
    next.hidden.push(hidden);
    next.cell.push(cell);
    return hidden;
  }

  const embeddings = net.floats('decoder.embedding.weight', [config.vocab_size, width]);
  let x = net.op('Gather', [embeddings, net.op('Reshape', [token, [-1]])]);
  for (let layer = 0; layer < config.num_decoder_layers; layer++) x = step(x, layer);
  const projected = net.linear(x, 'decoder.decoder_projector', [width, width]);
  net.output('outputs', net.op('Unsqueeze', [projected, [2]]));
  net.output('lengths', length, 'int32');
  net.output('next_hidden', net.stack(next.hidden));
  net.output('next_cell', net.stack(next.cell));
  return net;
}

/** Scores each token, and then each duration. Both inputs were projected by their own graphs, once and not each step. */
export function buildJoiner(config: Architecture, weights: Weights): OnnxGraph {
  const width = config.decoder_hidden_size;
  const scores = config.vocab_size + config.durations.length;
  const net = new Network('joiner', weights, width);
  const inputs = ['encoder_outputs', 'decoder_outputs'].map((name) => net.input(name, 'float32', 3));
  const joined = net.op('Relu', [net.op('Reshape', [net.op('Add', inputs), [-1, 1, 1, width]])]);
  const logits = net.linear(joined, 'joint.head', [scores, width]);
  net.output('outputs', logits, 'float32', [null, 1, 1, scores]);
  return net;
}
