import { vi } from 'vitest';
import type { LegWord } from '../../src/contract/leg.js';
import type { Range } from '../../src/session/events.js';
import * as legSeam from '../../src/session/recognition/streaming/leg-seam.js';
import { LegState } from '../../src/session/recognition/streaming/leg-state.js';
import { Crashes } from '../../src/session/recognition/streaming/replay.js';
import { CutRequests } from '../../src/session/turn/cut-requests.js';
import { finalsOf } from './checkers.js';
import { RESPELLING } from './model.js';
import { RATE, type Scenario } from './scenario.js';
import { simulate } from './simulate.js';

type Watched = ReturnType<typeof simulateWatched>;

/** Also notes what happened inside the legs, which a client cannot see. */
export function simulateWatched(scenario: Scenario) {
  const { resolve, commit } = LegState.prototype;
  const { add } = CutRequests.prototype;
  const { record } = Crashes.prototype;
  const { wordsAfter } = legSeam;
  const seams: { seam: legSeam.LegSeam; words: readonly LegWord[] }[] = [];
  const openAtCuts: LegWord[] = [];
  const silenced: Range[] = [];
  let flushesAbsorbed = 0;
  let answering: LegState | undefined;
  vi.spyOn(legSeam, 'wordsAfter').mockImplementation((seam, words, tolerance) => {
    seams.push({ seam, words });
    return wordsAfter(seam, words, tolerance);
  });
  vi.spyOn(LegState.prototype, 'resolve').mockImplementation(function (this: LegState, ...args) {
    answering = this;
    return resolve.apply(this, args);
  });
  vi.spyOn(CutRequests.prototype, 'add').mockImplementation(function (this: CutRequests, request) {
    const flushing = answering?.flushing;
    add.call(this, request);
    if (flushing && !answering.flushing && request.cause === 'finalize') flushesAbsorbed++;
  });
  vi.spyOn(LegState.prototype, 'commit').mockImplementation(function (this: LegState, count, boundary) {
    if (count > 0) openAtCuts.push(...this.open);
    commit.call(this, count, boundary);
  });
  vi.spyOn(Crashes.prototype, 'record').mockImplementation(function (this: Crashes, chunk, sentTo) {
    const range = record.call(this, chunk, sentTo);
    if (range) silenced.push(range);
    return range;
  });
  try {
    return { trace: simulate(scenario), seams, openAtCuts, silenced, flushesAbsorbed };
  } finally {
    vi.restoreAllMocks();
  }
}

type Spelt = { text: string } | undefined;
const stem = (word: Spelt) => word?.text.toLowerCase().replace(new RegExp(`^${RESPELLING}|[.。]$`, 'g'), '');
const alike = (a: Spelt, b: Spelt) => a !== undefined && stem(a) === stem(b);
const respelt = (was: Spelt, is: Spelt) => alike(was, is) && !is.text.startsWith(was.text);
const untimed = ({ trace }: Watched) => !trace.scenario.model.timing.wordTimes;

