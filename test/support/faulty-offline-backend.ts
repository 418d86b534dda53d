import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { WebSocket, WebSocketServer } from 'ws';
import type { JobOptions } from '../../src/protocol/sherpa-offline.js';

export interface SeenJob {
  readonly options: JobOptions;
  readonly samples: number;
  readonly client: WebSocket;
}

/** Stands in front of a real offline engine, notes its jobs and connections, and spoils its replies on request. */
export class FaultyOfflineBackend {
  /** What becomes of each reply. Null withholds it. Pings are answered whatever this does. */
  spoil: (reply: string, job: SeenJob) => string | null | Promise<string | null> = (reply) => reply;
  /** Laid over the engine's announcement. */
  announces: object = {};
  readonly jobs: SeenJob[] = [];
  readonly texts: string[] = [];
  connections = 0;
  peak = 0;
  readonly #server: WebSocketServer;

  private constructor(target: string, stock: boolean) {
    const upstreams = new WeakMap<object, { socket: WebSocket; announcement?: string }>();
    this.#server = new WebSocketServer({
      host: '127.0.0.1',
      port: 0,
      verifyClient: ({ req }, answer) => {
        const upstream = { socket: new WebSocket(target), announcement: '' };
        upstreams.set(req, upstream);
        req.socket.once('close', () => upstream.socket.terminate());
        upstream.socket.on('upgrade', ({ headers }) => {
          upstream.announcement = JSON.stringify({
            ...JSON.parse(headers['belay-engine'] as string),
            ...this.announces,
          });
        });
        upstream.socket.on('open', () => answer(true)).on('error', () => req.socket.destroy());
      },
    });
    this.#server.on('headers', (headers, request) => {
      if (!stock) headers.push(`belay-engine: ${upstreams.get(request)?.announcement}`);
    });
    this.#server.on('connection', (client, request) => {
      this.connections++;
      this.peak = Math.max(this.peak, this.open);
      this.#relay(client, upstreams.get(request)?.socket as WebSocket);
    });
  }

  /** A `stock` one announces nothing. */
  static async start(target: string, { stock = false } = {}) {
    const backend = new FaultyOfflineBackend(target, stock);
    await once(backend.#server, 'listening');
    return backend;
  }

  get url() {
    return `ws://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  get open() {
    return [...this.#server.clients].filter(({ readyState }) => readyState === WebSocket.OPEN).length;
  }

  /** Keeps back the replies to the jobs that fit, until the function that it gives is called. */
  hold(fits: (job: SeenJob) => boolean = () => true) {
    let open = () => {};
    const opened = new Promise<void>((resolve) => {
      open = resolve;
    });
    this.spoil = (reply, job) => (fits(job) ? opened.then(() => reply) : reply);
    return open;
  }

  stop() {
    for (const client of this.#server.clients) client.terminate();
    this.#server.close();
  }

  #relay(client: WebSocket, upstream: WebSocket) {
    let options: JobOptions = {};
    let job: SeenJob | undefined;
    client.on('error', () => client.terminate());
    client.on('message', (data: Buffer, binary) => {
      if (!binary) this.texts.push(String(data));
      if (!binary && String(data).startsWith('Job ')) options = JSON.parse(String(data).slice(4));
      if (binary && !job) {
        job = { options, samples: data.readInt32LE(4) / Float32Array.BYTES_PER_ELEMENT, client };
        this.jobs.push(job);
      }
      upstream.send(data, { binary });
    });
    upstream.on('message', async (data) => {
      const reply = await this.spoil(String(data), job as SeenJob);
      job = undefined;
      if (reply !== null) client.send(reply);
    });
    upstream.on('close', (code) => (code === 1000 ? client.close(code) : client.terminate()));
  }
}
