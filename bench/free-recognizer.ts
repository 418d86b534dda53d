// A server with an engine's protocol and timing, which reads markers in place of decoding. It prints its port.
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import { resultsDue } from '../src/contract/chunk-grid.js';
import { SAMPLE_RATE, toMs } from '../src/engine/samples.js';
import { Segments } from '../src/engine/streaming/connection.js';
import {
  ANNOUNCEMENT_HEADER,
  DONE,
  DONE_REPLY,
  type EngineAnnouncement,
  STREAM_HEADERS,
} from '../src/protocol/sherpa.js';
import { MARKER, wordAt } from './load/markers.js';
import { CALLSIGN_TIMING } from './load/sherpa-line.js';

const announcement: EngineAnnouncement = {
  model: 'free',
  sampleRate: SAMPLE_RATE,
  chunkMs: toMs(CALLSIGN_TIMING.chunk),
  windowMs: toMs(CALLSIGN_TIMING.window),
  tailMs: 400,
  leadInMs: 0,
  maxActiveConnections: 10_000,
  capitalsOnly: false,
};

const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
server.on('listening', () => console.log((server.address() as AddressInfo).port));
server.on('headers', (headers) =>
  headers.push(`${ANNOUNCEMENT_HEADER}: ${JSON.stringify(announcement)}`, `${STREAM_HEADERS.samples}: int16`),
);
server.on('connection', (socket) => {
  const heard: { token: string; at: number }[] = [];
  const segments = new Segments();
  let samples = 0;
  let results = 0;

  function sendResult(last: boolean): void {
    const written = heard.filter(({ at }) => last || at < results * CALLSIGN_TIMING.chunk);
    const tokens = written.map(({ token }) => token);
    const timestamps = written.map(({ at }) => Math.floor(at / 160) / 100);
    const ys_probs = tokens.map(() => -0.012345);
    const whole = { text: tokens.join(''), tokens, timestamps, ys_probs, segment: 0, start_time: 0 };
    // Whether asked or not, so that nginx passes the same results as the gateway reads.
    socket.send(JSON.stringify({ ...segments.next(whole), is_eof: last }));
  }

  socket.on('error', () => socket.terminate());
  socket.on('message', (data: Buffer, binary) => {
    if (binary) {
      const audio = new Int16Array(new Uint8Array(data).buffer);
      for (let i = 0; i < audio.length; i++) {
        const word = (audio[i] as number) - MARKER;
        if (word >= 0) heard.push({ token: ` ${wordAt(word)}`, at: samples + i });
      }
      samples += audio.length;
      while (results < resultsDue(CALLSIGN_TIMING, samples)) {
        results++;
        sendResult(false);
      }
    } else if (`${data}` === DONE) {
      sendResult(true);
      socket.send(DONE_REPLY);
      socket.close(1000);
    }
  });
});