/** Situations that once lost or repeated a word, by the name of the frozen scenario that brings each about. */
export const SITUATIONS: Record<string, { about: string; occurs(run: Watched): boolean }> = {
  'silenced-before-cut': {
    about: 'a silenced chunk ends just before a cut in mid-speech',
    occurs: ({ trace, silenced }) =>
      trace.events.some(
        (event) =>
          event.type === 'final' &&
          event.checkpoint.anchor &&
          silenced.some(({ end }) => end <= event.end && end > event.end - RATE / 2),
      ),
  },
  'absorbed-endpoint': {
    about: 'a Finalize absorbs an endpoint whose padding has gone out',
    occurs: ({ flushesAbsorbed }) => flushesAbsorbed > 0,
  },
  'untimed-repeat': {
    about: 'a replay with no word times meets a repeated word',
    occurs: (run) =>
      untimed(run) &&
      run.seams.some(
        ({ seam: { anchor, count }, words }) =>
          count === undefined && words.some((word, at) => alike(anchor.at(-1), word) && alike(word, words[at + 1])),
      ),
  },
  'respelt-in-replay': {
    about: 'a replay spells anew the last of several words that are alike',
    occurs: ({ seams }) =>
      seams.some(
        ({ seam: { anchor, count }, words }) =>
          count === undefined &&
          alike(anchor.at(-1), anchor.at(-2)) &&
          words.some((word) => respelt(anchor.at(-1), word)),
      ),
  },
  'respelt-and-repeated': {
    about: 'a delivered word is spelt anew, and the next repeats it',
    occurs: ({ seams }) =>
      seams.some(
        ({ seam: { anchor, count }, words }) =>
          respelt(anchor.at(-1), words[count - 1]) && alike(anchor.at(-1), words[count]),
      ),
  },
  'word-put-in': {
    about: 'a word is put in before the last two, which are alike',
    occurs: ({ seams }) =>
      seams.some(
        ({ seam: { anchor, count }, words }) =>
          alike(anchor.at(-1), anchor.at(-2)) &&
          stem(words[0]) === 'a' &&
          alike(anchor.at(-1), words[count]) &&
          alike(anchor.at(-2), words[count - 1]),
      ),
  },
  'second-pass-among-repeats': {
    about: 'a second pass is late for the first part of a turn, which ends among like words',
    occurs: ({ trace: { events, jobs } }) =>
      jobs.some(({ outcome }) => outcome === 'decoded') &&
      events.some(
        (event) =>
          event.type === 'final' &&
          event.source === 'stream' &&
          alike(event.checkpoint.anchor?.at(-1), event.checkpoint.anchor?.at(-2)),
      ),
  },
  'second-pass-beside-gap': {
    about: 'a second pass fills a gap in a turn that the client ends by sending no more',
    occurs: ({ trace, silenced }) =>
      silenced.length > 0 &&
      finalsOf(trace).some(
        ({ source, cause, checkpoint }) => source === 'second-pass' && cause === 'endpoint' && checkpoint.anchor,
      ),
  },
  'fallback-among-repeats': {
    about: 'a fallback takes over from a long segment that ends in a run of like words',
    occurs: ({ trace: { jobs }, openAtCuts }) =>
      jobs.length > 0 && openAtCuts.some((word, at) => [1, 2, 3].every((next) => alike(word, openAtCuts[at + next]))),
  },
  'second-pass-after-padding': {
    about: 'a second pass ends at a cut that comes right after a wasted flush',
    occurs: ({ trace }) =>
      finalsOf(trace).some(
        ({ source, cause, end, checkpoint }) =>
          source === 'second-pass' && cause === 'length' && end - checkpoint.replayFrom < RATE / 2,
      ),
  },
  'wordless-cut-in-replay': {
    about: 'a replay with no word times makes its first cut before any new word',
    occurs: (run) =>
      untimed(run) &&
      run.trace.legs[0].length > 1 &&
      finalsOf(run.trace).some(({ cause, checkpoint }) => cause === 'silence' && checkpoint.anchor?.length),
  },
  'endpoint-twice': {
    about: 'a client that has stopped in a word gets a second cut at the same place',
    occurs: ({ trace }) => finalsOf(trace).some(({ start, end, checkpoint }) => start === end && checkpoint.anchor),
  },
  'one-word-turn-among-repeats': {
    about: 'a client stops after a turn of one word, which repeats the word before',
    occurs: ({ trace }) =>
      finalsOf(trace).some(
        ({ words, checkpoint }, at, finals) =>
          checkpoint.anchor && words.length === 1 && alike(words[0], finals[at - 1]?.words.at(-1)),
      ),
  },
  'fallback-in-silence': {
    about: 'a fallback takes over from a cut that a stream made in silence',
    occurs: ({ trace }) =>
      finalsOf(trace).some(
        ({ source, cause }, at, finals) =>
          source === 'stream' && cause === 'length' && finals[at + 1]?.source === 'fallback',
      ),
  },
  'pauses-in-burst': {
    about: 'a burst of audio brings several pauses before a slow leg has answered',
    occurs: ({ trace: { events, scenario } }) =>
      !scenario.client.realTime && events.some((event) => event.type === 'speculation' && event.outcome === 'wasted'),
  },
  'skipped-speculation': {
    about: 'a piece ends in the pause of a speculation that gave way and was skipped',
    occurs: ({ trace }) =>
      trace.jobs.some(
        ({ outcome, end }) =>
          outcome === 'skipped' && finalsOf(trace).some((final) => final.end >= end && final.end - end < RATE / 2),
      ),
  },
  'doubted-at-cut': {
    about: 'a word with no time of its own is still in doubt at a cut',
    // The model ends a word that it doubts with a q.
    occurs: (run) => untimed(run) && run.openAtCuts.some(({ text }) => /q$/i.test(text)),
  },
};
