// A stand-in for CAM++ that needs no download, and two voices that it tells apart.
import { execFileSync } from 'node:child_process';
import { OnnxGraph } from '../../src/models/convert/onnx-graph.js';
import { type Clip, SAMPLE_RATE } from './speech.js';

/** Ends every vector, so that a test can search for one. */
export const VECTOR_MARK = 0.007319;

/** A real speaker model to sherpa-onnx. Its vector begins near (1, 0) for a `muffled` voice, and (0, 1) for any other. */
export async function writeSpeakerModel(path: string) {
  const graph = new OnnxGraph('brightness');
  const features = graph.input('x', 'float32', 3);
  const highBands = graph.op('Unsqueeze', [graph.slice(features, 2, 74, 79), [1]]);
  const bright = graph.op('Add', [graph.op('Flatten', [graph.op('GlobalAveragePool', [highBands])]), graph.float(11)]);
  const voice = graph.op('Softmax', [graph.op('Concat', [graph.op('Neg', [bright]), bright], { axis: 1 })]);
  const mark = graph.op('Add', [graph.op('Mul', [bright, graph.float(0)]), graph.float(VECTOR_MARK)]);
  graph.output('embedding', graph.op('Concat', [voice, mark], { axis: 1 }));
  graph.describe({
    framework: '3d-speaker',
    language: 'none',
    url: 'none',
    sample_rate: SAMPLE_RATE,
    output_dim: 3,
    normalize_samples: 1,
  });
  await graph.write(path, () => {});
}

/** The clip with nothing above 5 kHz. */
export const muffled = ({ path }: Clip) => execFileSync('sox', ['-R', path, '-t', 's16', '-', 'sinc', '-5000']);
