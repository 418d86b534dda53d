import { describe, expect, onTestFinished, test } from 'vitest';
import { startEngine } from '../support/engine.js';
import { startGateway, token } from '../support/gateway.js';
import { Live, Refusal } from '../support/live.js';
import { NGINX_LINES, runNginx } from '../support/nginx.js';
import { freePort, installed, until } from '../support/processes.js';
import { blocksOf } from './manual.js';

const PRINTED = blocksOf('docs/deploying.md').find(({ language }) => language === 'nginx')?.code ?? '';

test('the nginx settings in the manual include those that the end-to-end tests run through', () => {
  expect(PRINTED.replace(/\s+/g, ' ')).toContain(NGINX_LINES.replace(/\s+/g, ' '));
});

/** Restarts two gateways in turn, each while it has a call, and counts the new calls that nginx refuses meanwhile. */
async function refusedInRollingRestart(settings: string) {
  const engine = await startEngine();
  onTestFinished(() => engine.process.kill());
  const pools = { default: { backends: [engine.url] } };
  // A port that was asked for as 0 cannot be bound again while its closed connections linger.
  const start = async () => startGateway({ pools, listen: { port: await freePort() } });
  const gateways = await Promise.all([start(), start()]);
  for (const gateway of gateways) onTestFinished(() => gateway.kill());
  const port = await freePort();
  const nginx = await runNginx(
    settings
      .replace(/10\.0\.0\.(\d):8080/g, (_, number) => `127.0.0.1:${gateways[number - 1]?.port}`)
      .replace('listen 80;', `listen 127.0.0.1:${port};`),
    [port],
  );
  onTestFinished(() => nginx.kill());

  let refused = 0;
  async function call() {
    for (let count = 0; count < 4; count++) {
      try {
        await (await Live.connect(`http://127.0.0.1:${port}`, { token: await token() })).finish();
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        refused++;
      }
    }
  }
  for (const gateway of gateways) {
    const open = await gateway.connect();
    const exited = gateway.drain();
    await until('the drain to begin', () => gateway.logs.some(({ msg }) => msg === 'draining'));
    await call();
    await open.finish();
    await exited;
    await call();
    gateway.adminPort = 0;
    await gateway.restart();
  }
  return refused;
}

describe.runIf(installed('nginx'))('a rolling restart behind nginx', () => {
  test("refuses no call with the manual's settings", async () => {
    expect(await refusedInRollingRestart(PRINTED)).toBe(0);
  });

  test('refuses calls without proxy_next_upstream', async () => {
    expect(await refusedInRollingRestart(PRINTED.replace(/proxy_next_upstream .*/, ''))).toBeGreaterThan(0);
  });
});
