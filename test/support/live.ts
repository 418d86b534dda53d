import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import type { Results, ServerMessage } from '../../src/protocol/deepgram.js';
import { until } from './processes.js';

export type Query = Record<string, string | number | boolean | undefined>;

export interface ConnectOptions {
  token?: string;
  /** In place of `/v1/listen`. */
  path?: string;
  /** Added to 16 kHz `linear16`. `undefined` takes a parameter away. */
  query?: Query;
  headers?: Record<string, string>;
  protocols?: string[];
  /** False leaves pings for the test to answer. */
  autoPong?: boolean;
}

/** What `Live.connect` rejects with when the upgrade is refused. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly headers: IncomingHttpHeaders,
    readonly body: { err_code: string; err_msg: string; request_id: string },
  ) {
    super(`${status} ${body.err_code}: ${body.err_msg}`);
  }
}

export const transcript = (result: Results) => result.channel.alternatives[0].transcript;

/** A plain client of `GET /v1/listen`, which keeps all that it is sent. */
export class Live {
  readonly messages: ServerMessage[] = [];
  readonly closed: Promise<{ code: number; reason: string }>;
  headers: IncomingHttpHeaders = {};
  #tcp: Socket | undefined;
  #finalizes = 0;

  private constructor(readonly socket: WebSocket) {
    socket.on('upgrade', (response) => {
      this.headers = response.headers;
      this.#tcp = response.socket;
    });
    socket.on('message', (data) => this.messages.push(JSON.parse(String(data))));
    this.closed = new Promise((resolve) => socket.on('close', (code, why) => resolve({ code, reason: String(why) })));
  }

  static connect(origin: string, options: ConnectOptions = {}) {
    const { token, path = '/v1/listen', query, headers, protocols, autoPong = true } = options;
    const url = new URL(path, origin.replace(/^http/, 'ws'));
    for (const [name, value] of Object.entries({ encoding: 'linear16', sample_rate: 16_000, ...query })) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const authorization = token ? { authorization: `Token ${token}` } : {};
    const live = new Live(new WebSocket(url, protocols, { autoPong, headers: { ...authorization, ...headers } }));
    return new Promise<Live>((resolve, reject) => {
      live.socket.on('open', () => resolve(live)).on('error', reject);
      live.socket.on('unexpected-response', async (_request, response) => {
        reject(new Refusal(response.statusCode ?? 0, response.headers, JSON.parse(await text(response))));
      });
    });
  }

  get open() {
    return this.socket.readyState === WebSocket.OPEN;
  }

  get results() {
    return this.messages.filter((message) => message.type === 'Results');
  }

  get finals() {
    return this.results.filter((result) => result.is_final);
  }

  get answers() {
    return this.finals.filter((result) => result.from_finalize);
  }

  get words() {
    return this.finals.flatMap((result) => result.channel.alternatives[0].words);
  }

  /** All finals, joined. */
  get text() {
    return this.finals.map(transcript).filter(Boolean).join(' ');
  }

  /** Sends everything at once, in frames of this size. */
  send(audio: Uint8Array, frameBytes = 640) {
    for (let at = 0; at < audio.length; at += frameBytes) this.socket.send(audio.subarray(at, at + frameBytes));
    return this;
  }

  /** Sends 16 kHz PCM16 in frames of 20 ms, at `speed` times real time, until it or the socket ends. */
  async play(pcm: Uint8Array, speed = 1) {
    const start = performance.now();
    for (let at = 0; at < pcm.length && this.open; at += 640) {
      const wait = start + at / 32 / speed - performance.now();
      if (wait > 0) await sleep(wait);
      this.socket.send(pcm.subarray(at, at + 640));
    }
  }

  control(type: 'KeepAlive' | 'Finalize' | 'CloseStream' | 'Configure') {
    if (type === 'Finalize') this.#finalizes++;
    this.socket.send(JSON.stringify({ type }));
    return this;
  }

  /** Resets the TCP connection. */
  reset() {
    this.#tcp?.resetAndDestroy();
  }

  /** Sends `Finalize`, and gives its answer. */
  finalize() {
    const index = this.#finalizes;
    this.control('Finalize');
    return until('the answer to Finalize', () => this.answers[index]);
  }

  /** Sends `CloseStream`, and gives the whole text. Throws unless the close is a clean one. */
  async finish() {
    const { code, reason } = await this.control('CloseStream').closed;
    if (code !== 1000) throw new Error(`closed with ${code} ${reason}, after "${this.text}"`);
    return this.text;
  }
}
