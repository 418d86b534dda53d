import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startEngine } from '../support/engine.js';
import { startGateway } from '../support/gateway.js';
import { silence } from '../support/speech.js';

test('a client that goes on sending for a while is not reset before it reads its close', async ({ onTestFinished }) => {
  const engine = await startEngine();
  onTestFinished(() => engine.kill());
  const gateway = await startGateway({ pools: { p: { backends: [engine.url] } } });
  onTestFinished(() => gateway.kill());

  const live = await gateway.connect();
  live.socket.pause();
  live.socket.send('Done');
  // Past one of the addon's sweeps, which come every 4 s.
  for (let frame = 0; frame < 45; frame++) {
    live.send(silence(0.1));
    await sleep(100);
  }
  expect(live.open).toBe(true);
  live.socket.resume();
  expect(await live.closed).toMatchObject({ code: 1008 });
});
