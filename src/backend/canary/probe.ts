// Asks a streaming server questions, with audio of chosen lengths. The canary uses a `Probe` to check a model's
// timing, and the rest of this file finds that timing by trial, for `belay doctor`.
import type { Runtime } from '../../config/pool-links.js';
import { type ChunkGrid, resultsDue, samplesFor } from '../../contract/chunk-grid.js';
import { transcriptOf } from '../../protocol/common.js';
import { DONE, DONE_REPLY, type EngineAnnouncement, type SherpaResult, sherpaResult } from '../../protocol/sherpa.js';
import { within } from '../../store/deadline.js';
import { BackendFault, type Connection, parseJson, withConnection } from '../wire/connection.js';
import { dialSocket } from '../wire/dial.js';
import { LegText } from '../words/leg-text.js';
import { lettersAndDigits } from './spec.js';

const SURVEY_SECONDS = 8;
const FIRST_RESULT_WITHIN_MS = 10_000;
/** Features are 10 ms apart, so a chunk is a multiple of that. Windows are rounded up to it. */
const STEP_SECONDS = 0.01;
const DONE_ANSWERED_WITHIN_MS = 2000;
const ATTEMPTS = 3;
/** How many places in a chunk the end of the clip is tried at. */
const PHASES = 8;
const LONGEST_TAIL_SECONDS = 2;
/** Added to the measured tail, since other speech may need a longer one than this clip. */
const TAIL_MARGIN_SECONDS = 0.1;
/** Sound this far below the clip's peak, about 34 dB, counts as silence after the speech. */
const QUIET_PART_OF_PEAK = 0.02;
/** Far more than any probe's audio could bring. */
const MAX_RESULTS = 10_000;

/** A connection for asking a streaming backend questions, one at a time. It assumes nothing about flavour or timing. */
export class Probe {
  readonly results: SherpaResult[] = [];
  readonly #connection: Connection;
  /** How long each result took, since the one before it or the audio that was sent last. */
  readonly #lagsMs: number[] = [];
  #activeAtMs = 0;
  #doneReplied = false;
  #closeCode: number | undefined;
  #garbled = false;
  #wake: () => void = () => {};

