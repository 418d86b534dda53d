import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { ANNOUNCEMENT_HEADER, type EngineAnnouncement, STREAM_HEADERS } from '../protocol/sherpa.js';
import { PROMETHEUS_CONTENT_TYPE, type Telemetry } from '../telemetry/telemetry.js';
import { contextFromTraceparent } from '../telemetry/traceparent.js';
import type { Decoder } from './decoder.js';
import { EngineMetrics, type Refusal } from './metrics.js';
import { Scheduler } from './scheduler.js';
import { Stream, type StreamHost } from './stream.js';
import { continueTrace } from './stream-traces.js';
import { toSamples } from './timing.js';

/** Over eight minutes of audio, for stock clients that send a whole file as one message. */
const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
const HEARTBEAT_MS = 5000;
const CLOSE_TIMEOUT_MS = 5000;

/** The engine's one port: streams by WebSocket on any path, and the probes and metrics by plain HTTP. */
export class EngineServer implements StreamHost {
  readonly #announcement: EngineAnnouncement;
  readonly #decoder: Decoder;
  readonly #telemetry: Telemetry;
  readonly #streams = new Set<Stream>();
  readonly #metrics: EngineMetrics;
  readonly #scheduler: Scheduler;
  readonly #http: Server;
  readonly #sockets: WebSocketServer;
  #nextStreamId = 0;
  #draining = false;

  constructor(announcement: EngineAnnouncement, decoder: Decoder, telemetry: Telemetry) {
    this.#announcement = announcement;
    this.#decoder = decoder;
    this.#telemetry = telemetry;
    this.#metrics = new EngineMetrics(announcement.chunkMs, () => ({
      streams: this.#streams.size,
      maxStreams: announcement.maxActiveConnections,
      draining: this.#draining,
    }));
    this.#scheduler = new Scheduler(this.#streams, decoder, this.#metrics);

    const options = { noServer: true, maxPayload: MAX_MESSAGE_BYTES, closeTimeout: CLOSE_TIMEOUT_MS };
    this.#sockets = new WebSocketServer(options);
    // The model's name comes from a folder's, and a header holds ASCII alone.
    const header = JSON.stringify({ ...announcement, model: announcement.model.replace(/[^ -~]/g, '_') });
    this.#sockets.on('headers', (headers, request) => {
      headers.push(`${ANNOUNCEMENT_HEADER}: ${header}`);
      if (sendsInt16(request)) headers.push(`${STREAM_HEADERS.samples}: int16`);
    });

    this.#http = createServer((request, response) => this.#answer(request, response));
    this.#http.on('upgrade', (request, socket, head) => {
      const refusal = this.#refusal();
      const span = continueTrace('belay.engine.accept', contextFromTraceparent(headerOf(request, 'traceparent')));
      span.setAttributes({ 'belay.streams': this.#streams.size, 'belay.refusal': refusal });
      if (refusal) {
        this.#metrics.refused(refusal);
        socket.on('error', () => socket.destroy());
        socket.end(
          `HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nRetry-After: 1\r\nContent-Length: ${refusal.length}\r\n\r\n${refusal}`,
          () => socket.destroy(),
        );
      } else {
        // ws calls back at once or never, so no other upgrade can take the place in between.
        this.#sockets.handleUpgrade(request, socket, head, (accepted) => this.#open(accepted, request));
      }
      span.end();
    });
  }

  get draining(): boolean {
    return this.#draining;
  }

  /** Gives the port, which matters when 0 was asked for. */
  async listen(host: string, port: number): Promise<number> {
    await once(this.#http.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
      const cause = error.code === 'EADDRINUSE' ? 'it is in use' : error.code;
      throw new Error(`cannot listen on ${host}:${port} (${cause}): choose another --host or --port`);
    });
    setInterval(() => this.#heartbeat(), HEARTBEAT_MS).unref();
    return (this.#http.address() as AddressInfo).port;
  }

  /** Refuses new streams, tells the open ones, and resolves when the last has closed. Probes are answered meanwhile. */
  async drain(): Promise<void> {
    this.#draining = true;
    this.#heartbeat();
    await new Promise((resolve) => this.#sockets.close(resolve));
  }

  wake(): void {
    this.#scheduler.wake();
  }

  release(stream: Stream): void {
    this.#streams.delete(stream);
    this.#decoder.release(stream.id);
  }

  #heartbeat(): void {
    for (const stream of this.#streams) stream.heartbeat();
  }

  #refusal(): Refusal | undefined {
    if (this.#draining) return 'draining';
    return this.#streams.size >= this.#announcement.maxActiveConnections ? 'full' : undefined;
  }

  #open(socket: WebSocket, request: IncomingMessage): void {
    const { chunkMs, windowMs, leadInMs, tailMs } = this.#announcement;
    const padded = headerOf(request, STREAM_HEADERS.padding) !== 'none';
    const options = {
      id: this.#nextStreamId++,
      timing: { chunk: toSamples(chunkMs), window: toSamples(windowMs) },
      sampleType: sendsInt16(request) ? Int16Array : Float32Array,
      padding: padded ? { leadIn: toSamples(leadInMs), tail: toSamples(tailMs) } : undefined,
      language: headerOf(request, STREAM_HEADERS.language),
      lowPriority: headerOf(request, STREAM_HEADERS.priority) === 'low',
      onlyNew: headerOf(request, STREAM_HEADERS.results) === 'new',
      trace: contextFromTraceparent(headerOf(request, 'traceparent')),
    };
    this.#streams.add(new Stream(socket, options, this));
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const reply = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(body);
    };
    const path = request.url?.split('?')[0];
    if (path === '/healthz') reply(200, 'ok\n');
    else if (path === '/readyz') reply(this.#draining ? 503 : 200, this.#draining ? 'draining\n' : 'ready\n');
    else if (path === '/metrics') reply(200, await this.#telemetry.prometheusText(), PROMETHEUS_CONTENT_TYPE);
    else reply(404, 'connect by WebSocket, or ask for /healthz, /readyz or /metrics\n');
  }
}

function sendsInt16(request: IncomingMessage): boolean {
  return headerOf(request, STREAM_HEADERS.samples) === 'int16';
}

function headerOf(request: IncomingMessage, name: string): string | undefined {
  return request.headersDistinct[name]?.[0];
}
