import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { wordErrors } from '../../scripts/accuracy/words.js';
import { modelAlone } from '../support/engine.js';
import { allHealthy, NO_PAUSE, speakThrough } from '../support/failover.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { transcript } from '../support/live.js';
import { belay, until } from '../support/processes.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';
import { hasCppServer, hasPythonServer, StockServer, TUNED_CPP_FLAGS } from '../support/stock.js';

const [oneWord, oneTurn, threeTurns] = [clip('one-word'), clip('one-turn'), clip('three-turns')];
const whole = modelAlone(NO_PAUSE.samples);
const available = { cpp: hasCppServer(), python: hasPythonServer() };
const LIMIT = 12;
const PYTHON_LIMIT = `--max-active-connections=${2 * LIMIT}`;
/** Without word times, a seam is found by alignment alone, which a run of one repeated word can mislead. */
const PYTHON_SEAM_ERRORS = 4;

const SETUPS = [
  { name: 'the C++ server, with default flags', flavour: 'cpp', flags: [] },
  { name: 'the C++ server, tuned', flavour: 'cpp', flags: TUNED_CPP_FLAGS },
  { name: 'the Python server, with default flags', flavour: 'python', flags: [PYTHON_LIMIT] },
  { name: 'the Python server, tuned', flavour: 'python', flags: [PYTHON_LIMIT, '--use-endpoint=0'] },
] as const;

for (const { name, flavour, flags } of SETUPS) {
  describe.runIf(available[flavour])(name, () => {
    let servers: StockServer[] = [];
    let gateway: Gateway;

    beforeAll(async () => {
      for (let count = 0; count < 3; count++) servers = [...servers, await StockServer.start(flavour, [...flags])];
      const stock = { backends: servers.map(({ url }) => url), maxActiveConnections: LIMIT, leadInMs: 0 };
      gateway = await startGateway({ pools: { stock }, session: { stallMs: 2000 } });
      await allHealthy(gateway, 'stock', servers);
    });

    afterAll(() => Promise.all([gateway?.kill(), ...servers.map((server) => server.stop())]));

    test('the canary tells its flavour', () => {
      expect(gateway.logs.find(({ msg }) => msg === 'backend is healthy')).toMatchObject({ flavour });
    });

    test('G2: each Finalize closes exactly its audio, on many streams at once', async () => {
      const call = async () => {
        const live = await gateway.connect({ endpointing: false });
        for (let round = 0; round < 4; round++) {
          live.send(oneWord.pcm).control('Finalize').send(oneTurn.pcm).control('Finalize').control('Finalize');
        }
        await live.finish();
        expect(live.answers.map(transcript)).toEqual(Array(4).fill(['yes', oneTurn.text, '']).flat());
      };
      await Promise.all(Array.from({ length: 8 }, call));
      expect(await gateway.metric('belay_truncated_finals_total')).toBe(0);
    });

    test('the last word is whole wherever in a chunk the audio ends', async () => {
      for (let shiftMs = 0; shiftMs < 320; shiftMs += 40) {
        const pcm = Buffer.concat([Buffer.alloc((shiftMs * SAMPLE_RATE) / 500), oneTurn.pcm]);
        expect(await (await gateway.connect()).send(pcm).finish()).toBe(oneTurn.text);
      }
    });

    test("turns end at the audio's pauses, whatever the server's own endpoints", async () => {
      const live = await gateway.connect({ endpointing: 700 });
      await live.send(threeTurns.pcm).finish();
      expect(live.finals.map(transcript).filter(Boolean)).toEqual(threeTurns.phrases.map(({ text }) => text));
    });

    test('G1, G4: one is killed and one frozen, under 8 live streams', async () => {
      const calls = await speakThrough(gateway, { model: 'stock', streams: 8, speed: 2 }, async () => {
        servers[1].freeze();
        await servers[0].kill();
      });
      const seams = await gateway.metric('belay_failovers_total');
      const errors = calls.reduce((sum, { text }) => sum + wordErrors(whole, text), 0);
      console.info(`${name}: ${errors} word errors in ${8 * whole.split(' ').length} words, over ${seams} seams`);
      expect(seams).toBeGreaterThanOrEqual(4);
      if (flavour === 'python') expect(errors).toBeLessThanOrEqual(PYTHON_SEAM_ERRORS);
      else expect(calls.map(({ text }) => text)).toEqual(calls.map(() => whole));

      await servers[0].restart();
      await servers[1].restart();
      await allHealthy(gateway, 'stock', servers);
    });
  });
}

for (const flavour of ['cpp', 'python'] as const) {
  test.runIf(available[flavour])(
    `a ${flavour} server with long chunks stays out until doctor has measured it`,
    async () => {
      const server = await StockServer.start(flavour, [], 'encoder-1280.onnx');
      onTestFinished(() => server.stop());
      const unmeasured = await startGateway({ pools: { stock: { backends: [server.url], maxActiveConnections: 4 } } });
      onTestFinished(() => unmeasured.kill());
      await until('advice', () => unmeasured.logs.some(({ reason }) => String(reason).includes('belay doctor')));
      expect((await unmeasured.refusal()).status).toBe(503);
      await unmeasured.kill();

      const doctor = belay(['doctor', server.url, '--clip', oneTurn.path]);
      expect(await doctor.exited).toBe(0);
      expect(doctor.stdout).toContain(`flavour: ${flavour}`);
      const config = parse(doctor.stdout);
      expect(config.pools.default).toMatchObject({ chunkMs: 1280, windowMs: 1430 });

      const measured = await startGateway(config);
      onTestFinished(() => measured.kill());
      await allHealthy(measured, 'default', [server]);
      expect(transcript(await (await measured.connect()).send(oneTurn.pcm).finalize())).toBe(oneTurn.text);
    },
  );
}
