import { appendFile, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import protobuf from 'protobufjs';

/** The part of onnx.proto that is written here. */
const SCHEMA = `
    syntax = "proto2";
    message Model {
      optional int64 ir_version = 1; optional Graph graph = 7;
      repeated OperatorSet opset_import = 8; repeated Entry metadata_props = 14;
    }
    message OperatorSet { optional string domain = 1; optional int64 version = 2; }
    message Entry { optional string key = 1; optional string value = 2; }
    message Graph {
      repeated Node node = 1; optional string name = 2; repeated Tensor initializer = 5;
      repeated ValueInfo input = 11; repeated ValueInfo output = 12;
    }
    message Node {
      repeated string input = 1; repeated string output = 2; optional string op_type = 4;
      repeated Attribute attribute = 5; optional string domain = 7;
    }
    message Attribute {
      optional string name = 1; optional float f = 2; optional int64 i = 3; repeated int64 ints = 8;
      optional int32 type = 20;
    }
    message Tensor {
      repeated int64 dims = 1; optional int32 data_type = 2; optional string name = 8; optional bytes raw_data = 9;
      repeated Entry external_data = 13; optional int32 data_location = 14;
    }
    message ValueInfo { optional string name = 1; optional Type type = 2; }
    message Type { optional TensorType tensor_type = 1; }
    message TensorType { optional int32 elem_type = 1; optional Shape shape = 2; }
    message Shape { repeated Dimension dim = 1; }
    message Dimension { optional int64 dim_value = 1; }
`;

const ELEMENT_TYPE = { float32: 1, int8: 3, int32: 6, int64: 7 } as const;
const ATTRIBUTE_TYPE = { float: 1, int: 2, ints: 7 } as const;
const EXTERNAL_LOCATION = 1;
/** ONNX Runtime maps a tensor of a weights file into memory, which wants it on a page of its own. */
const PAGE_BYTES = 65_536;
const RUNTIME_DOMAIN = 'com.microsoft';
const VERSIONS = { irVersion: 8, opsetImport: [{ version: 17 }, { domain: RUNTIME_DOMAIN, version: 1 }] };

/** A tensor in a graph, by its name. */
export type Value = string;
/** Stands in for an optional input. */
export const ABSENT: Value = '';

/** An operator's input. A number, or a list of them, stands for a constant of int64. */
type Operand = Value | number | readonly number[];

type ElementType = keyof typeof ELEMENT_TYPE;
type Elements = Float32Array | Int8Array | BigInt64Array;
type Attributes = Readonly<Record<string, number | readonly number[] | { float: number }>>;
/** A tensor's lengths. Null is one that varies. */
type Shape = readonly (number | null)[];

/** Builds an ONNX model. Its constants are loaded one at a time, as it is written. */
export class OnnxGraph {
  readonly #graph: { name: string } & Record<'node' | 'input' | 'output', object[]>;
  readonly #constants: { name: Value; dims: readonly number[]; load(): Promise<Elements> | Elements }[] = [];
  readonly #separateWeights: boolean;
  #metadata: Readonly<Record<string, unknown>> = {};

  /** With `separateWeights`, large constants go to a second file, and loading never holds two copies of them. */
  constructor(name: string, { separateWeights = false } = {}) {
    this.#graph = { name, node: [], input: [], output: [] };
    this.#separateWeights = separateWeights;
  }

  /** Sets the metadata, from which sherpa-onnx learns how to run the model. */
  describe(metadata: Readonly<Record<string, unknown>>): this {
    this.#metadata = metadata;
    return this;
  }

  input(name: string, type: ElementType, rank: number): Value {
    this.#graph.input.push(valueInfo(name, type, new Array(rank).fill(null)));
    return name;
  }

  output(name: string, value: Value, type: ElementType = 'float32', shape?: Shape): void {
    this.#graph.node.push({ opType: 'Identity', input: [value], output: [name] });
    this.#graph.output.push(valueInfo(name, type, shape));
  }

  /** Constants are loaded in the order in which they were added. */
  constant(dims: readonly number[], load: () => Promise<Elements> | Elements): Value {
    const name = `constant${this.#constants.length}`;
    this.#constants.push({ name, dims, load });
    return name;
  }

  float(value: number): Value {
    return this.constant([], () => Float32Array.of(value));
  }

  /** The part of `x` from `start` up to `end` along one axis. A negative bound counts from the end. */
  slice(x: Value, axis: number, start: Value | number, end: Value | number): Value {
    return this.op('Slice', [x, ...[start, end, axis].map((bound) => (typeof bound === 'number' ? [bound] : bound))]);
  }

  transpose(x: Value, order: readonly number[]): Value {
    return this.op('Transpose', [x], { perm: order });
  }

  cast(x: Value, type: ElementType): Value {
    return this.op('Cast', [x], { to: ELEMENT_TYPE[type] });
  }

  /** Applies a standard operator. */
  op(opType: string, inputs: readonly Operand[], attributes: Attributes = {}): Value {
    return this.#node('', opType, inputs, attributes);
  }

  /** Applies one of ONNX Runtime's own fused operators. */
  fusedOp(opType: string, inputs: readonly Operand[], attributes: Attributes = {}): Value {
    return this.#node(RUNTIME_DOMAIN, opType, inputs, attributes);
  }

  /** Protobuf merges messages that follow each other, so each constant is appended as a message of its own. */
  async write(path: string, wrote: (bytes: number) => void): Promise<void> {
    const Model = protobuf.parse(SCHEMA).root.lookupType('Model');
    const model = { ...VERSIONS, graph: this.#graph, metadataProps: entriesOf(this.#metadata) };
    const weightsPath = path.replace(/\.onnx$/, '.weights');
    await writeFile(path, Model.encode(model).finish());
    if (this.#separateWeights) await writeFile(weightsPath, '');
    let offset = 0;
    for (const { name, dims, load } of this.#constants) {
      const elements = await load();
      const length = elements.byteLength;
      const rawData = Buffer.from(elements.buffer, elements.byteOffset, length);
      let data: object = { rawData };
      if (this.#separateWeights && length >= PAGE_BYTES) {
        const padding = -length & (PAGE_BYTES - 1);
        await appendFile(weightsPath, Buffer.concat([rawData], length + padding));
        const externalData = entriesOf({ location: basename(weightsPath), offset, length });
        data = { externalData, dataLocation: EXTERNAL_LOCATION };
        offset += length + padding;
      }
      const initializer = [{ name, dims, dataType: typeOf(elements), ...data }];
      await appendFile(path, Model.encode({ graph: { initializer } }).finish());
      wrote(length);
    }
  }

  #integers(values: number | readonly number[]): Value {
    const dims = typeof values === 'number' ? [] : [values.length];
    return this.constant(dims, () => BigInt64Array.from([values].flat(), BigInt));
  }

  #node(domain: string, opType: string, inputs: readonly Operand[], attributes: Attributes): Value {
    const input = inputs.map((operand) => (typeof operand === 'string' ? operand : this.#integers(operand)));
    const output = `${opType}${this.#graph.node.length}`;
    const attribute = Object.entries(attributes).map(([name, value]) => {
      if (typeof value === 'number') return { name, type: ATTRIBUTE_TYPE.int, i: value };
      if ('float' in value) return { name, type: ATTRIBUTE_TYPE.float, f: value.float };
      return { name, type: ATTRIBUTE_TYPE.ints, ints: value };
    });
    this.#graph.node.push({ domain, opType, input, output: [output], attribute });
    return output;
  }
}

function valueInfo(name: string, type: ElementType, lengths?: Shape): object {
  const shape = lengths && { dim: lengths.map((dimValue) => ({ dimValue })) };
  return { name, type: { tensorType: { elemType: ELEMENT_TYPE[type], shape } } };
}

function entriesOf(record: Readonly<Record<string, unknown>>): object[] {
  return Object.entries(record).map(([key, value]) => ({ key, value: String(value) }));
}

function typeOf(elements: Elements): number {
  if (elements instanceof Float32Array) return ELEMENT_TYPE.float32;
  return elements instanceof Int8Array ? ELEMENT_TYPE.int8 : ELEMENT_TYPE.int64;
}
