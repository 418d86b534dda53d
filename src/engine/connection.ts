import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import { DRAINING_PING, STREAM_HEADERS } from '../protocol/sherpa.js';
import type { SamplesConstructor } from './samples.js';
import type { Scheduler } from './scheduler.js';

/** With this many bytes of results unsent, a connection gets no more. */
const MAX_UNSENT_BYTES = 1024 * 1024;
const MAX_SILENT_HEARTBEATS = 3;

export const headerOf = (request: IncomingMessage, name: string): string | undefined =>
  request.headersDistinct[name]?.[0];

/**
 * What both wire formats share. A connection holds one of the engine's slots for as long as its scheduler has it, and
 * ends a peer that has gone, frozen or stopped reading.
 */
export abstract class Connection<Host extends Scheduler<unknown> = Scheduler<unknown>> {
  protected readonly socket: WebSocket;
  protected readonly scheduler: Host;
  // These four come from the headers of the upgrade request.
  protected readonly sampleType: SamplesConstructor;
  protected readonly language: string | undefined;
  protected readonly lowPriority: boolean;
  protected readonly traceparent: string | undefined;
  /** It is `finishing` after `Done`, and reads nothing more. */
  protected state: 'open' | 'finishing' | 'ended' = 'open';
  /** Results repeat this, so it is undefined until it is true. */
  protected draining: true | undefined;
  #silentHeartbeats = 0;

  constructor(socket: WebSocket, request: IncomingMessage, scheduler: Host) {
    this.socket = socket;
    this.scheduler = scheduler;
    this.sampleType = headerOf(request, STREAM_HEADERS.samples) === 'int16' ? Int16Array : Float32Array;
    this.language = headerOf(request, STREAM_HEADERS.language);
    this.lowPriority = headerOf(request, STREAM_HEADERS.priority) === 'low';
    this.traceparent = headerOf(request, 'traceparent');
    for (const sign of ['message', 'ping', 'pong']) socket.on(sign, () => this.keepAlive());
    socket.on('message', (data: Buffer, binary) => this.state === 'open' && this.receive(data, binary));
    // After an error, ws closes the socket itself with the code that fits.
    for (const end of ['error', 'close']) socket.on(end, () => this.end());
  }

  drain(): void {
    this.draining = true;
    this.socket.ping(DRAINING_PING);
  }

  heartbeat(): void {
    if (this.#silentHeartbeats++ >= MAX_SILENT_HEARTBEATS) this.socket.terminate();
    else this.socket.ping(this.draining && DRAINING_PING);
  }

  protected abstract receive(data: Buffer, binary: boolean): void;

  /** Gives up the work that is left. Called once. */
  protected abstract abandon(): void;

  protected get writable(): boolean {
    return this.socket.bufferedAmount < MAX_UNSENT_BYTES;
  }

  /** Call it when work was done for the connection. A socket that is paused meanwhile cannot show life by its pongs. */
  protected keepAlive(): void {
    this.#silentHeartbeats = 0;
  }

  protected close(code: number, reason?: string): void {
    this.end();
    // A paused socket would never read the peer's close frame.
    this.socket.resume();
    this.socket.close(code, reason);
  }

  /** Frees the slot. */
  protected end(): void {
    if (this.state === 'ended') return;
    this.state = 'ended';
    this.abandon();
    this.scheduler.remove(this);
  }
}
