// Flux's turns on a person's speech.
import { setTimeout as sleep } from 'node:timers/promises';
import { callOf, type Spoken, trimmed } from '../../scripts/accuracy/scenes.js';
import { wordErrors, wordsOf } from '../../scripts/accuracy/words.js';
import type { ServerMessage } from '../../src/protocol/flux.js';
import { startEngine } from '../../test/support/engine.js';
import { allHealthy } from '../../test/support/failover.js';
import { Flux } from '../../test/support/flux.js';
import { type Gateway, startGateway } from '../../test/support/gateway.js';
import { asteriskPrompts, type Prompt, samplesOf, sentencePrompts } from '../../test/support/prompts.js';
import { SAMPLE_RATE } from '../../test/support/speech.js';
import { percentile } from '../figures.js';
import { FRAME_MS, FRAME_SAMPLES } from '../load/scripts.js';
import { CORES, pin } from '../machine.js';
import type { Measure, Trial } from './measure.js';

/** A run whose word error is above this has timed something other than a transcription. */
const BROKEN_ABOVE = 0.25;
const SENTENCES = 20;
const MAX_SENTENCE_WORDS = 9;
/** Longer than any turn waits, so that each is timed by itself. */
const GAP_SECONDS = 1.8;
const PAUSE_SECONDS = 0.7;
const FUNCTION_WORD_LAST = /\b(the|to|of|for|from|at|by|with|than|and|or|but|is|are|was|has|have|your)[ .]*$/i;

const pcmOf = (samples: Int16Array): Buffer => Buffer.from(samples.buffer, samples.byteOffset, samples.byteLength);
const spoken = ({ said, path }: Prompt): Spoken => ({ text: said, samples: trimmed(samplesOf(path)) });
const isOneSentence = ({ said }: Prompt): boolean =>
  /^[^.?!]+[.?!]$/.test(said) && wordsOf(said).length <= MAX_SENTENCE_WORDS;

function evenly(all: readonly Prompt[], count: number): Prompt[] {
  return all.filter((_, index) => index % Math.max(1, Math.floor(all.length / count)) === 0).slice(0, count);
}

function checkText(trial: Trial, run: string, speech: readonly Spoken[], turns: readonly string[]): void {
  const [said, heard] = [speech.map(({ text }) => text).join(' '), turns.join(' ')];
  const share = wordErrors(said, heard) / wordsOf(said).length;
  const turn = { expected: said, heard: share > BROKEN_ABOVE ? heard : said };
  trial.check(run, [turn], `; ${(100 * share).toFixed(1)}% word error`);
}

/** Plays the sentences in real time. Gives the wait from the end of each to the next `EndOfTurn`. */
async function endings(trial: Trial, gateway: Gateway, sentences: readonly Spoken[]): Promise<number[]> {
  const { samples, turns } = callOf(sentences, GAP_SECONDS);
  const flux = await Flux.connect(gateway);
  const startedAt = performance.now();
  const ends: { atMs: number; heardTo: number }[] = [];
  flux.live.socket.on('message', (data) => {
    const message: ServerMessage = JSON.parse(`${data}`);
    if (message.type !== 'TurnInfo' || message.event !== 'EndOfTurn') return;
    ends.push({ atMs: performance.now() - startedAt, heardTo: message.audio_window_end });
  });
  // As from a microphone, a frame goes when its last sample has been spoken.
  for (let frame = 1; frame * FRAME_SAMPLES <= samples.length; frame++) {
    const earlyMs = startedAt + frame * FRAME_MS - performance.now();
    if (earlyMs > 0) await sleep(Math.ceil(earlyMs));
    flux.send(pcmOf(samples.subarray((frame - 1) * FRAME_SAMPLES, frame * FRAME_SAMPLES)));
  }
  checkText(trial, 'sentences', sentences, await flux.finish());
  return turns.map(({ end }) => (ends.find(({ heardTo }) => heardTo > end)?.atMs ?? Infinity) - end * 1000);
}

/** How long each takes to decode, sent at once with a Finalize. */
async function decodes(gateway: Gateway, sentences: readonly Spoken[]): Promise<number[]> {
  const live = await gateway.connect({ language: 'en', endpointing: false });
  const times: number[] = [];
  for (const { samples } of sentences) {
    live.send(pcmOf(samples), samples.byteLength).control('Finalize');
    const sentAt = performance.now();
    while (live.answers.length === times.length) await new Promise((resolve) => live.socket.once('message', resolve));
    times.push(performance.now() - sentAt);
  }
  await live.finish();
  return times;
}

/** The share, in percent, that are still in their turn when `rest` follows the pause. Turns go by the audio's time. */
async function outlasting(trial: Trial, gateway: Gateway, fragments: readonly Spoken[], rest: Spoken): Promise<number> {
  const heard: string[] = [];
  let count = 0;
  for (const fragment of fragments) {
    const { samples, turns } = callOf([fragment, rest], PAUSE_SECONDS);
    const resumesAt = turns[1]?.start ?? samples.length / SAMPLE_RATE;
    const flux = (await Flux.connect(gateway)).send(pcmOf(samples));
    const texts = await flux.finish();
    const [first] = flux.events('EndOfTurn');
    // A fragment that gave no words opened no turn, and so outlasted nothing.
    if (first && (first.words[0]?.start ?? Infinity) < resumesAt && first.audio_window_end > resumesAt) count++;
    else console.error(`  "${fragment.text}" was heard as ${JSON.stringify(texts)}`);
    heard.push(...texts);
  }
  const said = fragments.flatMap((fragment) => [fragment, rest]);
  checkText(trial, 'fragments', said, heard);
  return (100 * count) / fragments.length;
}

export const flux: Measure = {
  about: "Flux on Asterisk's prompts with whisper-base: how soon a sentence ends, and whether a fragment waits",
  needs: ['ffmpeg'],
  async run(trial) {
    const sentences = evenly(sentencePrompts().filter(isOneSentence), trial.short ? 4 : SENTENCES).map(spoken);
    const unfinished = asteriskPrompts().filter(({ said }) => FUNCTION_WORD_LAST.test(said));
    const fragments = evenly(unfinished, trial.short ? 6 : unfinished.length).map(spoken);
    const shortest = sentences.reduce((best, next) => (next.samples.length < best.samples.length ? next : best));

    const engine = await startEngine({ model: 'whisper-base' });
    pin(engine.process.child.pid, CORES.subject);
    const gateway = await startGateway({ pools: { whisper: { backends: [engine.url] } } });
    await allHealthy(gateway, 'whisper', [engine]);
    const share = await outlasting(trial, gateway, fragments, shortest);
    const decodeMs = await decodes(gateway, sentences);
    const waits = await endings(trial, gateway, sentences);
    await Promise.all([gateway.kill(), engine.kill()]);

    const beyond = waits.map((ms, index) => ms - (decodeMs[index] ?? Number.NaN));
    return {
      figures: [
        { name: 'End of a sentence to EndOfTurn, p50', unit: 'ms', values: [percentile(waits, 50)] },
        { name: 'The same, p95', unit: 'ms', values: [percentile(waits, 95)] },
        { name: "A sentence's decode, p50", unit: 'ms', values: [percentile(decodeMs, 50)] },
        {
          name: 'The wait less its decode, p95',
          unit: 'ms',
          values: [percentile(beyond, 95)],
          target: { atMost: 450 },
        },
        {
          name: `Of ${fragments.length} fragments, those that outlast a pause of 700 ms`,
          unit: '%',
          values: [share],
          target: { atLeast: 70 },
        },
      ],
    };
  },
};
