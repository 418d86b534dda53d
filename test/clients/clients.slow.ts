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

describe.skipIf(!installed('python3'))('stock clients', () => {
  beforeAll(() => promisify(execFile)(RUN, ['install']).then(() => {}), INSTALL_TIMEOUT_MS);

  describe.for(['encoder.onnx', 'encoder-1280.onnx'] as const)('on %s', (encoder) => {
    let engine: Engine;
    let gateway: Gateway;

    beforeAll(async () => {
      engine = await startEngine({ encoder });
      gateway = await startGateway({ pools: { p: { backends: [engine.url] } } });
    });

    afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

    async function transcribe(command: string, text = speech.text) {
      const report = await drive(command, gateway.url, await token(), speech.path);
      expect(report).toMatchObject({ errors: [], text });
      return report;
    }

    // A framework loads its models as it starts, which would starve a neighbour that is playing in real time.
    test('pipecat gets each turn whole', async () => {
      const report = await transcribe('pipecat');
      expect(report.finals.map(({ text }) => text)).toEqual(turns);
      // The driver reads them as docs/clients.md says to.
      expect(report.latencies).toEqual(turns.map(() => expect.any(Number)));
      // Its turn model may judge a pause unfinished and join two turns, but every turn must end where one does.
      const spoken = report.turns?.map(({ text }) => text).join('|');
      expect(spoken).toMatch(new RegExp(`^${turns.join('[| ]')}$`));
    });

    test.for([
      { command: 'livekit', written: turns },
      // This plugin asks for smart_format unless it is told not to.
      { command: 'livekit-js', written: ['hello 39 delta', '5551', 'thanks goodbye'] },
    ])('$command gets each turn whole, and its end', async ({ command, written }) => {
      const report = await transcribe(command, written.join(' '));
      expect(report.finals.map(({ text }) => text)).toEqual(written);
      expect(report.end_of_speech).toHaveLength(turns.length);
    });

    // These set no deadline of their own, so they can share the machine.
    test.concurrent.for(['deepgram-python', 'deepgram-js', 'deepgram-js --grant', 'sherpa'])(
      '%s gets interims, and each turn whole',
      async (command) => {
        const report = await transcribe(command);
        expect(report.finals.map(({ text }) => text)).toEqual(turns);
        expect(report.interims).toBeGreaterThan(0);
      },
    );

    test.concurrent.for(['openai', 'deepgram-python --prerecorded', 'deepgram-js --prerecorded'])(
      '%s transcribes the file',
      async (command) => {
        expect((await transcribe(command)).finals).toHaveLength(1);
      },
    );
  });
});
