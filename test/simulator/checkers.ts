import type { Final } from '../../src/session/events.js';
import { RESPELLING } from './model.js';
import { CHINESE, FRAME_SAMPLES, LATIN, MS_PER_SAMPLE, RATE, type SpokenWord } from './scenario.js';
import type { Trace } from './trace.js';

/** The audio log frees whole blocks. */
const BLOCK_SAMPLES = 4096;

/** Each gives the first way in which a run broke its guarantee, or nothing. */
export const CHECKERS: Record<string, (trace: Trace) => string | undefined> = {
  G1: (trace) => everySoundDecoded(trace) ?? everyWordOnce(trace) ?? noPunctuationAlone(trace),
  G2: (trace) => oneAnswerEach(trace) ?? answersHoldTheirWords(trace),
  G3: (trace) => finalsTile(trace) ?? wordsKeepTime(trace),
  G4: survivesBackends,
  G7: meteredOnce,
  slack: (trace) => (trace.slackMisled ? 'audio that could have been held back was needed at once' : undefined),
  G9: (trace) => legsBounded(trace) ?? jobsBounded(trace) ?? replayBounded(trace) ?? memoryBounded(trace),
  speculations: speculationsSettled,
};

export const finalsOf = (trace: Trace) => trace.events.filter((event): event is Final => event.type === 'final');
const gapsOf = (trace: Trace) => finalsOf(trace).flatMap((final) => final.gaps);
const plain = (text: string) =>
  text
    .toLowerCase()
    .replace(/[.。]/g, '')
    .replace(new RegExp(`^${RESPELLING}`), '');

function everySoundDecoded(trace: Trace) {
  const { activity } = trace.scenario.speech;
  const accounted = new Uint8Array(activity.length);
  for (const { sent, decoded } of trace.legs.flat())
    for (const position of sent.slice(0, decoded)) accounted[position] = 1;
  for (const { start, end, outcome } of trace.jobs) if (outcome === 'decoded') accounted.fill(1, start, end);
  // An offline model is spared sounds that are too faint and short to be words.
  if (trace.scenario.kind !== 'streaming') {
    const runs = activity.map((kind) => kind[0]).join('');
    // The client's own Finalize may part such a sound from the rest of a longer one.
    for (const at of trace.scenario.client.finalizes) {
      for (let near = at - 16; near < at + 16; near++) if (activity[near] === 'doubt') accounted[near] = 1;
    }
    for (const run of runs.matchAll(/(?<![sd])d{1,14}(?![sd])/g))
      accounted.fill(1, run.index, run.index + run[0].length);
  }
  for (const { start, end } of gapsOf(trace)) accounted.fill(1, start, end);
  // The detector has not judged the last part of a frame when a mark comes.
  for (const at of finalsOf(trace).map((final) => final.end))
    accounted.fill(1, Math.max(0, at - FRAME_SAMPLES + 1), at);
  const lost = activity.findIndex((kind, position) => kind !== 'floor' && !accounted[position]);
  if (lost >= 0) return `the sound at sample ${lost} was neither decoded nor named as a gap`;
}

type Fits = (spoken: SpokenWord, final: Final, word: Final['words'][number]) => boolean;

/**
 * Lines the delivered words up with the spoken ones, and says where that fails. Only a word that touches a gap, or
 * that the client's own Finalize split, may be missing or garbled.
 */
