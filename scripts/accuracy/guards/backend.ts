// An offline backend in this process, so that a real gateway can cut the audio while the guards are switched here.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { type WebSocket, WebSocketServer } from 'ws';
import { Abilities } from '../../../src/engine/offline/abilities.js';
import { type ModelOutput, resultOf } from '../../../src/engine/offline/model-tokens.js';
import type { DecodeOptions, FloatAudio } from '../../../src/engine/offline/recognizer.js';
import { RequestReader } from '../../../src/engine/offline/request-reader.js';
import type { Model } from '../../../src/models/model.js';
import { ANNOUNCEMENT_HEADER, DONE } from '../../../src/protocol/sherpa.js';
import { JOB, type OfflineAnnouncement } from '../../../src/protocol/sherpa-offline.js';
import { SAMPLE_RATE } from '../noise.js';

export type Hear = (audio: FloatAudio, options: DecodeOptions) => Promise<ModelOutput>;

/** It says that it is slow, so that the gateway waits for it on a busy machine. */
const TIMED = { audioMs: 1000, decodeMs: 20_000 };

/** Serves one job at a time with `hear`, and gives its URL. */
export async function startBackend(model: Model, hear: Hear): Promise<string> {
  const abilities = new Abilities(model);
  const announcement: OfflineAnnouncement = {
    runtime: 'offline',
    model: 'measured',
    sampleRate: SAMPLE_RATE,
    maxActiveConnections: 4,
    timed: TIMED,
    maxJobMs: abilities.maxJobMs,
    languages: abilities.languages,
    translates: abilities.translates,
    capitalsOnly: model.capitalsOnly,
  };
  let last: Promise<unknown> = Promise.resolve();

  function serve(socket: WebSocket): void {
    const reader = new RequestReader(Float32Array);
    let options: DecodeOptions = {};
    socket.on('message', (data: Buffer, binary) => {
      const audio = binary && (reader.push(data) as FloatAudio | undefined);
      const text = binary ? '' : data.toString();
      if (text === DONE) socket.close(1000);
      if (text.startsWith(JOB))
        options = abilities.check(JSON.parse(text.slice(JOB.length)), SAMPLE_RATE) as DecodeOptions;
      if (audio) last = last.then(async () => socket.send(JSON.stringify(resultOf(await hear(audio, options)))));
    });
  }

  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 }).on('connection', serve);
  server.on('headers', (headers) => headers.push(`${ANNOUNCEMENT_HEADER}: ${JSON.stringify(announcement)}`));
  await once(server, 'listening');
  return `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
