// Weights become int8, with one scale for each output. On x86 without VNNI, ONNX Runtime multiplies the weights of
// inputs 2n and 2n + 1 by uint8 activations and adds the two products in 16 bits, which saturate. So the scale is chosen
// to keep each such pair's sum within 128, as well as each weight within 127. That is exact on every processor, and
// finer than the usual remedy of seven bits.
import type { Weight } from './safetensors.js';

const ROWS_PER_READ = 1024;
/** Rows that are transposed together, so that each cache line is written once or twice and not 64 times. */
const ROWS_PER_TILE = 32;
/** Rounding two weights can add 1 to their sum, and 255 × 128 still fits. */
const MAX_LEVEL = 127;

/** Turns a matrix of [outputs, inputs] into int8 of [inputs, outputs], as ONNX multiplies, and fills in `scales`. */
export async function quantize(matrix: Weight, scales: Float32Array): Promise<Int8Array> {
  const [outputs = 0, inputs = 0] = matrix.shape;
  const levels = new Int8Array(inputs * outputs);
  const tile = new Int8Array(ROWS_PER_TILE * inputs);
  for (let first = 0; first < outputs; first += ROWS_PER_READ) {
    const end = Math.min(outputs, first + ROWS_PER_READ);
    const rows = await matrix.read(first * inputs, (end - first) * inputs);
    for (let top = first; top < end; top += ROWS_PER_TILE) {
      const count = Math.min(ROWS_PER_TILE, end - top);
      for (let row = 0; row < count; row++) {
        const start = (top - first + row) * inputs;
        scales[top + row] = quantizeRow(rows.subarray(start, start + inputs), tile.subarray(row), count);
      }
      for (let i = 0; i < inputs; i++) levels.set(tile.subarray(i * count, (i + 1) * count), i * outputs + top);
    }
  }
  return levels;
}

/** Writes a level to every `stride`th place of `column`, and gives the scale. */
function quantizeRow(values: Float32Array, column: Int8Array, stride: number): number {
  // A row of zeros must not get a scale of zero.
  let peak = 1e-9;
  for (let i = 0; i < values.length; i += 2) {
    const even = values[i] as number;
    const odd = values[i + 1] ?? 0;
    const largest = Math.max(Math.abs(even), Math.abs(odd), Math.abs(even + odd));
    if (largest > peak) peak = largest;
  }
  const scale = Math.fround(peak / MAX_LEVEL);
  for (let i = 0; i < values.length; i++) column[i * stride] = Math.floor((values[i] as number) / scale + 0.5);
  return scale;
}
