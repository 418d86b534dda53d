// Turns on lines that are not quiet, with Silero.
import { setTimeout as sleep } from 'node:timers/promises';
import { mix, noise } from '../../scripts/accuracy/noise.js';
import { type Call, callOf, over, prompts, rmsOf, type Spoken } from '../../scripts/accuracy/scenes.js';
import { wordErrors, wordsOf } from '../../scripts/accuracy/words.js';
import type { ServerMessage } from '../../src/protocol/deepgram.js';
import { type Engine, startEngine } from '../../test/support/engine.js';
import { allHealthy } from '../../test/support/failover.js';
import { type Gateway, startGateway } from '../../test/support/gateway.js';
import { samplesOf } from '../../test/support/prompts.js';
import { clip, SAMPLE_RATE } from '../../test/support/speech.js';
import { musicFiles, SILERO } from '../../test/support/voice.js';
import { belay, using } from '../contenders.js';
import { type Figure, percentile } from '../figures.js';
import { FRAME_MS, FRAME_SAMPLES } from '../load/scripts.js';
import type { Measure, Trial } from './measure.js';

const WITH_SILERO = belay('encoder.onnx', { voiceModel: SILERO });
/** Noise costs words, but a run that loses more than this share has timed something other than a transcription. */
const BROKEN_ABOVE = 0.25;
const GAINS_DB = [0, -10, -20, -30];
const ROOM_DBFS = -65;
const MUSIC_DBFS = -55;
const FULL_SCALE = 32_768;

const pcmOf = (samples: Int16Array): Buffer => Buffer.from(samples.buffer, samples.byteOffset, samples.byteLength);
const saidIn = ({ turns }: Call): string => turns.map(({ text }) => text).join(' ');
const pieceName = (path: string): string => path.replace(/^.*-|\.wav$/g, '');

/** Words that were added do not count, since a second voice is transcribed too. */
export function checkText(trial: Trial, run: string, said: string, heard: string): void {
  const words = wordsOf(said).length;
  const lost = wordErrors(said, heard) - Math.max(0, wordsOf(heard).length - words);
  const turn = { expected: said, heard: lost > BROKEN_ABOVE * words ? heard : said };
  trial.check(run, [turn], `; ${lost} of ${words} words lost`);
}

export function phrases(count: number): Spoken[] {
  const all = (['three-turns', 'short-pauses', 'one-turn'] as const).map(clip).flatMap(({ samples, phrases }) =>
    phrases.map(({ text, start, end }) => ({
      text,
      samples: samples.subarray(Math.round(start * SAMPLE_RATE), Math.round(end * SAMPLE_RATE)),
    })),
  );
  return Array.from({ length: count }, (_, index) => all[index % all.length] as Spoken);
}

/** Plays a call in real time. Gives the wait from the end of each turn to the next `speech_final`. */
async function endings(gateway: Gateway, call: Call, audio: Int16Array): Promise<{ waits: number[]; heard: string }> {
  const live = await gateway.connect({ endpointing: 300 });
  const startedAt = performance.now();
  const endedAt: number[] = [];
  live.socket.on('message', (data) => {
    const message: ServerMessage = JSON.parse(`${data}`);
    if (message.type === 'Results' && message.speech_final) endedAt.push(performance.now() - startedAt);
  });
  // As from a microphone, a frame goes when its last sample has been spoken.
  for (let frame = 1; frame * FRAME_SAMPLES <= audio.length; frame++) {
    const earlyMs = startedAt + frame * FRAME_MS - performance.now();
    if (earlyMs > 0) await sleep(Math.ceil(earlyMs));
    live.socket.send(pcmOf(audio.subarray((frame - 1) * FRAME_SAMPLES, frame * FRAME_SAMPLES)));
  }
  const waits = call.turns.map(({ end }) => (endedAt.find((at) => at > end * 1000) ?? Infinity) - end * 1000);
  return { waits, heard: await live.finish() };
}

export const noisy: Measure = {
  about: 'From the end of speech to its final under music or a second voice, with Silero and endpointing=300',
  needs: ['ffmpeg'],
  run: (trial) =>
    using(WITH_SILERO, async ({ gateway }) => {
      const call = callOf(phrases(trial.short ? 4 : 20));
      const lines = musicFiles().flatMap((path) => {
        const music = samplesOf(path);
        return [15, 25].map((db) => ({
          name: `${pieceName(path)} at ${db} dB`,
          audio: over(call, music, db),
          atMost: 450,
        }));
      });
      const bystander = callOf(prompts(20), 0.15).samples;
      lines.push({ name: 'a second voice at 20 dB', audio: over(call, bystander, 20), atMost: 800 });
      // The calls overlap, a little apart, since so few leave the light encoder idle.
      const figures = lines.map(async ({ name, audio, atMost }, index): Promise<Figure> => {
        await sleep(index * 310);
        const { waits, heard } = await endings(gateway, call, audio);
        checkText(trial, name, saidIn(call), heard);
        return { name: `Under ${name}, p95`, unit: 'ms', values: [percentile(waits, 95)], target: { atMost } };
      });
      const findings = { figures: await Promise.all(figures) };
      const late = await gateway.metric('belay_voice_seconds_total', { outcome: 'late' });
      if (late > 0) trial.doubts.push(`Silero was late for ${late.toFixed(1)} s of audio`);
      return findings;
    }),
};

