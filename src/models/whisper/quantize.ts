import type { Weight } from './safetensors.js';

const ROWS_PER_READ = 1024;
/**
 * Seven bits. On x86 without VNNI, ONNX Runtime adds two products of a weight and a uint8 in 16 bits. Levels of up to
 * 127 overflow that sum, and Whisper then loops and mishears.
 */
const MAX_LEVEL = 63;

/**
 * Turns a matrix of [outputs, inputs] into int8 of [inputs, outputs], which is how ONNX multiplies.
 * Each output has its own scale, which is written to `scales`.
 */
export async function quantize(matrix: Weight, scales: Float32Array): Promise<Int8Array> {
  const [outputs = 0, inputs = 0] = matrix.shape;
  const levels = new Int8Array(inputs * outputs);
  for (let first = 0; first < outputs; first += ROWS_PER_READ) {
    const count = Math.min(ROWS_PER_READ, outputs - first);
    const rows = await matrix.read(first * inputs, count * inputs);
    for (let row = 0; row < count; row++) {
      const values = rows.subarray(row * inputs, (row + 1) * inputs);
      scales[first + row] = quantizeRow(values, levels.subarray(first + row), outputs);
    }
  }
  return levels;
}

/** Writes a level to every `stride`th place of `column`, and gives the scale. */
function quantizeRow(values: Float32Array, column: Int8Array, stride: number): number {
  // A row of zeros must not get a scale of zero.
  let peak = 1e-9;
  for (let i = 0; i < values.length; i++) peak = Math.max(peak, Math.abs(values[i] as number));
  const scale = Math.fround(peak / MAX_LEVEL);
  for (let i = 0; i < values.length; i++) column[i * stride] = Math.round((values[i] as number) / scale);
  return scale;
}
