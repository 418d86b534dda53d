import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { requestsReply } from '../../src/protocol/requests.js';
import { belayAdmin } from '../support/admin-command.js';
import { startEngine } from '../support/engine.js';
import { startGateway } from '../support/gateway.js';
import { until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';

const turn = clip('one-turn');
const HELD_MS = 2600;

test('`belay admin requests --tag` tells a frozen engine, a stalled client, a near-silent line and a clean call apart', async () => {
  const engine = await startEngine();
  const gateway = await startGateway({ pools: { english: { backends: [engine.url] } } });
  onTestFinished(async () => void (await Promise.all([gateway.kill(), engine.kill()])));

  await (await gateway.connect({ tag: 'clean' })).send(turn.pcm).finish();

  const faint = Int16Array.from(turn.samples, (sample) => Math.round(sample / 500));
  await (await gateway.connect({ tag: 'quiet' })).send(new Uint8Array(faint.buffer)).finish();

  const stalled = (await gateway.connect({ tag: 'stalled' })).send(turn.pcm.subarray(0, 6400));
  await sleep(HELD_MS);
  await stalled.send(turn.pcm.subarray(6400)).finish();

  // It sends no Finalize, so the late answer is an endpoint's.
  const frozen = await gateway.connect({ tag: 'frozen' });
  engine.process.signal('SIGSTOP');
  await frozen
    .send(turn.pcm)
    .send(silence(1))
    .play(silence(HELD_MS / 1000));
  engine.process.signal('SIGCONT');
  await until('the late final', () => frozen.text);
  await frozen.finish();

  const tags = ['clean', 'quiet', 'stalled', 'frozen'];
  const tables = await Promise.all(tags.map((tag) => belayAdmin(gateway, ['requests', '--tag', tag])));
  expect(tables.map((table) => table.trim().split('\n').length)).toEqual([2, 2, 2, 2]);
  expect(tables.map((table) => table.includes('quiet line'))).toEqual([false, true, false, false]);
  expect(tables.map((table) => table.includes('client stalled'))).toEqual([false, false, true, false]);
  expect(tables[3]).toContain('slow answer');

  const { requests } = requestsReply.parse(JSON.parse(await belayAdmin(gateway, ['requests', '--json'])));
  expect(requests.map((record) => record.tags[0])).toEqual(tags.toReversed());
  expect(requests[0]?.slowest_answer_ms).toBeGreaterThan(HELD_MS / 2);
  expect(requests[3]).toMatchObject({ outcome: 'closed', failovers: 0, gap_seconds: 0, stalls: 0, clipped: 0 });
  expect(requests[3]?.confidence).toBeGreaterThan(0);
});
