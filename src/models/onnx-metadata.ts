import { closeSync, openSync, readSync } from 'node:fs';

/** `ModelProto.metadata_props`, in onnx.proto. Each entry has its key in field 1 and its value in field 2. */
const METADATA_FIELD = 14;
const [VARINT, LENGTH_DELIMITED] = [0, 2];
const MAX_VARINT_BYTES = 10;
const MAX_ENTRY_BYTES = 1024 * 1024;
/** A model has a few dozen fields. This ends the walk through a file that is something else. */
const MAX_FIELDS = 10_000;

interface Field {
  readonly number: number;
  readonly start: number;
  readonly end: number;
}

/**
 * An ONNX file's metadata. It seeks past the weights, where a protobuf library would read them all into memory.
 * A damaged file gives what could be read: sherpa-onnx names the damage when it loads the file.
 */
export function readOnnxMetadata(path: string): ReadonlyMap<string, string> {
  const file = openSync(path, 'r');
  const read = (start: number, end: number): Buffer => {
    const bytes = Buffer.alloc(end - start);
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, start));
  };
  try {
    const metadata = new Map<string, string>();
    for (const entry of fieldsOf(read, 0, Number.POSITIVE_INFINITY)) {
      if (entry.number !== METADATA_FIELD || entry.end - entry.start > MAX_ENTRY_BYTES) continue;
      const [key, value = ''] = fieldsOf(read, entry.start, entry.end).map(({ start, end }) => `${read(start, end)}`);
      if (key) metadata.set(key, value);
    }
    return metadata;
  } finally {
    closeSync(file);
  }
}

/** The length-delimited fields of the message that lies between two offsets. */
function fieldsOf(read: (start: number, end: number) => Buffer, from: number, to: number): Field[] {
  let at = from;
  const varint = (): number => {
    let value = 0;
    for (const [index, byte] of read(at, at + MAX_VARINT_BYTES).entries()) {
      value += (byte & 0x7f) * 128 ** index;
      at++;
      if (byte < 0x80) return value;
    }
    return Number.NaN;
  };
  const fields: Field[] = [];
  for (let count = 0; at < to && count < MAX_FIELDS; count++) {
    const [tag, value] = [varint(), varint()];
    if (tag % 8 === VARINT) continue;
    if (tag % 8 !== LENGTH_DELIMITED || !Number.isSafeInteger(at + value) || at + value > to) break;
    fields.push({ number: Math.floor(tag / 8), start: at, end: at + value });
    at += value;
  }
  return fields;
}
