import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { readClip } from '../../src/backend/canary/spec.js';
import { locateModel } from '../../src/models/locate.js';
import { runJob, startPool } from '../backend/harness.js';
import { belay, until } from '../support/processes.js';
import { hasOfflineServer, StockServer } from '../support/stock.js';

const PROMPT = '/usr/share/asterisk/sounds/en_US_f_Allison/conf-onlyperson.g722';
const SENTENCE = 'You are currently the only person in this conference.';

describe.runIf(hasOfflineServer())("sherpa-onnx's offline C++ server, with Whisper", () => {
  const servers: StockServer[] = [];
  let clip: string;
  let speech: Int16Array;

  beforeAll(async () => {
    const whisper = await locateModel('whisper-base');
    for (let count = 0; count < 2; count++) servers.push(await StockServer.startOffline(whisper));
    clip = join(servers[0].folder, 'prompt.wav');
    execFileSync('ffmpeg', ['-loglevel', 'error', '-f', 'g722', '-i', PROMPT, clip]);
    speech = await readClip(clip, 16_000);
  });
  afterAll(() => Promise.all(servers.map((server) => server.stop())));

  async function stockPool() {
    const started = await startPool(
      { backends: servers.map(({ url }) => url), runtime: 'offline', maxActiveConnections: 3 },
      2000,
    );
    for (const { url } of servers) await started.becomes(url, 'healthy');
    return started;
  }

  test('the doctor tells it from a streaming server, and hears the clip', async () => {
    const run = belay(['doctor', servers[0].url, '--clip', clip]);
    expect([await run.exited, run.stderr]).toEqual([0, '']);
    expect(run.stdout).toMatch(/^# flavour: cpp/);
    expect(parse(run.stdout).pools.default).toMatchObject({ runtime: 'offline', canary: { text: SENTENCE } });
  });

  test('a pool that lacks `runtime: offline` says so, and does the server no harm', async () => {
    const [{ url, process }] = servers;
    const { status, becomes } = await startPool({ backends: [url], maxActiveConnections: 3 });
    await becomes(url, 'ejected');
    expect([status(url)?.reason, process.alive]).toEqual([expect.stringContaining('runtime: offline'), true]);
  });

  test('one connection takes job after job, and the words lie inside their job', async () => {
    const call = await (await stockPool()).jobs('call');
    for (const job of [runJob(call, speech), runJob(call, speech)]) {
      expect(await job.text()).toBe(SENTENCE);
      expect(job.outcome).toMatchObject({ language: 'en' });
      expect(job.outcome?.kind === 'decoded' && job.outcome.words.at(-1)?.end).toBeLessThanOrEqual(speech.length);
    }
  });

  test.each(['freeze', 'kill'] as const)("G4: a file's pieces survive a server's %s", async (fault) => {
    const { jobs, slots } = await stockPool();
    const file = await jobs('file');
    const pieces = Array.from({ length: 4 }, () => runJob(file, speech, 'file'));
    await until('pieces to be on their way', () => slots.heldHere(servers[0].url) === 2);
    await servers[0][fault]();
    for (const piece of pieces) expect(await piece.text()).toBe(SENTENCE);
    await servers[0].restart();
  });
});
