import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { mix, noise } from '../../scripts/accuracy/noise.js';
import { type Call, callOf, over, prompts } from '../../scripts/accuracy/scenes.js';
import { turnsIn, verdictsOn } from '../../scripts/accuracy/verdicts.js';
import { findModel } from '../../src/models/catalogue.js';
import { resample } from '../audio/support.js';
import { CALLSIGN, startEngine } from '../support/engine.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { until } from '../support/processes.js';
import { samplesOf } from '../support/prompts.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';
import { lacksSilero, musicFiles, SILERO } from '../support/voice.js';

const model = SILERO;

test.each([
  ['that is missing', 'no-such.onnx', 'neither a file nor a voice model'],
  ['that is no model', `${CALLSIGN}/tokens.txt`, 'could not be loaded'],
  ['of another kind', `${CALLSIGN}/joiner.onnx`, 'could not be loaded'],
])('a voice model %s stops the gateway with one line', async (_, voiceModel, cause) => {
  const starting = startGateway({ pools: { a: { backends: ['ws://127.0.0.1:1'] } }, session: { voiceModel } });
  await expect(starting).rejects.toThrow(new RegExp(`start: belay: session.voiceModel: .*${cause}.*\\n$`));
});

describe.skipIf(lacksSilero)('with Silero', () => {
  let call: Call;
  let music: Int16Array;
  beforeAll(() => {
    call = callOf(prompts(3));
    music = samplesOf(musicFiles()[1]).subarray(10 * SAMPLE_RATE, 40 * SAMPLE_RATE);
  });

  test('the file is the one that the catalogue pins', () => {
    expect(createHash('sha256').update(readFileSync(model)).digest('hex')).toBe(
      findModel('silero-vad')?.files[0].sha256,
    );
  });

  test.each([8000, 16_000, 44_100])('turns under music end where the speech does, at %i Hz', (sampleRate) => {
    const mixed = over(call, music, 15);
    const audio = sampleRate === SAMPLE_RATE ? mixed : resample(mixed, SAMPLE_RATE, sampleRate);
    const found = turnsIn(verdictsOn(audio, { model, sampleRate }).letters, 1000);
    expect(found).toHaveLength(call.turns.length);
    for (const [index, { end }] of call.turns.entries()) expect(Math.abs(found[index].end - end)).toBeLessThan(0.25);
  });

  test('it is asked under sparse music too, whose notes would pass for the ends of words', () => {
    const sparse = samplesOf(musicFiles().find((file) => file.includes('morning_coffee')) as string);
    const mixed = over(callOf([clip('one-turn'), clip('one-turn'), clip('one-turn')]), sparse, 25);
    expect(verdictsOn(mixed, { model }).asked).toBeGreaterThan(0.3);
  });

  test('hold music is floor, and opens at most the turn in which it starts', () => {
    const { letters } = verdictsOn([clip('three-turns').samples, new Int16Array(2 * SAMPLE_RATE), music], { model });
    const held = letters.slice(-3000);
    expect(turnsIn(held, 300).length).toBeLessThanOrEqual(1);
    expect(held.replaceAll('.', '').length).toBeLessThan(300);
  });

  test('a quiet line does not ask it', () => {
    const audio = mix(call.samples, 0, noise('pink', -70, call.samples.length));
    expect(verdictsOn(audio, { model }).asked).toBeLessThan(0.02);
  });

  test('verdicts do not depend on how the audio is split', () => {
    const audio = over(call, music, 20).subarray(0, 6 * SAMPLE_RATE);
    const whole = verdictsOn(audio, { model });
    expect(whole.asked).toBeGreaterThan(0.5);
    const property = fc.property(fc.array(fc.nat(audio.length)), (positions) => {
      const cuts = [0, ...positions.sort((a, b) => a - b)];
      const blocks = cuts.map((from, index) => audio.subarray(from, cuts[index + 1]));
      expect(verdictsOn(blocks, { model })).toEqual(whole);
    });
    fc.assert(property, { seed: 5, numRuns: 8 });
  });

  describe('a gateway', () => {
    const three = clip('three-turns');
    let engine: Awaited<ReturnType<typeof startEngine>>;
    let gateway: Gateway;
    let pcm: Buffer;
    const seconds = (outcome: string) => gateway.metric('belay_voice_seconds_total', { outcome });
    const child = () => Number(execFileSync('pgrep', ['-P', `${gateway.process.child.pid}`]));

    beforeAll(async () => {
      engine = await startEngine();
      gateway = await startGateway({ pools: { a: { backends: [engine.url] } }, session: { voiceModel: model } });
      pcm = Buffer.from(over(callOf([three]), music, 25).buffer);
    });
    afterAll(() => Promise.all([gateway.kill(), engine.process.kill()]));

    test('starts no speech in hold music, and lets go of the model at the end', async () => {
      const live = await gateway.connect({ vad_events: true });
      expect(await live.send(Buffer.from(music.slice().buffer)).finish()).toBe('');
      expect(live.messages.filter(({ type }) => type === 'SpeechStarted')).toEqual([]);
      expect(await seconds('judged')).toBeGreaterThan(25);
      expect(await gateway.metric('belay_voice_lines')).toBe(0);
    });

    test('ends each turn under music', async () => {
      const live = await gateway.connect({ vad_events: true, endpointing: 300 });
      expect(await live.send(pcm).finish()).toContain(three.text);
      expect(live.messages.filter(({ type }) => type === 'SpeechStarted')).toHaveLength(3);
    });

    test('loses no word when the model freezes, and uses it again after it has died', async () => {
      const frozen = child();
      process.kill(frozen, 'SIGSTOP');
      const heard = await (await gateway.connect()).send(pcm).finish();
      for (const { text } of three.phrases) expect(heard).toContain(text);
      expect(await seconds('late')).toBeGreaterThan(0);

      process.kill(frozen, 'SIGKILL');
      const before = await seconds('judged');
      await until('the model to judge again', async () => {
        await (await gateway.connect()).send(pcm).finish();
        return (await seconds('judged')) > before;
      });
    });
  });
});
