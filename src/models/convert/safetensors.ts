// A safetensors file is the length of a JSON header, the header, and then the tensors that it lists.
import { existsSync } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { BadCheckpoint, damaged, parseJsonFile, weightFilesIn } from './checkpoint.js';

const LENGTH_BYTES = 8;
/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

const count = z.int().min(0);
const tensorSchema = z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) });
const headerSchema = z
  .looseObject({})
  .transform(({ __metadata__, ...tensors }) => tensors)
  .pipe(z.record(z.string(), tensorSchema));

/** Its offsets count from `dataStart`, where its file's header ends. */
type StoredTensor = z.output<typeof tensorSchema> & { readonly path: string; readonly dataStart: number };

/** A tensor that is still on disk. */
export interface Weight {
  readonly shape: readonly number[];
  /** Its values from `first` on, in row order, as float32. */
  read(first?: number, length?: number): Promise<Float32Array>;
}

/** `count` rows of a matrix, from row `first` on. */
export function rowsOf(matrix: Weight, first: number, count: number): Weight {
  const [, width = 0] = matrix.shape;
  return {
    shape: [count, width],
    read: (from = 0, length = count * width) => matrix.read(first * width + from, length),
  };
}

function fromFloat16(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 0x1f;
  const fraction = (bits & 0x3ff) / 1024;
  if (exponent === 0x1f) return Number.NaN;
  return exponent === 0 ? sign * fraction * 2 ** -14 : sign * (1 + fraction) * 2 ** (exponent - 15);
}

const FLOAT16_VALUES = Float32Array.from({ length: 0x10000 }, (_, bits) => fromFloat16(bits));
/** A bfloat16 is the upper half of a float32. */
const BFLOAT16_VALUES = new Float32Array(Uint32Array.from({ length: 0x10000 }, (_, bits) => bits << 16).buffer);

function widen(stored: ArrayBuffer, valueOfBits: Float32Array): Float32Array {
  const halves = new Uint16Array(stored);
  const values = new Float32Array(halves.length);
  for (let i = 0; i < values.length; i++) values[i] = valueOfBits[halves[i] as number] as number;
  return values;
}

const FORMATS = new Map<string, { bytes: number; decode(stored: ArrayBuffer): Float32Array }>([
  ['F32', { bytes: 4, decode: (stored) => new Float32Array(stored) }],
  ['F16', { bytes: 2, decode: (stored) => widen(stored, FLOAT16_VALUES) }],
  ['BF16', { bytes: 2, decode: (stored) => widen(stored, BFLOAT16_VALUES) }],
]);

/** A checkpoint's tensors. Only their headers are held in memory. */
export interface Weights {
  has(name: string): boolean;
  /** `shape` is what the checkpoint's configuration calls for. */
  get(name: string, shape: readonly number[]): Weight;
}

export async function openWeights(checkpoint: string): Promise<Weights> {
  const headers = await Promise.all(weightFilesIn(checkpoint).map((file) => readHeader(join(checkpoint, file))));
  // A model that was saved with its output layer has this prefix, and a bare one does not.
  const tensors = new Map(headers.flat().map(([name, tensor]) => [name.replace(/^model\./, ''), tensor]));
  return { has: (name) => tensors.has(name), get: (name, shape) => weightOf(name, shape, tensors.get(name)) };
}

function weightOf(name: string, shape: readonly number[], tensor: StoredTensor | undefined): Weight {
  if (!tensor) throw new BadCheckpoint(`is incomplete: its weights lack ${name}`);
  const { path, dtype, dataStart } = tensor;
  const format = FORMATS.get(dtype);
  if (!format) throw new BadCheckpoint(`stores ${name} as ${dtype}: use float32, float16 or bfloat16 weights`);
  if (tensor.shape.join() !== shape.join()) {
    throw damaged(path, `has ${name} as [${tensor.shape}], where config.json calls for [${shape}]`);
  }
  const size = shape.reduce((product, length) => product * length);
  const [from, to] = tensor.data_offsets;
  if (to - from !== size * format.bytes) throw damaged(path, `gives ${name} the wrong length`);

  const read = async (first = 0, length = size): Promise<Float32Array> => {
    const values = format.decode(await readRange(path, dataStart + from + first * format.bytes, length * format.bytes));
    for (let i = 0; i < values.length; i++) {
      if (!Number.isFinite(values[i])) throw damaged(path, `has NaN or infinity in ${name}`);
    }
    return values;
  };
  return { shape, read };
}

async function readHeader(path: string): Promise<[string, StoredTensor][]> {
  if (!existsSync(path)) throw damaged(path, 'is missing');
  const { size } = await stat(path);
  const opening = Buffer.from(await readRange(path, 0, LENGTH_BYTES));
  if (opening.toString() === 'version ') {
    throw new BadCheckpoint(`has a Git LFS pointer for ${basename(path)}: run "git lfs pull" in its folder`);
  }
  const headerBytes = Number(opening.readBigUInt64LE());
  if (headerBytes > MAX_HEADER_BYTES) throw damaged(path, 'is not a safetensors file');
  const header = parseJsonFile(path, new Uint8Array(await readRange(path, LENGTH_BYTES, headerBytes)), headerSchema);
  const dataStart = LENGTH_BYTES + headerBytes;
  const isCutShort = Object.values(header).some(({ data_offsets: [, to] }) => dataStart + to > size);
  if (isCutShort) throw damaged(path, 'is cut short');
  return Object.entries(header).map(([name, tensor]) => [name, { ...tensor, path, dataStart }]);
}

async function readRange(path: string, position: number, length: number): Promise<ArrayBuffer> {
  const file = await open(path).catch((error) => {
    throw new BadCheckpoint(`cannot be read: ${basename(path)} gives ${error.code}`);
  });
  const bytes = new Uint8Array(length);
  const { bytesRead } = await file.read(bytes, 0, length, position).finally(() => file.close());
  if (bytesRead < length) throw damaged(path, 'is cut short');
  return bytes.buffer;
}
