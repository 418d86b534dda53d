import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import { type ClientOptions, WebSocket } from 'ws';
import { ANNOUNCEMENT_HEADER, STREAM_HEADERS } from '../../protocol/sherpa.js';
import { asFloat32, asInt16, type SampleEncoder, writeAudioFrames } from './audio-frame.js';
import type { Connection, ConnectionListener, Dial } from './connection.js';
import { BackendFault } from './fault.js';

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
