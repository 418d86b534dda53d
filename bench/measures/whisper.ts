import { asFile } from '../../scripts/accuracy/offline/ways.js';
import { wordErrors, wordsOf } from '../../scripts/accuracy/words.js';
import { type Engine, startEngine } from '../../test/support/engine.js';
import { allHealthy } from '../../test/support/failover.js';
import { type ConfigInput, type Gateway, startGateway } from '../../test/support/gateway.js';
import { transcript } from '../../test/support/live.js';
import { joinedClips, samplesOf, sentencePrompts } from '../../test/support/prompts.js';
import { silence } from '../../test/support/speech.js';
import { type Figure, median, ratios } from '../figures.js';
import { AGENT_LAG_MS } from '../load/scripts.js';
import { CORES, pin } from '../machine.js';
import { PythonPeer, type Timed } from '../peers/python-peer.js';
import type { Measure, Trial } from './measure.js';

/** A run whose word error is above this has timed something other than a transcription. */
const BROKEN_ABOVE_PERCENT = 15;
const CALL_PROMPTS = 15;
const SILENT_BELOW = 150;

interface Speech {
  readonly said: string;
  readonly clips: readonly Int16Array[];
}

/** Prompts from all over the list. */
function speechOf(count: number): Speech {
  const all = sentencePrompts();
  const prompts = all.filter((_, index) => index % Math.floor(all.length / count) === 0).slice(0, count);
  return { said: prompts.map(({ said }) => said).join(' '), clips: prompts.map(({ path }) => samplesOf(path)) };
}

function checked(trial: Trial, run: string, { said }: Speech, { text, ms }: Timed): { ms: number; percent: number } {
  const percent = (100 * wordErrors(said, text)) / wordsOf(said).length;
  const heard = percent > BROKEN_ABOVE_PERCENT ? text : said;
  trial.check(run, [{ expected: said, heard }], `; ${percent.toFixed(1)}% word error in ${Math.round(ms)} ms`);
  return { ms, percent };
}

/** The first engine has a core to itself. A second shares the other with the gateway and the client. */
export async function withWhisper<T>(
  count: number,
  session: ConfigInput['session'],
  use: (gateway: Gateway, engines: readonly Engine[]) => Promise<T>,
): Promise<T> {
  const engines: Engine[] = [];
  for (const core of [CORES.subject, CORES.helper].slice(0, count)) {
    engines.push(await startEngine({ model: 'whisper-base', args: ['--cores=1'] }));
    pin(engines.at(-1)?.process.child.pid, core);
  }
  const gateway = await startGateway({ pools: { whisper: { backends: engines.map(({ url }) => url) } }, session });
  await allHealthy(gateway, 'whisper', engines);
  return use(gateway, engines).finally(() => Promise.all([gateway, ...engines].map((each) => each.kill())));
}

const withPeer = <T>(use: (peer: PythonPeer) => Promise<T>): Promise<T> =>
  PythonPeer.with('faster_whisper_peer.py', ['.cache/faster-whisper-base'], use);

const timedFile = (engines: number, pcm: Buffer): Promise<Timed> =>
  withWhisper(engines, {}, async (gateway) => {
    const startedAt = performance.now();
    return { text: await asFile(gateway, pcm), ms: performance.now() - startedAt };
  });

/** One caller in real time, with interims. Each Finalize comes `lagMs` after the speech, and the first is not counted. */
async function timedCall(gateway: Gateway, { clips }: Speech, lagMs: number): Promise<Timed> {
  const live = await gateway.connect({ language: 'en', endpointing: false, interim_results: true });
  const waits: number[] = [];
  for (const clip of clips) {
    const speech = clip.slice(0, clip.findLastIndex((sample) => Math.abs(sample) > SILENT_BELOW) + 1);
    await live.play(Buffer.concat([silence(0.3), Buffer.from(speech.buffer), silence(lagMs / 1000)]));
    const sentAt = performance.now();
    const answers = live.answers.length;
    live.control('Finalize');
    while (live.answers.length === answers) await new Promise((resolve) => live.socket.once('message', resolve));
    waits.push(performance.now() - sentAt);
  }
  await live.finish();
  return { text: live.finals.map(transcript).join(' '), ms: median(waits.slice(1)) };
}

