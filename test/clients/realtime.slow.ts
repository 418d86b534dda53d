import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { loopbackCertificate } from '../support/certificate.js';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { drive, RUN } from './driver.js';

const INSTALL_TIMEOUT_MS = 900_000;
const speech = clip('three-turns');

/** Puts TLS in front of a port until the test ends, with a certificate that the Node drivers trust. */
async function behindTls(port: number) {
  const { key, cert, path, remove } = loopbackCertificate();
  vi.stubEnv('NODE_EXTRA_CA_CERTS', path);
  const server = createServer({ key, cert }, (client) =>
    pipeline(client, connect(port, '127.0.0.1'), client, () => {}),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    vi.unstubAllEnvs();
    remove();
  });
  return `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe.skipIf(!installed('python3'))("stock clients of OpenAI's Realtime protocol", () => {
  let engine: Engine;
  let gateway: Gateway;

  beforeAll(async () => {
    await promisify(execFile)(RUN, ['install']);
    engine = await startEngine();
    gateway = await startGateway({ pools: { p: { backends: [engine.url] } } });
  }, INSTALL_TIMEOUT_MS);

  afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

  test.for(['pipecat --realtime', 'livekit --realtime', 'openai-realtime-python', 'openai-realtime-js'])(
    '%s gets deltas, and each turn whole',
    async (command) => {
      const url = command.endsWith('-js') ? await behindTls(gateway.port) : gateway.url;
      const report = await drive(command, url, await token(), speech.path);
      expect(report.errors).toEqual([]);
      expect(report.finals.map(({ text }) => text)).toEqual(speech.phrases.map(({ text }) => text));
      expect(report.interims).toBeGreaterThan(0);
    },
  );
});
