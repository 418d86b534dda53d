import protobuf from 'protobufjs';

/** The part of onnx.proto that is written here. */
const Model = protobuf
  .parse(`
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
    message Attribute { optional string name = 1; optional int64 i = 3; repeated int64 ints = 8; optional int32 type = 20; }
    message Tensor {
      repeated int64 dims = 1; optional int32 data_type = 2; optional string name = 8; optional bytes raw_data = 9;
    }
    message ValueInfo { optional string name = 1; optional Type type = 2; }
    message Type { optional TensorType tensor_type = 1; }
    message TensorType { optional int32 elem_type = 1; optional Shape shape = 2; }
    message Shape { repeated Dimension dim = 1; }
    message Dimension { optional int64 dim_value = 1; }
  `)
  .root.lookupType('Model');

export const ELEMENT_TYPE = { float32: 1, int8: 3, int64: 7 } as const;
const ATTRIBUTE_TYPE = { int: 2, ints: 7 } as const;
const RUNTIME_DOMAIN = 'com.microsoft';
const VERSIONS = { irVersion: 8, opsetImport: [{ version: 17 }, { domain: RUNTIME_DOMAIN, version: 1 }] };

/** A tensor in a graph, by its name. */
export type Value = string;
/** Stands in for an optional input. */
export const ABSENT: Value = '';

type Elements = Float32Array | Int8Array | BigInt64Array;
type Attributes = Readonly<Record<string, number | readonly number[]>>;

/** Builds an ONNX model. Its constants are loaded one at a time, as it is written. */
export class OnnxGraph {
  readonly #name: string;
  readonly #nodes: object[] = [];
  readonly #inputs: object[] = [];
  readonly #outputs: object[] = [];
  readonly #constants: { name: Value; dims: readonly number[]; load(): Promise<Elements> | Elements }[] = [];

  constructor(name: string) {
    this.#name = name;
  }

  input(name: string, type: keyof typeof ELEMENT_TYPE, rank: number): Value {
    const shape = { dim: Array.from({ length: rank }, () => ({})) };
    this.#inputs.push({ name, type: { tensorType: { elemType: ELEMENT_TYPE[type], shape } } });
    return name;
  }

  output(name: string, value: Value): void {
    this.#nodes.push({ opType: 'Identity', input: [value], output: [name] });
    this.#outputs.push({ name, type: { tensorType: { elemType: ELEMENT_TYPE.float32 } } });
  }

  /** Constants are loaded in the order in which they were added. */
  constant(dims: readonly number[], load: () => Promise<Elements> | Elements): Value {
    const name = `constant${this.#constants.length}`;
    this.#constants.push({ name, dims, load });
    return name;
  }

  int(value: number): Value {
    return this.constant([], () => BigInt64Array.of(BigInt(value)));
  }

  ints(...values: number[]): Value {
    return this.constant([values.length], () => BigInt64Array.from(values, BigInt));
  }

  float(value: number): Value {
    return this.constant([], () => Float32Array.of(value));
  }

  /** Applies a standard operator. */
  op(opType: string, inputs: readonly Value[], attributes: Attributes = {}): Value {
    return this.#node('', opType, inputs, attributes);
  }

  /** Applies one of ONNX Runtime's own fused operators. */
  fusedOp(opType: string, inputs: readonly Value[], attributes: Attributes = {}): Value {
    return this.#node(RUNTIME_DOMAIN, opType, inputs, attributes);
  }

  /** The file's bytes. Protobuf merges messages that follow each other, so each constant can be one of its own. */
  async *encode(metadata: Readonly<Record<string, unknown>> = {}): AsyncGenerator<Uint8Array> {
    const graph = { name: this.#name, node: this.#nodes, input: this.#inputs, output: this.#outputs };
    const metadataProps = Object.entries(metadata).map(([key, value]) => ({ key, value: String(value) }));
    yield Model.encode({ ...VERSIONS, graph, metadataProps }).finish();
    for (const { name, dims, load } of this.#constants) {
      const elements = await load();
      const rawData = Buffer.from(elements.buffer, elements.byteOffset, elements.byteLength);
      yield Model.encode({ graph: { initializer: [{ name, dims, dataType: typeOf(elements), rawData }] } }).finish();
    }
  }

  #node(domain: string, opType: string, input: readonly Value[], attributes: Attributes): Value {
    const output = `${opType}${this.#nodes.length}`;
    const attribute = Object.entries(attributes).map(([name, value]) =>
      typeof value === 'number'
        ? { name, type: ATTRIBUTE_TYPE.int, i: value }
        : { name, type: ATTRIBUTE_TYPE.ints, ints: value },
    );
    this.#nodes.push({ domain, opType, input, output: [output], attribute });
    return output;
  }
}

function typeOf(elements: Elements): number {
  if (elements instanceof Float32Array) return ELEMENT_TYPE.float32;
  return elements instanceof Int8Array ? ELEMENT_TYPE.int8 : ELEMENT_TYPE.int64;
}
