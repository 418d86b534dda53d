// Tells the speakers of one channel apart.
//
// Audio is cut at its pauses into windows, and an engine turns each into a voice vector while the words are still being
// recognized. The windows that turn out to hold words are clustered, and each word takes the label of the window under
// it. A call's finals are labelled as they pass and never again. A file is labelled once, when all of it is known.
//
// The vectors identify people. They stay in this object, and end with the request.

import type { ClientSample, WallMs } from '../contract/clocks.js';
import type { JobRunner, RunningJob } from '../contract/job.js';
import type { Policy } from '../contract/policy.js';
import type { Final, Interim, Range, SessionEvent, Word } from '../session/events.js';
import { CallSpeakers, type Group, groupOf, labelRecording, pooled } from './clustering.js';
import { WindowCutter } from './windows.js';

/** A file is read no further while this many windows wait for their vectors. */
const READ_AHEAD_WINDOWS = 32;
/** How often a wait is judged again, since its limit changes when engines come and go. */
const CHECK_EVERY_MS = 500;
/** The weight of a window that its words' times do not overlap. */
const LEAST_SECONDS = 0.05;

export interface DiarizerOptions {
  readonly sampleRate: number;
  readonly policy: Policy;
  /** Where the audio begins, and how many labels the call had used by then. */
  readonly origin: ClientSample;
  readonly labelsUsed: number;
  /** For each known speaker's name, windows of their voice. */
  readonly known: ReadonlyMap<string, readonly Int16Array[]>;
  readonly runner: JobRunner;
  /** Runs a call that no event or audio brought. */
  input(call: (now: WallMs) => void): void;
  emit(event: SessionEvent): void;
  wakeAt(time: WallMs): void;
  /** How long to wait for vectors while none arrives. */
  patienceMs(): number;
  /** Some words have no speaker, since their window got no vector. */
  missed(): void;
}

interface Window extends Range {
  vector?: Float32Array | undefined;
  speaker?: number | undefined;
}

export class Diarizer {
  readonly #options: DiarizerOptions;
  readonly #cutter: WindowCutter;
  readonly #call: CallSpeakers;
  /** The windows of the known speakers, each with its name. */
  readonly #references = new Map<Window, string>();
  /** In order. A call keeps only those that a final has yet to pass. */
  #windows: Window[] = [];
  readonly #pending = new Map<Window, { readonly samples: Int16Array; job?: RunningJob }>();
  readonly #held: SessionEvent[] = [];
  #waitingSince: WallMs | undefined;
  #lastSpeaker: number;
  #labelsUsed: number;

