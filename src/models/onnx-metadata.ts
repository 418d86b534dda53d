import { closeSync, openSync, readSync } from 'node:fs';
import protobuf from 'protobufjs/light.js';

/** `ModelProto.metadata_props` and its entries, in onnx.proto. */
const METADATA_FIELD = 14;
const ENTRY_FIELDS = { key: { id: 1, type: 'string' }, value: { id: 2, type: 'string' } };
const Entry = protobuf.Type.fromJSON('Entry', { fields: ENTRY_FIELDS });
const [VARINT, LENGTH_DELIMITED] = [0, 2];
/** A field begins with two varints: its tag, and then its value or its length. */
const MAX_HEAD_BYTES = 20;
const MAX_ENTRY_BYTES = 1024 * 1024;
/** A model has a few dozen fields. This ends the walk through a file that is something else. */
const MAX_FIELDS = 10_000;

/**
 * An ONNX file's metadata. It seeks past the weights, where decoding the whole message would read them all into memory.
 * A damaged file gives what could be read: sherpa-onnx names the damage when it loads the file.
 */
export function readOnnxMetadata(path: string): ReadonlyMap<string, string> {
  const file = openSync(path, 'r');
  const readerAt = (position: number, length: number): protobuf.Reader => {
    const bytes = Buffer.alloc(length);
    return protobuf.Reader.create(bytes.subarray(0, readSync(file, bytes, { position })));
  };
  const metadata = new Map<string, string>();
  try {
    for (let at = 0, count = 0; count < MAX_FIELDS; count++) {
      const head = readerAt(at, MAX_HEAD_BYTES);
      const [tag, length] = [head.uint32(), head.uint32()];
      at += head.pos;
      if (tag % 8 === VARINT) continue;
      if (tag % 8 !== LENGTH_DELIMITED) break;
      if (tag >>> 3 === METADATA_FIELD && length <= MAX_ENTRY_BYTES) {
        const { key, value = '' } = Entry.toObject(Entry.decode(readerAt(at, length)));
        if (key) metadata.set(key, value);
      }
      at += length;
    }
  } catch (error) {
    // The reader throws at the end of the file, and at damage. Only the system's errors have a code.
    if ((error as NodeJS.ErrnoException).code) throw error;
  } finally {
    closeSync(file);
  }
  return metadata;
}