const column = (name: string, unit: string, values: readonly number[], target?: Figure['target']): Figure =>
  target ? { name, unit, values, target } : { name, unit, values };

export const whisperFile: Measure = {
  about: "Asterisk's prompts as one file on whisper-base, against faster-whisper with the same weights",
  needs: ['ffmpeg'],
  async run(trial) {
    const speech = speechOf(trial.short ? 15 : 153);
    const pcm = joinedClips(speech.clips);
    const [ours, theirs] = await trial.alternate(
      async () => checked(trial, 'one engine', speech, await timedFile(1, pcm)),
      async () => checked(trial, 'faster-whisper', speech, await withPeer((peer) => peer.transcribe(pcm, true))),
    );
    const pair = await trial.repeat(async () => checked(trial, 'two engines', speech, await timedFile(2, pcm)));
    const [one = [], peer = [], two = []] = [ours, theirs, pair].map((runs) => runs.map(({ ms }) => ms / 1000));
    const [ourError = [], theirError = []] = [ours, theirs].map((runs) => runs.map(({ percent }) => percent));
    const added = ourError.map((percent, round) => percent - (theirError[round] ?? Number.NaN));
    return {
      figures: [
        column('One engine', 's', one),
        column('faster-whisper', 's', peer),
        column('Two engines', 's', two),
        column('One engine over faster-whisper', '×', ratios(one, peer), { atMost: 0.7 }),
        column("Two engines' speed over one's", '×', ratios(one, two), { atLeast: 1.6 }),
        column('Word error', '%', ourError),
        column("faster-whisper's word error", '%', theirError),
        column('Word error added', 'points', added, { atMost: 1 }),
      ],
    };
  },
};

export const whisperCall: Measure = {
  about: "One caller's Finalize on whisper-base: against faster-whisper's time for the clip, and with answering ahead",
  needs: ['ffmpeg'],
  async run(trial) {
    const speech = speechOf(trial.short ? 5 : CALL_PROMPTS);
    const call = async (run: string, answerAhead: boolean, lagMs: number): Promise<number> => {
      const timed = await withWhisper(1, { answerAhead }, (gateway) => timedCall(gateway, speech, lagMs));
      return checked(trial, run, speech, timed).ms;
    };
    const clipByClip = async (peer: PythonPeer): Promise<number> => {
      const each: Timed[] = [];
      for (const { buffer } of speech.clips) each.push(await peer.transcribe(Buffer.from(buffer), false));
      const timed = { text: each.map(({ text }) => text).join(' '), ms: median(each.slice(1).map(({ ms }) => ms)) };
      return checked(trial, 'faster-whisper', speech, timed).ms;
    };
    const [ours, theirs] = await trial.alternate(
      () => call('on the last sample', true, 0),
      () => withPeer(clipByClip),
    );
    const [ahead, plain] = await trial.alternate(
      () => call('answering ahead', true, AGENT_LAG_MS),
      () => call('not answering ahead', false, AGENT_LAG_MS),
    );
    const gained = plain.map((ms, round) => ms - (ahead[round] ?? Number.NaN));
    return {
      figures: [
        column("Finalize p50, on the speech's last sample", 'ms', ours),
        column('faster-whisper, p50 for a clip', 'ms', theirs),
        column('Finalize over faster-whisper', '×', ratios(ours, theirs), { atMost: 0.3 }),
        column('Finalize p50, 200 ms after speech', 'ms', ahead),
        column('The same without answering ahead', 'ms', plain),
        column('Sooner by', 'ms', gained, { atLeast: 100 }),
      ],
    };
  },
};
