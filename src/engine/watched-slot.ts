import type { WebSocket } from 'ws';
import { DRAINING_PING } from '../protocol/sherpa.js';
import type { ConnectionSlot } from './runtime.js';

const MAX_SILENT_HEARTBEATS = 3;

/** A slot that returns by itself when its peer has gone, frozen or stopped reading. */
export class WatchedSlot implements ConnectionSlot {
  readonly release: () => void;
  readonly #socket: WebSocket;
  #draining = false;
  #silentHeartbeats = 0;

  constructor(socket: WebSocket, release: () => void) {
    this.#socket = socket;
    this.release = release;
    for (const sign of ['message', 'ping', 'pong']) socket.on(sign, () => this.keepAlive());
  }

  get draining(): boolean {
    return this.#draining;
  }

  keepAlive(): void {
    this.#silentHeartbeats = 0;
  }

  drain(): void {
    this.#draining = true;
    this.#socket.ping(DRAINING_PING);
  }

  heartbeat(): void {
    if (this.#silentHeartbeats++ >= MAX_SILENT_HEARTBEATS) this.#socket.terminate();
    else this.#socket.ping(this.#draining ? DRAINING_PING : undefined);
  }
}