function lineUp(trace: Trace, fits: Fits) {
  const { speech, client } = trace.scenario;
  const gaps = gapsOf(trace);
  const delivered = finalsOf(trace).flatMap((final) => final.words.map((word) => ({ final, word })));
  const excused = speech.words.map(
    ({ start, end }) =>
      gaps.some((gap) => gap.start < end && start < gap.end) || client.finalizes.some((at) => start < at && at < end),
  );
  const seen = new Set<number>();
  let furthest = [0, 0];
  for (const stack = [[0, 0]]; stack.length > 0; ) {
    const [said, got] = stack.pop() as number[];
    if (said === speech.words.length && got === delivered.length) return;
    if (seen.size === seen.add(said * 100_000 + got).size) continue;
    if (said + got > furthest[0] + furthest[1]) furthest = [said, got];
    const spoken = speech.words[said];
    const next = delivered[got];
    const text = next && plain(next.word.text);
    if (excused[said]) stack.push([said + 1, got]);
    if (next && excused[said] && !LATIN.includes(text) && !CHINESE.includes(text)) stack.push([said, got + 1]);
    if (next && spoken?.text === text && fits(spoken, next.final, next.word)) stack.push([said + 1, got + 1]);
  }
  const [said, got] = furthest;
  return `spoken ${JSON.stringify(speech.words[said])}, delivered ${JSON.stringify(delivered[got]?.word)}`;
}

function everyWordOnce(trace: Trace) {
  const mismatch = lineUp(trace, () => true);
  if (mismatch) return `a word was lost or repeated: ${mismatch}`;
}

function noPunctuationAlone(trace: Trace) {
  const final = finalsOf(trace).find(({ words }) => words.some(({ text }) => /^\p{P}/u.test(text)));
  if (final) return `the final at ${final.start} has a word that opens with punctuation`;
}

function oneAnswerEach(trace: Trace) {
  const asked = trace.scenario.client.finalizes;
  const answers = finalsOf(trace).filter((final) => final.cause === 'finalize');
  const ends = answers.map((final) => final.end);
  if (String(ends) !== String(asked)) return `Finalizes at ${asked} were answered at ${ends}`;
  if (answers.some((final) => !final.speechFinal)) return 'an answer does not end its turn';
}

function answersHoldTheirWords(trace: Trace) {
  const { finalizes } = trace.scenario.client;
  if (finalizes.length === 0 || everyWordOnce(trace)) return;
  const mismatch = lineUp(trace, ({ start, end }, final) =>
    finalizes.every((at) => (end > at || final.end <= at) && (start < at || final.start >= at)),
  );
  if (mismatch) return `a word is on the wrong side of a Finalize: ${mismatch}`;
}

function finalsTile(trace: Trace) {
  let cut = 0;
  let replayFrom = 0;
  for (const event of trace.events) {
    if (event.type !== 'final' && event.type !== 'interim') continue;
    if (event.start !== cut || event.end < cut) return `after a cut at ${cut} came ${event.start} to ${event.end}`;
    const times = [event.start, ...event.words.flatMap(({ start, end }) => [start, end]), event.end];
    if (times.some((time, index) => !(time >= (times[index - 1] ?? 0)))) return `word times are out of order: ${times}`;
    if (event.type === 'interim') continue;
    if (event.gaps.some((gap) => gap.start < event.start || gap.end > event.end)) return 'a gap is outside its final';
    const next = event.checkpoint.replayFrom;
    if (next < replayFrom || next > event.end) return `replay_from went from ${replayFrom} to ${next}`;
    [cut, replayFrom] = [event.end, next];
  }
  const { length } = trace.scenario.speech;
  if (cut !== length) return `the finals end at ${cut}, and the audio at ${length}`;
}

function wordsKeepTime(trace: Trace) {
  if (everyWordOnce(trace)) return;
  const { chunk, tail, wordTimes } = trace.scenario.model.timing;
  // Without times, all that follows Done is one result.
  const slack = tail + (wordTimes ? 0 : 4 * chunk + RATE);
  const mismatch = lineUp(trace, ({ start, end }, _, word) => word.start >= start - slack && word.start <= end + slack);
  if (mismatch) return `a word's time is not its own: ${mismatch}`;
}

