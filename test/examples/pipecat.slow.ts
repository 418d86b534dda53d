import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { RUN } from '../clients/driver.js';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { installed, Process, ROOT } from '../support/processes.js';
import { clip } from '../support/speech.js';

const INSTALL_TIMEOUT_MS = 900_000;
const speech = clip('three-turns');

describe.skipIf(!installed('python3'))('the Pipecat agent', () => {
  let engine: Engine;
  let gateway: Gateway;

  beforeAll(async () => {
    await promisify(execFile)(RUN, ['install', 'python']);
    engine = await startEngine();
    gateway = await startGateway({ pools: { p: { backends: [engine.url] } } });
  }, INSTALL_TIMEOUT_MS);
  afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

  async function converse(key: string) {
    const env = { BELAY_URL: gateway.url, BELAY_TOKEN: key, ORT_DISABLE_TELEMETRY: '1' };
    const agent = new Process(RUN, ['python', `${ROOT}examples/pipecat/agent.py`], { env });
    agent.child.stdin?.on('error', () => {}).end(speech.pcm);
    return { code: await agent.exited, stdout: agent.stdout, stderr: agent.stderr };
  }

  test('reads back all that the caller says', async () => {
    const { code, stdout, stderr } = await converse(await token());
    expect(code, stderr).toBe(0);
    // Pipecat's turn model may join two turns.
    const after = (start: string) => stdout.split('\n').flatMap((line) => line.split(start)[1] ?? []);
    expect(after('caller: ').join(' ')).toBe(speech.text);
    expect(after('agent: I read back: ')).toEqual(after('caller: '));
  });

  test('fails, and says why, when its token is refused', async () => {
    expect(await converse('not-a-token')).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining('401') });
  });
});
