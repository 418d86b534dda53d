// All that a live dialect takes: the protocol below, and its entry in the route table.
import { once } from 'node:events';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { z } from 'zod';
import { configSchema } from '../../src/config/schema.js';
import type { LiveProtocol } from '../../src/dialects/dialect.js';
import { serveSite } from '../../src/edge/server.js';
import { Gateway } from '../../src/gateway/gateway.js';
import { LIVE_PROTOCOLS } from '../../src/gateway/routes/route-table.js';
import { transcriptOf } from '../../src/protocol/common.js';
import { readSecrets } from '../../src/tenancy/secrets.js';
import { startEngine } from '../support/engine.js';
import { SECRET, token } from '../support/gateway.js';
import { until } from '../support/processes.js';
import { clip } from '../support/speech.js';

const plainText: LiveProtocol<{ rate: number }> = {
  path: '/v1/plain',
  summary: 'PCM in, and a line of text for each final. Any text message ends the stream',
  query: z.object({ rate: z.coerce.number() }),
  messages: z.string(),
  negotiate: ({ query }) => ({
    request: { format: { encoding: 'linear16', sampleRate: query.rate } },
    open: () => ({
      read: () => [{ type: 'close' }],
      render: (event) => (event.type === 'final' && event.words.length > 0 ? [transcriptOf(event.words)] : []),
    }),
  }),
};

test('a new live dialect transcribes, and gets tokens, checked options, records and its place in OpenAPI', async () => {
  LIVE_PROTOCOLS.push(plainText);

  const engine = await startEngine();
  onTestFinished(() => engine.kill());
  const session = { stallMs: 30_000, finalizeTimeoutMs: 30_000 };
  const config = configSchema.parse({ pools: { p: { backends: [engine.url] } }, session });
  const secrets = readSecrets({ BELAY_SECRET: SECRET });
  const gateway = await Gateway.start({ config, secrets, log: pino({ enabled: false }), dev: false, voiceModel: null });
  onTestFinished(() => gateway.drain(AbortSignal.abort()));
  const address = `127.0.0.1:${serveSite({ host: '127.0.0.1', port: 0 }, gateway.sites.public).port}`;
  const headers = { authorization: `Bearer ${await token()}` };
  const get = async (path: string) => (await fetch(`http://${address}${path}`, { headers })).json();
  const connect = async (query: string, options: object = { headers }) => {
    const socket = new WebSocket(`ws://${address}/v1/plain?${query}`, options);
    await once(socket, 'open');
    return socket;
  };

  await expect(connect('rate=16000', {})).rejects.toThrow('401');
  await expect(connect('rate=fast')).rejects.toThrow('400');

  const socket = await until('the engine to join its pool', () => connect('rate=16000'));
  const lines: string[] = [];
  socket.on('message', (line) => lines.push(String(line)));
  socket.send(clip('one-turn').pcm);
  socket.send('bye');
  const [code] = await once(socket, 'close');
  expect([code, lines.join(' ')]).toEqual([1000, clip('one-turn').text]);

  const closed = async () => (await get('/v1/requests?outcome=closed')).requests[0];
  expect(await until('its record', closed)).toMatchObject({ route: 'GET /v1/plain', options: { rate: '...' } });
  expect((await get('/openapi.json')).paths['/v1/plain'].get.parameters).toMatchObject([{ name: 'rate' }]);
});
