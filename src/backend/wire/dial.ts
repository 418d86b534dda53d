import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import * as ws from 'ws';
import { type ClientOptions, WebSocket } from 'ws';
import { ANNOUNCEMENT_HEADER, STREAM_HEADERS, toFloat32 } from '../../protocol/sherpa.js';
import { BackendFault, type Connection, type Dial } from './connection.js';

/** Long, because the Python server leaks a slot to a handshake that is given up. Sessions stop waiting much sooner. */
const HANDSHAKE_TIMEOUT_MS = 10_000;

const OPTIONS: ClientOptions & { closeTimeout: number } = {
  perMessageDeflate: false,
  handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
  closeTimeout: 300,
  maxPayload: 4 << 20,
  // A result can end in part of a character, when the model spells it in bytes.
  skipUTF8Validation: true,
};

const HEADERS = { [STREAM_HEADERS.padding]: 'none', [STREAM_HEADERS.samples]: 'int16' };

export const dialSocket: Dial = (url, headers = {}) =>
  new Promise((resolve, reject) => {
    const socket = new WebSocket(url, { ...OPTIONS, headers: { ...HEADERS, ...headers } });
    // This stays attached: after the handshake, `closed` reports an error.
    socket.on('error', (error) => reject(faultOf(error)));
    socket.once('unexpected-response', (_request, { statusCode }) => {
      reject(
        statusCode === 503
          ? new BackendFault('full', 'it is full or shutting down (HTTP 503)')
          : new BackendFault('broken', `it answers HTTP ${statusCode}: is it a sherpa-onnx server?`),
      );
      socket.terminate();
    });
    socket.once('upgrade', (reply) => socket.once('open', () => resolve(connectionOf(socket, reply))));
  });

/** All that is sent in one tick leaves in one TCP write. */
function connectionOf(socket: WebSocket, { socket: tcp, headers }: IncomingMessage): Connection {
  const bytesPerSample = headers[STREAM_HEADERS.samples] === 'int16' ? 2 : 4;
  const closed = new Promise<number>((resolve) => socket.once('close', resolve));
  const uncork = (): void => tcp.uncork();
  const cork = (): void => {
    if (tcp.writableCorked > 0) return;
    tcp.cork();
    process.nextTick(uncork);
  };
  const send = (data: Uint8Array | string): void => {
    cork();
    socket.send(data);
  };
  return {
    announcement: headers[ANNOUNCEMENT_HEADER]?.toString(),
    closed,
    bytesPerSample,
    listen: (listener) => {
      socket.on('message', (data) => listener.message(data.toString()));
      socket.on('ping', (payload) => listener.ping?.(payload.toString()));
      socket.on('pong', () => listener.pong?.());
    },
    sendAudio: (samples) => {
      if (socket.readyState !== WebSocket.OPEN) return;
      cork();
      // With compression off `ws` queues nothing of its own, so frames from either writer keep their order.
      writeAudioFrames(samples, bytesPerSample, tcp);
    },
    sendBytes: send,
    sendText: send,
    ping: () => socket.ping(),
    pong: () => socket.pong(),
    terminate: () => socket.terminate(),
    close: () => {
      // The client's answer is made in this tick, and should leave first.
      cork();
      socket.close(1000);
      return closed;
    },
  };
}

function faultOf(error: NodeJS.ErrnoException): BackendFault {
  // With some versions of `websockets`, this is how the Python server says that it is full.
  if (error.code === 'ECONNRESET' || error.code === 'EPIPE')
    return new BackendFault('full', 'it dropped the handshake');
  return new BackendFault('died', `cannot connect (${error.code ?? error.message})`);
}

/** Three of the usual chunks, and far below the 1 MiB at which the Python server refuses a message. */
const FRAME_SAMPLES = 16_384;
const MAX_SPARE_BUFFERS = 64;

/** Not read-only, so the samples are masked where they lie. */
const FRAMING = { fin: true, opcode: 2, mask: true, readOnly: false, rsv1: false };
/** `ws` exports its framer, but its type definitions leave it out. */
const { Sender } = ws as unknown as { Sender: { frame(data: Buffer, options: typeof FRAMING): [Buffer, Buffer] } };

const spareBuffers: ArrayBuffer[] = [];

/**
 * Writes samples as WebSocket frames, from buffers that are used again. `send` would copy each message into new
 * memory, and at hundreds of streams that alone brings a full garbage collection every few seconds.
 */
function writeAudioFrames(samples: Int16Array, bytesPerSample: 2 | 4, tcp: Socket): void {
  for (let start = 0; start < samples.length; start += FRAME_SAMPLES) {
    const buffer = spareBuffers.pop() ?? new ArrayBuffer(FRAME_SAMPLES * Float32Array.BYTES_PER_ELEMENT);
    const frame = samples.subarray(start, start + FRAME_SAMPLES);
    if (bytesPerSample === 2) new Int16Array(buffer).set(frame);
    else toFloat32(frame, new Float32Array(buffer, 0, frame.length));
    const [header, payload] = Sender.frame(Buffer.from(buffer, 0, frame.length * bytesPerSample), FRAMING);
    tcp.write(header);
    tcp.write(payload, () => spareBuffers.length < MAX_SPARE_BUFFERS && spareBuffers.push(buffer));
  }
}
