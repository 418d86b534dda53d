import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import * as ws from 'ws';
import { type ClientOptions, WebSocket } from 'ws';
import { ANNOUNCEMENT_HEADER, STREAM_HEADERS, toFloat32 } from '../../protocol/sherpa.js';
import { BackendFault, type Connection, type ConnectionListener, type Dial } from './connection.js';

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
    socket.once('upgrade', ({ socket: tcp, headers: reply }) => {
      socket.once('open', () => resolve(new SocketConnection(socket, tcp, reply)));
    });
  });

/** All that is sent in one tick leaves in one TCP write. */
class SocketConnection implements Connection {
  readonly announcement: string | undefined;
  readonly closed: Promise<number>;
  readonly bytesPerSample: number;
  readonly #socket: WebSocket;
  readonly #tcp: Socket;
  readonly #encoding: SampleEncoder;

  constructor(socket: WebSocket, tcp: Socket, reply: IncomingHttpHeaders) {
    const int16 = reply[STREAM_HEADERS.samples] === 'int16';
    this.announcement = reply[ANNOUNCEMENT_HEADER]?.toString();
    this.closed = new Promise((resolve) => socket.once('close', resolve));
    this.bytesPerSample = (int16 ? Int16Array : Float32Array).BYTES_PER_ELEMENT;
    this.#socket = socket;
    this.#tcp = tcp;
    this.#encoding = int16 ? asInt16 : asFloat32;
  }

  listen(listener: ConnectionListener): void {
    this.#socket.on('message', (data) => listener.message(data.toString()));
    this.#socket.on('ping', (payload) => listener.ping?.(payload.toString()));
    this.#socket.on('pong', () => listener.pong?.());
  }

  sendAudio(samples: Int16Array): void {
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    this.#cork();
    // With compression off `ws` queues nothing of its own, so frames from either writer keep their order.
    writeAudioFrames(samples, this.#encoding, this.#tcp);
  }

  sendBytes(bytes: Uint8Array): void {
    this.#cork();
    this.#socket.send(bytes);
  }

  sendText(text: string): void {
    this.#cork();
    this.#socket.send(text);
  }

  ping(): void {
    this.#socket.ping();
  }

  pong(): void {
    this.#socket.pong();
  }

  terminate(): void {
    this.#socket.terminate();
  }

  close(): Promise<number> {
    // The client's answer is made in this tick, and should leave first.
    this.#cork();
    this.#socket.close(1000);
    return this.closed;
  }

  #cork(): void {
    if (this.#tcp.writableCorked > 0) return;
    this.#tcp.cork();
    process.nextTick(uncork, this.#tcp);
  }
}

function uncork(tcp: Socket): void {
  tcp.uncork();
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

/** Writes samples at the start of a buffer as a server takes them, and gives their length in bytes. */
type SampleEncoder = (samples: Int16Array, into: ArrayBuffer) => number;

const asInt16: SampleEncoder = (samples, into) => {
  new Int16Array(into).set(samples);
  return samples.byteLength;
};

const asFloat32: SampleEncoder = (samples, into) =>
  toFloat32(samples, new Float32Array(into, 0, samples.length)).byteLength;

/**
 * Writes samples as WebSocket frames, from buffers that are used again. `send` would copy each message into new
 * memory, and at hundreds of streams that alone brings a full garbage collection every few seconds.
 */
function writeAudioFrames(samples: Int16Array, encode: SampleEncoder, tcp: Socket): void {
  for (let start = 0; start < samples.length; start += FRAME_SAMPLES) {
    const buffer = spareBuffers.pop() ?? new ArrayBuffer(FRAME_SAMPLES * Float32Array.BYTES_PER_ELEMENT);
    const length = encode(samples.subarray(start, start + FRAME_SAMPLES), buffer);
    const [header, payload] = Sender.frame(Buffer.from(buffer, 0, length), FRAMING);
    tcp.write(header);
    tcp.write(payload, () => spareBuffers.length < MAX_SPARE_BUFFERS && spareBuffers.push(buffer));
  }
}
