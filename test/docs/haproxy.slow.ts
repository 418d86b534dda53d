import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { startEngine } from '../support/engine.js';
import { authorized, repeatedWav } from '../support/files.js';
import { startGateway, token } from '../support/gateway.js';
import { Live } from '../support/live.js';
import { freePort, installed, Process, until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { blocksOf } from './manual.js';

const PRINTED = blocksOf('docs/deploying.md').find(({ language }) => language === 'haproxy')?.code ?? '';
const speech = clip('one-turn');

test.runIf(installed('haproxy'))(
  "the manual's HAProxy settings carry calls and files, whatever their heads",
  async () => {
    const engine = await startEngine();
    onTestFinished(() => engine.kill());
    const gateway = await startGateway({ pools: { default: { backends: [engine.url] } } });
    onTestFinished(() => gateway.kill());
    const folder = mkdtempSync(join(tmpdir(), 'belay-haproxy-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const port = await freePort();
    const settings = PRINTED.replace(':80\n', `127.0.0.1:${port}\n`).replace(
      /10\.0\.0\.\d:8080/g,
      `127.0.0.1:${gateway.port}`,
    );
    writeFileSync(join(folder, 'haproxy.cfg'), `${settings}    option log-health-checks\n`);
    const haproxy = new Process('haproxy', ['-db', '-n', '100', '-f', join(folder, 'haproxy.cfg')]);
    onTestFinished(() => haproxy.kill());
    await until('a health check', () => haproxy.stderr.includes('Health check') || !haproxy.alive);
    expect(haproxy.stderr).toMatch(/Health check for server belay\/one succeeded/);

    const url = `http://127.0.0.1:${port}`;
    const headers = { x_trace_id: 'a', 'x.b': 'c', cookie: `session=${'a'.repeat(6000)}` };
    expect(await (await Live.connect(url, { token: await token(), headers })).send(speech.pcm).finish()).toBe(
      speech.text,
    );
    const upload = {
      method: 'POST',
      headers: { ...headers, ...(await authorized()) },
      body: repeatedWav(speech.pcm, 1),
    };
    expect(await (await fetch(`${url}/v1/listen`, upload)).text()).toContain(speech.text);

    const old = connect(port, '127.0.0.1');
    old.write('GET /readyz HTTP/1.0\r\n\r\n');
    expect(await text(old)).toMatch(/^HTTP\/1\.. 505/);
  },
);