  constructor(options: DiarizerOptions) {
    this.#options = options;
    this.#call = new CallSpeakers(options.labelsUsed);
    this.#lastSpeaker = this.#labelsUsed = options.labelsUsed;
    this.#cutter = new WindowCutter(options.sampleRate, options.origin, (samples, start) => {
      this.#windows.push(this.#window(start, samples));
    });
    for (const [name, clips] of options.known) {
      for (const samples of clips) this.#references.set(this.#window(0, samples), name);
    }
  }

  get full(): boolean {
    return this.#pending.size > READ_AHEAD_WINDOWS;
  }

  get bufferedBytes(): number {
    return [...this.#pending.values()].reduce((bytes, { samples }) => bytes + samples.byteLength, 0);
  }

  /** The voices of the known speakers. */
  get references(): Map<string, Group> {
    const voices = new Map<string, Group>();
    for (const [{ vector, end }, name] of this.#references) {
      const before = voices.get(name);
      const heard = vector && groupOf(vector, end / this.#options.sampleRate);
      if (heard) voices.set(name, before ? pooled(before, heard) : heard);
    }
    return voices;
  }

  audio(samples: Int16Array, now: WallMs): void {
    this.#cutter.push(samples);
    this.advance(now);
  }

  /** Events go on in order, each as soon as the vectors that it needs are here. */
  take(event: SessionEvent, now: WallMs): void {
    if (event.type === 'ended') this.#cutter.closeBefore(Number.POSITIVE_INFINITY);
    else if (event.type === 'final' && this.#options.policy.urgent)
      this.#cutter.closeBefore(event.words.at(-1)?.end ?? 0);
    this.#held.push(event);
    if (event.type === 'ended' && event.cause !== 'closed') this.abandon(now);
    else this.advance(now);
  }

  advance(now: WallMs): void {
    this.#startJobs();
    const { urgent, pausable } = this.#options.policy;
    for (let event = this.#held[0]; event && !this.#waits(event); event = this.#held[0]) {
      this.#held.shift();
      if (urgent && event.type === 'interim') this.#options.emit(this.#labelInterim(event));
      else if (urgent && event.type === 'final') this.#options.emit(this.#labelFinal(event, now));
      else this.#options.emit(event);
    }
    if (this.#held.length === 0 && !(pausable && this.full)) {
      this.#waitingSince = undefined;
      return;
    }
    this.#waitingSince ??= now;
    const giveUpAt = this.#waitingSince + this.#options.patienceMs();
    if (now < giveUpAt) this.#options.wakeAt(Math.min(giveUpAt, now + CHECK_EVERY_MS));
    else this.abandon(now);
  }

  /** Stops waiting for the vectors that have yet to come. */
  abandon(now: WallMs): void {
    for (const window of this.#pending.keys()) this.#settle(window);
    this.advance(now);
  }

  /** Ends at once, with no more events. */
  close(): void {
    this.#held.length = 0;
    this.abandon(0);
  }

  /** A file's words with their speakers, and each speaker's voice. */
  async labelFile(words: readonly Word[]): Promise<{ words: Word[]; voices: Map<number, Group> }> {
    const { under, groups } = this.#place(words);
    const found = await labelRecording([...groups.values()]);
    const labels = new Map([...groups.keys()].map((window, at) => [window, found.labels[at]]));
    const labelled = words.map((word, at) => {
      const window = under[at];
      const label = window ? labels.get(window) : { speaker: 0, speakerConfidence: 0 };
      if (!label) this.#options.missed();
      return { ...word, ...label };
    });
    return { words: labelled, voices: found.voices };
  }

  #window(start: ClientSample, samples: Int16Array): Window {
    const window = { start, end: start + samples.length };
    this.#pending.set(window, { samples });
    return window;
  }

  #startJobs(): void {
    const { runner, input } = this.#options;
    const priority = this.#options.policy.urgent ? 'answer' : 'file';
    let room = this.#pending.size > 0 ? runner.width : 0;
    for (const [window, work] of this.#pending) {
      if (room-- === 0) return;
      work.job ??= runner.run(
        { samples: work.samples, priority, language: undefined, voice: true },
        {
          lost: () => {},
          ended: (outcome) =>
            input((now) => {
              if (outcome.kind === 'decoded' && outcome.vector) window.vector = Float32Array.from(outcome.vector);
              this.#settle(window);
              this.#waitingSince = undefined;
              this.advance(now);
            }),
        },
      );
    }
  }

  #settle(window: Window): void {
    this.#pending.get(window)?.job?.cancel();
    this.#pending.delete(window);
  }

  #waits(event: SessionEvent): boolean {
    if (!this.#options.policy.urgent) return event.type === 'ended' && this.#pending.size > 0;
    const under = event.type === 'final' ? windowsUnder(event.words, this.#windows) : [];
    return under.some((window) => window && this.#pending.has(window));
  }

  /** An interim waits for nothing, so its newest words stay with whoever spoke before them. */
  #labelInterim(interim: Interim): Interim {
    const { under, groups } = this.#place(interim.words);
    const likeliest = new Map([...groups].map(([window, group]) => [window, this.#call.likeliest(group)]));
    let speaker = this.#lastSpeaker;
    const words = interim.words.map((word, at) => {
      const window = under[at];
      speaker = (window && (window.speaker ?? likeliest.get(window))) ?? speaker;
      return { ...word, speaker };
    });
    return { ...interim, words };
  }

  #labelFinal(final: Final, now: WallMs): Final {
    const { under, groups } = this.#place(final.words);
    const labels = this.#call.label([...groups.values()]);
    for (const [at, window] of [...groups.keys()].entries()) window.speaker = labels[at];
    const words = final.words.map((word, at) => {
      const speaker = under[at] ? under[at].speaker : this.#lastSpeaker;
      if (speaker === undefined) this.#options.missed();
      this.#lastSpeaker = speaker ?? this.#lastSpeaker;
      return { ...word, speaker };
    });
    for (const window of this.#windows) if (window.end <= final.end) this.#settle(window);
    this.#windows = this.#windows.filter(({ end }) => end > final.end);
    this.#labelsUsed = Math.max(this.#labelsUsed, ...words.map(({ speaker = -1 }) => speaker + 1));
    const timing = final.timing && { ...final.timing, answeredAt: now };
    return { ...final, words, timing, checkpoint: { ...final.checkpoint, speakers: this.#labelsUsed } };
  }

  /** Each word's window, and those that need a label. Each weighs what its words span, so that noise is no speaker. */
  #place(words: readonly Word[]): { under: (Window | undefined)[]; groups: Map<Window, Group> } {
    const under = windowsUnder(words, this.#windows);
    const groups = new Map<Window, Group>();
    let start = 0;
    for (const [at, word] of words.entries()) {
      const window = under[at];
      if (window !== under[at - 1]) start = word.start;
      if (!window?.vector || window.speaker !== undefined || window === under[at + 1]) continue;
      const seconds = overlap({ start, end: word.end }, window) / this.#options.sampleRate;
      groups.set(window, groupOf(window.vector, Math.max(LEAST_SECONDS, seconds)));
    }
    return { under, groups };
  }
}

/** Negative for ranges that lie apart. */
const overlap = (a: Range, b: Range): number => Math.min(a.end, b.end) - Math.max(a.start, b.start);

/** For each word, the window that covers most of it, or else the nearest. */
function windowsUnder(words: readonly Word[], windows: readonly Window[]): (Window | undefined)[] {
  let at = 0;
  return words.map((word) => {
    while (at + 1 < windows.length && overlap(word, windows[at + 1] as Window) > overlap(word, windows[at] as Window))
      at++;
    return windows[at];
  });
}