  constructor(connection: Connection) {
    this.#connection = connection;
    connection.listen({ message: (text) => this.#onMessage(text) });
    void connection.closed.then((code) => {
      this.#closeCode = code;
      this.#wake();
    });
  }

  /** The median time that a result took. */
  get lagMs(): number {
    return this.#lagsMs.toSorted((a, b) => a - b)[this.#lagsMs.length >> 1] ?? 0;
  }

  send(samples: Int16Array): void {
    this.#connection.sendAudio(samples);
    this.#activeAtMs = performance.now();
  }

  /** Waits until there are this many results. False if the backend goes quiet for `patienceMs` first. */
  collect(count: number, patienceMs: number): Promise<boolean> {
    return this.#until(() => this.results.length >= count, patienceMs);
  }

  /** Sends `Done` and waits for all that follows. Tells whether the server ends a stream by closing it. */
  async finish(patienceMs: number, settleMs: number): Promise<{ closes: boolean }> {
    this.#connection.sendText(DONE);
    this.#activeAtMs = performance.now();
    const ended = (): boolean => this.#closeCode === 1000 || this.results.at(-1)?.is_eof === true;
    if (!(await this.#until(() => ended() || this.#doneReplied, patienceMs))) {
      throw new BackendFault('stalled', 'it does not answer `Done`');
    }
    // `Done!` can overtake the last result.
    await this.#until(ended, settleMs);
    return { closes: this.#closeCode === 1000 && !this.#doneReplied && !this.results.at(-1)?.is_eof };
  }

  async #until(condition: () => boolean, patienceMs: number): Promise<boolean> {
    for (;;) {
      if (this.#garbled) throw new BackendFault('broken', 'it sent something that is not a result');
      if (condition()) return true;
      if (this.#closeCode) throw new BackendFault('died', `it closed the connection (code ${this.#closeCode})`);
      const woken = new Promise<true>((resolve) => {
        this.#wake = () => resolve(true);
      });
      if (!(await within(patienceMs, woken))) return false;
    }
  }

  #onMessage(message: string): void {
    if (message === DONE_REPLY) this.#doneReplied = true;
    else {
      const result = parseJson(sherpaResult, message);
      if (result && this.results.length < MAX_RESULTS) {
        this.results.push(result);
        this.#lagsMs.push(performance.now() - this.#activeAtMs);
        this.#activeAtMs = performance.now();
      } else this.#garbled = true;
    }
    // This acknowledges the message, so that the C++ server does not hold back the next.
    this.#connection.pong();
    this.#wake();
  }
}

/** The whole text of a stream's results, across the server's own endpoints. */
export function streamText(results: readonly SherpaResult[]): string {
  const text = new LegText({ sampleRate: 1, language: undefined, capitalsOnly: () => false });
  for (const result of results) text.update(result, 0, 1);
  return transcriptOf(text.words);
}

interface MeasuredGrid extends ChunkGrid {
  readonly sampleRate: number;
}

function probed<T>(url: string, ask: (probe: Probe) => Promise<T>): Promise<T> {
  return withConnection(dialSocket(url), (connection) => ask(new Probe(connection)));
}

/** An engine has measured itself. A stock server is searched for the least audio that brings one result, and two. */
export async function measureGrid(
  url: string,
  sampleRate: number,
  announced?: EngineAnnouncement,
): Promise<MeasuredGrid> {
  if (announced) {
    const toSamples = (ms: number): number => Math.round((ms * announced.sampleRate) / 1000);
    const { chunkMs, windowMs } = announced;
    return { sampleRate: announced.sampleRate, chunk: toSamples(chunkMs), window: toSamples(windowMs) };
  }

  const survey = SURVEY_SECONDS * sampleRate;
  const { count, lagMs } = await probed(url, async (probe) => {
    probe.send(new Int16Array(survey));
    if (!(await probe.collect(1, FIRST_RESULT_WITHIN_MS))) throw new BackendFault('stalled', 'it decodes nothing');
    await probe.collect(Number.POSITIVE_INFINITY, 500 + 2 * probe.lagMs);
    return { count: probe.results.length, lagMs: probe.lagMs };
  });

  const step = Math.round(STEP_SECONDS * sampleRate);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const patienceMs = (100 + 4 * lagMs) * 2 ** attempt;
    const brings = (steps: number, results: number, waitMs = patienceMs): Promise<boolean> =>
      probed(url, (probe) => {
        probe.send(new Int16Array(steps * step));
        return probe.collect(results, waitMs);
      });
    const first = await leastThat((steps) => brings(steps, 1), 0, survey / step);
    const second = await leastThat((steps) => brings(steps, 2), first, 2 * first);
    const grid = { sampleRate, window: first * step, chunk: (second - first) * step };
    // A result that was merely slow misleads the search, so ask again at both edges, and wait longer.
    const misled = (await brings(first - 1, 1, 3 * patienceMs)) || (await brings(second - 1, 2, 3 * patienceMs));
    if (!misled && resultsDue(grid, survey) === count) return grid;
  }
  throw new BackendFault('broken', 'its results follow no steady chunk: try again when it is idle');
}

/** The least whole number above `low` that passes, given that `high` does. */
async function leastThat(passes: (value: number) => Promise<boolean>, low: number, high: number): Promise<number> {
  if (high - low <= 1) return high;
  const middle = Math.floor((low + high) / 2);
  return (await passes(middle)) ? leastThat(passes, low, middle) : leastThat(passes, middle, high);
}

/** How much silence has to be decoded after this clip's last sound before its text is whole, and that text. */
export async function measureTail(
  url: string,
  grid: MeasuredGrid,
  clip: Int16Array,
): Promise<{ tail: number; text: string }> {
  const { chunk, sampleRate } = grid;
  const peak = clip.reduce((highest, sample) => Math.max(highest, Math.abs(sample)), 0);
  const speech = clip.subarray(0, clip.findLastIndex((sample) => Math.abs(sample) > peak * QUIET_PART_OF_PEAK) + 1);

  let tooShort = 0;
  let text = '';
  for (let phase = 0; phase < PHASES; phase++) {
    const start = Math.round(chunk * (1 + phase / PHASES));
    const end = start + speech.length;
    const count = Math.ceil((end + LONGEST_TAIL_SECONDS * sampleRate) / chunk);
    const audio = new Int16Array(samplesFor(grid, count));
    audio.set(speech, start);
    const results = await probed(url, async (probe) => {
      probe.send(audio);
      if (await probe.collect(count, FIRST_RESULT_WITHIN_MS)) return probe.results;
      throw new BackendFault('stalled', 'it stopped decoding in the middle of the clip');
    });

    const heard = streamText(results);
    if (!heard) continue;
    text ||= heard;
    const unfinished = results.findLastIndex(
      (_, index) => lettersAndDigits(streamText(results.slice(0, index + 1))) !== lettersAndDigits(heard),
    );
    tooShort = Math.max(tooShort, (unfinished + 1) * chunk - end);
  }
  if (!text) throw new BackendFault('broken', 'it hears no words in the clip: use clear speech in its language');
  return { tail: tooShort + chunk / PHASES + TAIL_MARGIN_SECONDS * sampleRate, text };
}

/**
 * Tells the stock servers apart without sending audio, which an offline one would take for a request's header.
 * A streaming server answers `Done`, and an offline one just closes.
 */
export async function stockRuntime(connection: Connection): Promise<Runtime> {
  const verdict = new Promise<Runtime>((resolve) => {
    connection.listen({ message: () => resolve('streaming') });
    void connection.closed.then(() => resolve('offline'));
  });
  connection.sendText(DONE);
  return (await within(DONE_ANSWERED_WITHIN_MS, verdict)) ?? 'streaming';
}
