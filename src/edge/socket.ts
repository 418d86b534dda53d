import { setImmediate } from 'node:timers/promises';
import { type ClientSocket, MAX_MESSAGE_BYTES, type Site, type SocketListener } from '../gateway/http/transport.js';
import { uncorkedRunner, type WebSocket, type WebSocketBehavior } from './addon.js';
import { Exchange } from './exchange.js';
import { sendReply } from './reply.js';

/** Past this the addon drops a message without a word, so the gateway's limit is lower. */
const MAX_BUFFERED_BYTES = 1024 * 1024;
const MAX_REASON_BYTES = 123;
const DROPPED = 2;

interface Attached {
  readonly socket: EdgeSocket;
}

class EdgeSocket implements ClientSocket {
  /** Null before the socket opens and after it closes, when any use of it would throw. */
  raw: WebSocket<Attached> | null = null;
  listener: SocketListener | null = null;
  #pings = 0;

  get bufferedBytes(): number {
    return this.raw?.getBufferedAmount() ?? 0;
  }

  send(text: string): void {
    // As bytes, since the addon may send a string as Latin-1. A client must see no message after one that was lost.
    if (this.raw?.send(Buffer.from(text), false) === DROPPED) this.raw.close();
  }

  ping(): void {
    this.raw?.ping(`${++this.#pings}`);
  }

  /** RFC 6455 lets a client answer only the newest of several pings, so only that answer is passed on. */
  ponged(payload: ArrayBuffer): void {
    if (Buffer.from(payload).toString() === `${this.#pings}`) this.listener?.pong();
  }

  close(code: number, reason: string): void {
    // The addon would cut a long reason in the middle of a character, which clients take for a broken frame.
    const bytes = new Uint8Array(MAX_REASON_BYTES);
    this.raw?.end(code, bytes.subarray(0, new TextEncoder().encodeInto(reason, bytes).written));
  }

  terminate(): void {
    this.raw?.close();
  }
}

export function socketBehavior(site: Site): WebSocketBehavior<Attached> {
  return {
    maxPayloadLength: MAX_MESSAGE_BYTES,
    maxBackpressure: MAX_BUFFERED_BYTES,
    // Pongs reset the addon's idle timeout, so the session keeps its own. But this one also sets how long a closed
    // socket lingers: 12 s or more, where 0 could reset a client at once, before it had read its last finals.
    idleTimeout: 960,
    sendPingsAutomatically: true,

    async upgrade(response, request, context): Promise<void> {
      const exchange = new Exchange(response, request);
      const outcome = await site.upgrade(exchange.request);
      const uncorked = await uncorkedRunner();
      // A promise can settle while the addon parses another request, which would then take this upgrade for its own.
      await setImmediate();
      if ('status' in outcome) return sendReply(exchange, outcome);

      const socket = new EdgeSocket();
      const key = exchange.request.headers['sec-websocket-key'] ?? '';
      exchange.write(() => exchange.writeHead({ status: 101, headers: outcome.headers }));
      uncorked(() => exchange.take()?.upgrade({ socket }, key, outcome.protocol ?? '', '', context));
      exchange.finish();
      if (!socket.raw) return outcome.abandon();
      try {
        socket.listener = outcome.open(socket);
      } catch (fault) {
        // Nothing awaits this handler, so its rejection would end the process.
        outcome.abandon(fault);
        socket.close(1011, 'INTERNAL: the stream could not be opened');
      }
    },
    open(raw): void {
      raw.getUserData().socket.raw = raw;
    },
    // The addon copies the user data onto the socket, and reading it there saves a native call for each frame.
    message: (raw, data, binary) => (raw as unknown as Attached).socket.listener?.message(new Uint8Array(data), binary),
    ping: (raw) => raw.getUserData().socket.listener?.pinged?.(),
    pong: (raw, payload) => raw.getUserData().socket.ponged(payload),
    drain: (raw) => raw.getUserData().socket.listener?.drained(),
    close(raw, code): void {
      const { socket } = raw as unknown as Attached;
      socket.raw = null;
      socket.listener?.closed(code);
    },
  };
}
