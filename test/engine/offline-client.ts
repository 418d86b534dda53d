import { once } from 'node:events';
import { WebSocket } from 'ws';
import { type JobOptions, type OfflineResult, offlineResult } from '../../src/protocol/sherpa-offline.js';
import { floats } from './client.js';

export function request(bytes: Buffer, sampleRate = 16_000, announced = bytes.length) {
  const header = Buffer.alloc(8);
  header.writeInt32LE(sampleRate, 0);
  header.writeInt32LE(announced, 4);
  return Buffer.concat([header, bytes]);
}

/** A bare client of sherpa-onnx's offline protocol. */
export async function connectOffline(url: string, headers: Record<string, string> = {}) {
  const socket = new WebSocket(url, { headers });
  const waiting: ((result: OfflineResult) => void)[] = [];
  const client = {
    socket,
    announcement: {} as Record<string, unknown>,
    pings: [] as string[],
    closed: new Promise<[number, string]>((resolve) => socket.on('close', (code, why) => resolve([code, `${why}`]))),
    /** Sends the messages, and gives the next result. */
    exchange(...messages: (Buffer | string)[]) {
      for (const message of messages) socket.send(message);
      return new Promise<OfflineResult>((resolve) => waiting.push(resolve));
    },
    decode(samples: Int16Array, options?: JobOptions) {
      if (options) socket.send(`Job ${JSON.stringify(options)}`);
      return client.exchange(request(floats(samples)));
    },
  };
  socket.on('upgrade', ({ headers }) => {
    client.announcement = JSON.parse(`${headers['belay-engine']}`);
  });
  socket.on('ping', (payload) => client.pings.push(`${payload}`));
  socket.on('message', (data) => waiting.shift()?.(offlineResult.parse(JSON.parse(`${data}`))));
  await once(socket, 'open');
  return client;
}
