import type { Socket } from 'node:net';
import * as ws from 'ws';
import { toFloat32 } from '../../protocol/float32.js';

/** Three of the usual chunks, and far below the 1 MiB at which the Python server refuses a message. */
const FRAME_SAMPLES = 16_384;
const MAX_SPARE_BUFFERS = 64;

/** Not read-only, so the samples are masked where they lie. */
const FRAMING = { fin: true, opcode: 2, mask: true, readOnly: false, rsv1: false };
/** `ws` exports its framer, but its type definitions leave it out. */
const { Sender } = ws as unknown as { Sender: { frame(data: Buffer, options: typeof FRAMING): [Buffer, Buffer] } };

const spareBuffers: ArrayBuffer[] = [];

/** Writes samples at the start of a buffer as a server takes them, and gives their length in bytes. */
export type SampleEncoder = (samples: Int16Array, into: ArrayBuffer) => number;

export const asInt16: SampleEncoder = (samples, into) => {
  new Int16Array(into).set(samples);
  return samples.byteLength;
};

export const asFloat32: SampleEncoder = (samples, into) =>
  toFloat32(samples, new Float32Array(into, 0, samples.length)).byteLength;

/**
 * Writes samples as WebSocket frames, from buffers that are used again. `send` would copy each message into new
 * memory, and at hundreds of streams that alone brings a full garbage collection every few seconds.
 */
export function writeAudioFrames(samples: Int16Array, encode: SampleEncoder, tcp: Socket): void {
  for (let start = 0; start < samples.length; start += FRAME_SAMPLES) {
    const buffer = spareBuffers.pop() ?? new ArrayBuffer(FRAME_SAMPLES * Float32Array.BYTES_PER_ELEMENT);
    const length = encode(samples.subarray(start, start + FRAME_SAMPLES), buffer);
    const [header, payload] = Sender.frame(Buffer.from(buffer, 0, length), FRAMING);
    tcp.write(header);
    tcp.write(payload, () => spareBuffers.length < MAX_SPARE_BUFFERS && spareBuffers.push(buffer));
  }
}
