import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { ANNOUNCEMENT_HEADER, STREAM_HEADERS } from '../protocol/sherpa.js';
import { contextFromTraceparent, PROMETHEUS_CONTENT_TYPE, type Telemetry } from '../telemetry/telemetry.js';
import { gauge, labelledCounter } from './metrics.js';
import { noteAudioReceived } from './native-memory.js';
import { ConnectionSlot, type EngineRuntime, type UpgradeOptions } from './runtime.js';
import { continueTrace } from './traces.js';

/** Over eight minutes of audio, for stock clients that send a whole file as one message. */
const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
const HEARTBEAT_MS = 5000;
const CLOSE_TIMEOUT_MS = 5000;
const REFUSALS = ['full', 'draining'] as const;

/** The engine's one port: a runtime's connections by WebSocket on any path, and the probes and metrics by plain HTTP. */
export class EngineServer {
  readonly #runtime: EngineRuntime;
  readonly #telemetry: Telemetry;
  readonly #slots = new Set<ConnectionSlot>();
  readonly #http: Server;
  readonly #sockets: WebSocketServer;
  #draining = false;

  constructor(runtime: EngineRuntime, telemetry: Telemetry) {
    this.#runtime = runtime;
    this.#telemetry = telemetry;
    const { decoder, scheduler } = runtime;
    const residentBytes = (): number => process.memoryUsage.rss() + decoder.residentBytes;
    gauge('belay_engine_streams', 'Streams that hold a place', () => this.#slots.size);
    gauge('belay_engine_max_streams', 'Places for streams', () => runtime.announcement.maxActiveConnections);
    gauge('belay_engine_draining', '1 after SIGTERM', () => Number(this.#draining));
    gauge('belay_engine_resident_memory_bytes', 'Resident memory of its two processes', residentBytes);
    gauge('belay_engine_cores', 'Cores that it may keep busy', () => runtime.cores);
    gauge('belay_engine_load', 'Share of the last 10 s that went to work which calls need', () => scheduler.load);
    const countRefusal = labelledCounter('belay_engine_refusals', 'Upgrades answered with 503', 'reason', REFUSALS);

    const options = { noServer: true, maxPayload: MAX_MESSAGE_BYTES, closeTimeout: CLOSE_TIMEOUT_MS };
    this.#sockets = new WebSocketServer(options);
    this.#sockets.on('headers', (headers, request) => {
      const { announcement } = runtime;
      // The model's name comes from a folder's, and a header holds ASCII alone.
      const header = JSON.stringify({ ...announcement, model: announcement.model.replace(/[^ -~]/g, '_') });
      headers.push(`${ANNOUNCEMENT_HEADER}: ${header}`);
      if (headerOf(request, STREAM_HEADERS.samples) === 'int16') headers.push(`${STREAM_HEADERS.samples}: int16`);
    });

    this.#http = createServer((request, response) => this.#answer(request, response));
    this.#http.on('upgrade', (request, socket, head) => {
      const refusal = this.#refusal();
      const span = continueTrace('belay.engine.accept', contextFromTraceparent(headerOf(request, 'traceparent')));
      span.setAttributes({ 'belay.streams': this.#slots.size, 'belay.refusal': refusal });
      if (refusal) {
        countRefusal(refusal);
        socket.on('error', () => socket.destroy());
        socket.end(
          `HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Length: ${refusal.length}\r\n\r\n${refusal}`,
          () => socket.destroy(),
        );
      } else {
        // ws calls back at once or never, so no other upgrade can take the slot in between.
        this.#sockets.handleUpgrade(request, socket, head, (accepted) => this.#open(accepted, request));
      }
      span.end();
    });
  }

  /** Gives the port, which matters when 0 was asked for. */
  async listen(host: string, port: number): Promise<number> {
    await once(this.#http.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
      const cause = error.code === 'EADDRINUSE' ? 'it is in use' : error.code;
      throw new Error(`cannot listen on ${host}:${port} (${cause}): choose another --host or --port`);
    });
    setInterval(() => {
      for (const slot of this.#slots) slot.heartbeat();
    }, HEARTBEAT_MS).unref();
    return (this.#http.address() as AddressInfo).port;
  }

  /** Refuses new connections, tells the open ones, and resolves when the last has closed. Probes are answered meanwhile. */
  async drain(): Promise<void> {
    this.#draining = true;
    for (const slot of this.#slots) slot.drain();
    await new Promise((resolve) => this.#sockets.close(resolve));
  }

  #refusal(): (typeof REFUSALS)[number] | undefined {
    if (this.#draining) return 'draining';
    return this.#slots.size >= this.#runtime.announcement.maxActiveConnections ? 'full' : undefined;
  }

  #open(socket: WebSocket, request: IncomingMessage): void {
    const slot = new ConnectionSlot(socket, () => this.#slots.delete(slot));
    this.#slots.add(slot);
    socket.on('message', (data: Buffer) => noteAudioReceived(data.length));
    this.#runtime.serve(socket, upgradeOptions(request), slot);
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const reply = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(body);
    };
    const path = request.url?.split('?')[0];
    if ((path === '/healthz' || path === '/readyz') && this.#runtime.decoder.hung) reply(503, 'a decode has hung\n');
    else if (path === '/healthz') reply(200, 'ok\n');
    else if (path === '/readyz') reply(this.#draining ? 503 : 200, this.#draining ? 'draining\n' : 'ready\n');
    else if (path === '/metrics') reply(200, await this.#telemetry.prometheusText(), PROMETHEUS_CONTENT_TYPE);
    else reply(404, 'connect by WebSocket, or ask for /healthz, /readyz or /metrics\n');
  }
}

function upgradeOptions(request: IncomingMessage): UpgradeOptions {
  return {
    int16: headerOf(request, STREAM_HEADERS.samples) === 'int16',
    language: headerOf(request, STREAM_HEADERS.language),
    lowPriority: headerOf(request, STREAM_HEADERS.priority) === 'low',
    padded: headerOf(request, STREAM_HEADERS.padding) !== 'none',
    onlyNew: headerOf(request, STREAM_HEADERS.results) === 'new',
    trace: contextFromTraceparent(headerOf(request, 'traceparent')),
  };
}

function headerOf(request: IncomingMessage, name: string): string | undefined {
  return request.headersDistinct[name]?.[0];
}
