import { resultsDue, samplesFor } from '../../contract/chunk-grid.js';
import { transcriptOf } from '../../protocol/common.js';
import { DONE, DONE_REPLY, type EngineAnnouncement, type SherpaResult, sherpaResult } from '../../protocol/sherpa.js';
import { within } from '../../store/deadline.js';
import { BackendFault, type Connection, parseJson } from '../wire/connection.js';
import { STREAMING_FLAVOURS } from '../wire/flavours.js';
import { LegText } from '../words/leg-text.js';
import { type CanaryReport, type CanarySpec, capacityOf, checkHeard, clipFor, type StreamingProfile } from './spec.js';

const DEFAULT_TIMING = { chunkMs: 320, windowMs: 470, tailMs: 400, leadInMs: 320 } as const;
/** Enough that a model with another chunk length gives another number of results. */
const SILENT_CHUNKS = 6;
/** A model's first decode can be many times slower than the rest. */
const PATIENCE_MS = 4000;
const ADVICE = 'run `belay doctor` on it, and give the pool the chunkMs and windowMs that it prints';

/** Requires exactly the results that the pool's timing predicts, and then an answer to `Done`. */
export async function examineStreaming(
  connection: Connection,
  spec: CanarySpec,
  announced: EngineAnnouncement | undefined,
): Promise<CanaryReport<StreamingProfile>> {
  const { pool } = spec;
  if (announced && announced.sampleRate !== pool.sampleRate) {
    throw new BackendFault('broken', `its model takes ${announced.sampleRate} Hz: give its pool that sampleRate`);
  }
  const capacity = capacityOf(spec, announced);
  const clip = await clipFor(spec, announced?.model);
  const probe = new Probe(connection);

  const toSamples = (ms: number): number => Math.round((ms * pool.sampleRate) / 1000);
  const setting = (key: keyof typeof DEFAULT_TIMING): number =>
    toSamples(pool[key] ?? (announced ?? DEFAULT_TIMING)[key]);
  const grid = { chunk: setting('chunkMs'), window: setting('windowMs') };
  const [leadIn, tail] = [setting('leadInMs'), setting('tailMs')];

  const expected = clip ? Math.ceil((leadIn + clip.samples.length + tail) / grid.chunk) : SILENT_CHUNKS;
  const audio = new Int16Array(samplesFor(grid, expected));
  if (clip) audio.set(clip.samples, leadIn);
  // A stock offline server would take the audio for a request and overrun its buffer. It hangs up on so short a frame.
  probe.send(audio.subarray(0, 1));
  probe.send(audio.subarray(1));
  const complete = await probe.collect(expected, PATIENCE_MS).catch((fault: BackendFault) => {
    const mayBeOffline = !announced && fault.kind === 'died' && probe.results.length === 0;
    throw mayBeOffline
      ? new BackendFault('died', `${fault.message}: an offline server needs \`runtime: offline\``)
      : fault;
  });
  if (probe.results.length === 0) throw new BackendFault('stalled', `it decodes nothing. If it is healthy, ${ADVICE}`);
  const { lagMs } = probe;
  if (!complete || (await probe.collect(expected + 1, 30 + 2 * lagMs))) {
    const count = complete ? 'more' : probe.results.length;
    throw new BackendFault('broken', `it gave ${count} results where ${expected} were due: ${ADVICE}`);
  }

  const { closes } = await probe.finish(PATIENCE_MS, 100 + 2 * lagMs);
  checkHeard(clip, streamText(probe.results));

  // Of the stock servers, only the Python one ends a stream by closing the connection.
  const flavour = STREAMING_FLAVOURS[announced ? 'engine' : closes ? 'python' : 'cpp'];
  const statedMs = flavour.paddingMs === 'counted' ? pool.serverPaddingMs : flavour.paddingMs;
  const stated = statedMs === null ? undefined : toSamples(statedMs);
  const counted = (probe.results.length - resultsDue(grid, audio.length)) * grid.chunk;
  if (flavour.paddingMs === 'counted' && Math.abs((stated ?? counted) - counted) > grid.chunk) {
    throw new BackendFault(
      'broken',
      "its padding is not the pool's serverPaddingMs: leave that out, to have it counted",
    );
  }
  // The last of the counted results may be a reply to `Done` that decoded nothing, so it does not count as certain.
  const serverPadding = stated ?? Math.max(0, counted - grid.chunk);
  const wordTimes = probe.results.some(({ timestamps }) => timestamps !== undefined);
  const profile: StreamingProfile = {
    runtime: 'streaming',
    flavour,
    timing: { ...grid, leadIn, tail, serverPadding, wordTimes },
    countedPadding: stated ?? counted,
    capacity,
    announcement: connection.announcement,
    announced,
  };
  return { profile, lagMs };
}

/** The whole text of a stream's results, across the server's own endpoints. */
export function streamText(results: readonly SherpaResult[]): string {
  const text = new LegText({ sampleRate: 1, language: undefined, capitalsOnly: () => false });
  for (const result of results) text.update(result, 0, 1);
  return transcriptOf(text.words);
}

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
