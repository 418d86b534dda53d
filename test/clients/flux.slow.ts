import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { drive, RUN } from './driver.js';

const INSTALL_TIMEOUT_MS = 900_000;
const speech = clip('three-turns');
const turns = speech.phrases.map(({ text }) => text);
/** With the key term that a driver sends in `Configure`. */
const configured = turns.map((text) => text.replace('goodbye', 'Good-Bye'));

describe.skipIf(!installed('python3'))("stock clients of Deepgram's Flux protocol", () => {
  let engine: Engine;
  let gateway: Gateway;

  beforeAll(async () => {
    await promisify(execFile)(RUN, ['install']);
    engine = await startEngine();
    gateway = await startGateway({ pools: { p: { backends: [engine.url] } } });
  }, INSTALL_TIMEOUT_MS);

  afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

  async function converse(command: string, expected: string[], { path } = speech) {
    const report = await drive(command, gateway.url, await token(), path);
    expect(report.errors).toEqual([]);
    expect(report.finals.map(({ text }) => text)).toEqual(expected);
    expect(report.interims).toBeGreaterThan(0);
    return report;
  }

  test('pipecat takes its turns from the server, and changes key terms', async () => {
    const report = await converse('pipecat-flux', configured);
    expect(report.turns?.map(({ text }) => text)).toEqual(configured);
  });

  test.for(['livekit --flux', 'livekit-js --flux'])('%s gets each turn whole, and its end', async (command) => {
    expect((await converse(command, turns)).end_of_speech).toHaveLength(turns.length);
  });

  test("Deepgram's JavaScript SDK changes key terms, and can end a turn itself", async () => {
    expect(await converse('deepgram-js-flux', configured)).toMatchObject({ triggers: ['model', 'model', 'model'] });
    const cutShort = clip('one-turn');
    expect(await converse('deepgram-js-flux', [cutShort.text], cutShort)).toMatchObject({ triggers: ['manual'] });
  });
});