export const hold: Measure = {
  about: 'Hold music alone, with Silero: speech that it starts, and how much of it is not decoded',
  needs: ['ffmpeg'],
  run: (trial) =>
    using(WITH_SILERO, async ({ gateway, engine }) => {
      const figures: Figure[] = [];
      const caller = clip('one-turn');
      const decoded = (): Promise<number> => engine.metric('belay_engine_audio_seconds_total');
      for (const path of musicFiles()) {
        const name = pieceName(path);
        const music = samplesOf(path).subarray(0, trial.short ? 30 * SAMPLE_RATE : undefined);
        const seconds = music.length / SAMPLE_RATE;
        const before = await decoded();
        const live = (await gateway.connect({ vad_events: true })).send(pcmOf(music));
        await live.finalize();
        const starts = live.messages.filter(({ type }) => type === 'SpeechStarted').length;
        const spared = 100 * (1 - ((await decoded()) - before) / seconds);
        checkText(trial, `speech after ${name}`, caller.text, await live.send(caller.pcm).finish());
        figures.push(
          {
            name: `${name}: SpeechStarted`,
            unit: 'a minute',
            values: [(60 * starts) / seconds],
            target: { atMost: 2 },
          },
          { name: `${name}: not decoded`, unit: '%', values: [spared], target: { atLeast: 90 } },
        );
      }
      return { figures };
    }),
};

interface Heard {
  readonly errorPercent: number;
  readonly judgedPercent: number;
}

/** The call at each gain, over a background that keeps its level. */
async function hearFaint(
  trial: Trial,
  engine: Engine,
  { name, call, background }: { name: string; call: Call; background: Float32Array },
  voiceModel?: string,
): Promise<Heard> {
  const said = saidIn(call);
  const pools = { whisper: { backends: [engine.url] } };
  const gateway = await startGateway({ pools, session: { voiceModel, answerAhead: false } });
  await allHealthy(gateway, 'whisper', [engine]);
  let errors = 0;
  for (const gainDb of GAINS_DB) {
    const live = await gateway.connect({ language: 'en', endpointing: 500 });
    const heard = await live.send(pcmOf(mix(call.samples, gainDb, background))).finish();
    checkText(trial, `${gainDb} dB over ${name}, ${voiceModel ? 'with' : 'without'} Silero`, said, heard);
    errors += wordErrors(said, heard);
  }
  const judged = await gateway.metric('belay_voice_seconds_total', { outcome: 'judged' });
  await gateway.kill();
  return {
    errorPercent: (100 * errors) / (GAINS_DB.length * wordsOf(said).length),
    judgedPercent: (100 * judged * SAMPLE_RATE) / (GAINS_DB.length * call.samples.length),
  };
}

export const faint: Measure = {
  about: "Word error with and without Silero, on Asterisk's prompts from 0 to -30 dB with whisper-base",
  needs: ['ffmpeg'],
  async run(trial) {
    const call = callOf(prompts(trial.short ? 6 : 24), 1);
    const { length } = call.samples;
    const music = samplesOf(musicFiles()[0] as string).subarray(0, length);
    const gain = (FULL_SCALE * 10 ** (MUSIC_DBFS / 20)) / rmsOf(music);
    // Silero is not asked about a steady line, so only the music puts it to the test.
    const backgrounds = {
      music: Float32Array.from(music, (sample) => gain * sample),
      'pink noise': noise('pink', ROOM_DBFS, length),
    };
    const engine = await startEngine({ model: 'whisper-base' });
    const figures: Figure[] = [];
    for (const [name, background] of Object.entries(backgrounds)) {
      const without = await hearFaint(trial, engine, { name, call, background });
      const withSilero = await hearFaint(trial, engine, { name, call, background }, SILERO);
      const added = withSilero.errorPercent - without.errorPercent;
      figures.push(
        { name: `Over ${name}: word error without Silero`, unit: '%', values: [without.errorPercent] },
        { name: `Over ${name}: added by Silero`, unit: 'points', values: [added], target: { atMost: 0.5 } },
        { name: `Over ${name}: audio that Silero judged`, unit: '%', values: [withSilero.judgedPercent] },
      );
    }
    await engine.kill();
    return { figures };
  },
};
