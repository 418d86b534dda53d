// Just enough of onnx.proto to write graphs of a few nodes. The numbers are its field numbers.
import protobuf from 'protobufjs';

type Field = [number, number | string | Uint8Array];

function message(...fields: Field[]) {
  const writer = protobuf.Writer.create();
  for (const [number, value] of fields) {
    if (typeof value === 'number') writer.uint32(number * 8).int64(value);
    else writer.uint32(number * 8 + 2).bytes(Buffer.from(value));
  }
  return writer.finish();
}

export const [FLOAT, INT32, INT64, BOOL] = [1, 6, 7, 9];

/** A name, an element type and a shape, in which -1 is any size. */
type Port = [string, number, number[]];
/** An output, an operator, its inputs and its attributes. */
type Node = [string, string, string[], Record<string, number | number[] | Graph>?];

export interface Graph {
  inputs: Port[];
  outputs: Port[];
  nodes: Node[];
  /** Each has an element type, a shape and its values. */
  constants?: Record<string, [number, number[], number[]]>;
}

function port([name, type, shape]: Port) {
  const dims = shape.map((size): Field => [1, size < 0 ? message() : message([1, size])]);
  return message([1, name], [2, message([1, message([1, type], [2, message(...dims)])])]);
}

function attribute(name: string, value: number | number[] | Graph) {
  if (typeof value === 'number') return message([1, name], [20, 2], [3, value]);
  if (Array.isArray(value)) return message([1, name], [20, 7], ...value.map((each): Field => [8, each]));
  return message([1, name], [20, 5], [6, graph(value)]);
}

function graph({ inputs, outputs, nodes, constants = {} }: Graph): Uint8Array {
  const node = ([output, operator, from, attributes = {}]: Node) =>
    message(
      ...from.map((name): Field => [1, name]),
      [2, output],
      [4, operator],
      ...Object.entries(attributes).map(([name, value]): Field => [5, attribute(name, value)]),
    );
  const tensors = Object.entries(constants).map(([name, [type, shape, values]]) => {
    const data = type === FLOAT ? Float32Array.from(values) : BigInt64Array.from(values, BigInt);
    return message(...shape.map((size): Field => [1, size]), [2, type], [8, name], [9, new Uint8Array(data.buffer)]);
  });
  return message(
    ...nodes.map((each): Field => [1, node(each)]),
    [2, 'graph'],
    ...tensors.map((each): Field => [5, each]),
    ...inputs.map((each): Field => [11, port(each)]),
    ...outputs.map((each): Field => [12, port(each)]),
  );
}

export function onnx(model: Graph, metadata: Record<string, unknown> = {}) {
  const entries = Object.entries(metadata).map(([key, value]): Field => [14, message([1, key], [2, `${value}`])]);
  return message([1, 8], [7, graph(model)], [8, message([2, 13])], ...entries);
}