function survivesBackends(trace: Trace) {
  const last = trace.events.at(-1);
  if (last?.type !== 'ended') return 'the session never ended';
  if (last.cause !== 'closed') return `the session ended with ${last.cause}`;
  const short = finalsOf(trace).find((final) => final.truncated || final.gaps.length > 0);
  const { harsh, kind, offline } = trace.scenario;
  const served = !harsh || (kind !== 'streaming' && offline.reliable);
  if (short && served) return `another backend could serve, yet the final at ${short.start} fell short`;
}

function meteredOnce(trace: Trace) {
  const owed = gapsOf(trace).reduce((left, gap) => left - (gap.end - gap.start), trace.scenario.speech.length);
  if (trace.metered !== owed) return `${trace.metered} samples were metered, not ${owed}`;
}

function legsBounded(trace: Trace) {
  const { chunk, window, tail } = trace.scenario.model.timing;
  if (trace.legsOverlapped) return 'a leg was asked for before the last was closed';
  for (const leg of trace.legs.flat()) {
    if (!leg.closed) return 'a leg was left open';
    if (leg.sentAfterEnd) return 'a leg was sent something after its end';
    // Three chunks in flight, and the padding of a flush and of the Finalize that absorbs it.
    if (leg.mostUnanswered > 2 * window + 4 * chunk + tail) return `${leg.mostUnanswered} samples were in flight`;
    if (leg.sent.length > 180 * RATE + 2 * window + 4 * chunk + tail) return `a leg heard ${leg.sent.length} samples`;
  }
}

function jobsBounded({ jobs, scenario }: Trace) {
  const { maxSamples, width } = scenario.offline;
  const { activity } = scenario.speech;
  for (const { start, end, outcome, alongside } of jobs) {
    if (outcome === 'running') return 'a job was left running';
    if (end - start > maxSamples) return `a job held ${end - start} samples`;
    if (alongside > width + (scenario.secondPass ? 8 : 0)) return `${alongside} jobs ran at once`;
    const silent = activity
      .slice(Math.max(0, start - FRAME_SAMPLES), end + FRAME_SAMPLES)
      .every((kind) => kind === 'floor');
    if (silent && scenario.options.gateSilence) return `the job at ${start} held only silence`;
  }
}

function speculationsSettled({ events, scenario }: Trace) {
  const outcomes = events.flatMap((event) => (event.type === 'speculation' ? [event.outcome[0]] : [])).join('');
  if (outcomes && !scenario.options.answerAhead) return 'a speculation was made with answering ahead off';
  // A gateway that dies takes its open speculation with it.
  const died = scenario.faults.some(({ kind }) => kind === 'gatewayDeath');
  if (!died && !/^(m[uw])*$/.test(outcomes)) return `speculations were counted as ${outcomes}`;
}

function replayBounded(trace: Trace) {
  const { options, model } = trace.scenario;
  const window = options.replayWindowMs ? options.replayWindowMs / MS_PER_SAMPLE : 8 * RATE + 4 * model.timing.chunk;
  for (const legs of trace.legs) {
    let sentTo = 0;
    for (const { sent } of legs) {
      const again = sent.filter((position) => position >= 0 && position < sentTo).length;
      if (again > window) return `${again} samples were sent twice, and the window is ${window}`;
      sentTo = sent.reduce((most, position) => Math.max(most, position + 1), sentTo);
    }
  }
}

function memoryBounded({ mostRetained, longestSegment, scenario }: Trace) {
  // A piece, a turn that is gathered for its second pass, and words that are held back each add to the segment.
  const extra = [scenario.kind !== 'streaming', scenario.secondPass, scenario.options.holdsBack].filter(Boolean);
  const allowance = extra.length * 18 * RATE;
  if (mostRetained > 2 * BLOCK_SAMPLES + 20 * RATE + allowance) return `${mostRetained} decoded samples were kept`;
  // Behind a gap there may be no cut until the replay has caught up.
  if (
    !scenario.harsh &&
    !scenario.secondPass &&
    longestSegment > 10 * RATE + allowance + 2 * scenario.model.timing.chunk
  ) {
    return `the open segment grew to ${longestSegment} samples`;
  }
}
