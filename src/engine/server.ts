// The engine's one port: a runtime's connections by WebSocket on any path, and the probes and metrics by plain HTTP.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type VerifyClientCallbackAsync, WebSocketServer } from 'ws';
import { ANNOUNCEMENT_HEADER, STREAM_HEADERS } from '../protocol/sherpa.js';
import { PROMETHEUS_CONTENT_TYPE, type Telemetry } from '../telemetry/telemetry.js';
import { headerOf } from './connection.js';
import { gauge, labelledCounter } from './metrics.js';
import { noteAudioReceived } from './native-memory.js';
import type { EngineRuntime } from './runtime.js';
import { continueTrace } from './traces.js';

/** The largest message is over eight minutes of audio, for stock clients that send a whole file as one. */
const SOCKET_OPTIONS = { noServer: true, maxPayload: 32 * 1024 * 1024, closeTimeout: 5000 };
const HEARTBEAT_MS = 5000;
const REFUSALS = ['full', 'draining'] as const;

interface EngineServer {
  /** It matters when 0 was asked for. */
  readonly port: number;
  /** Refuses new connections, tells the open ones, and resolves when the last has closed. Probes are answered meanwhile. */
  drain(): Promise<void>;
}

export async function startServer(
  { announcement, refusesAt, decoder, scheduler, connect }: EngineRuntime,
  telemetry: Telemetry,
  { host, port }: { readonly host: string; readonly port: number },
): Promise<EngineServer> {
  const { connections } = scheduler;
  let draining = false;

  const residentBytes = (): number => process.memoryUsage.rss() + decoder.residentBytes;
  gauge('belay_engine_streams', 'Streams that hold a place', () => connections.size);
  gauge('belay_engine_max_streams', 'Places for streams', () => announcement.maxActiveConnections);
  gauge('belay_engine_draining', '1 after SIGTERM', () => Number(draining));
  gauge('belay_engine_resident_memory_bytes', 'Resident memory of its two processes', residentBytes);
  gauge('belay_engine_cores', 'Cores that it may keep busy', () => scheduler.plan.cores);
  gauge('belay_engine_load', 'Share of the last 10 s that went to work which calls need', () => scheduler.load);
  const countRefusal = labelledCounter('belay_engine_refusals', 'Upgrades answered with 503', 'reason', REFUSALS);

  // ws completes an accepted upgrade at once or never, so no other can take the slot in between.
  const verifyClient: VerifyClientCallbackAsync = ({ req }, decide) => {
    const full = connections.size >= (refusesAt?.() ?? announcement.maxActiveConnections) ? 'full' : undefined;
    const refusal = draining ? 'draining' : full;
    const span = continueTrace('belay.engine.accept', headerOf(req, 'traceparent'));
    span.setAttributes({ 'belay.streams': connections.size, 'belay.refusal': refusal });
    if (refusal) countRefusal(refusal);
    decide(!refusal, 503, refusal, { 'Retry-After': 1, 'Content-Type': 'text/plain' });
    span.end();
  };
  const sockets = new WebSocketServer({ ...SOCKET_OPTIONS, verifyClient }).on('headers', (headers, request) => {
    // The model's name comes from a folder's, and a header holds ASCII alone.
    const model = announcement.model.replace(/[^ -~]/g, '_');
    headers.push(`${ANNOUNCEMENT_HEADER}: ${JSON.stringify({ ...announcement, model })}`);
    if (headerOf(request, STREAM_HEADERS.samples) === 'int16') headers.push(`${STREAM_HEADERS.samples}: int16`);
  });

  const http = createServer(async (request, response) => {
    const reply = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(body);
    };
    const path = request.url?.split('?')[0];
    if ((path === '/healthz' || path === '/readyz') && decoder.hung) reply(503, 'a decode has hung\n');
    else if (path === '/healthz') reply(200, 'ok\n');
    else if (path === '/readyz') reply(draining ? 503 : 200, draining ? 'draining\n' : 'ready\n');
    else if (path === '/metrics') reply(200, await telemetry.prometheusText(), PROMETHEUS_CONTENT_TYPE);
    else reply(404, 'connect by WebSocket, or ask for /healthz, /readyz or /metrics\n');
  });
  http.on('upgrade', (request, tcp, head) => {
    sockets.handleUpgrade(request, tcp, head, (socket) => {
      socket.on('message', (data: Buffer) => noteAudioReceived(data.length));
      connections.add(connect(socket, request));
    });
  });
  await once(http.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === 'EADDRINUSE' ? 'it is in use' : error.code;
    throw new Error(`cannot listen on ${host}:${port} (${cause}): choose another --host or --port`);
  });
  setInterval(() => {
    for (const connection of connections) connection.heartbeat();
  }, HEARTBEAT_MS).unref();

  return {
    port: (http.address() as AddressInfo).port,
    async drain(): Promise<void> {
      draining = true;
      for (const connection of connections) connection.drain();
      await new Promise((resolve) => sockets.close(resolve));
    },
  };
}
