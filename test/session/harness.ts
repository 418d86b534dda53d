import type { Activity } from '../../src/contract/activity.js';
import type { Leg, LegFailure, LegTiming, LegWord } from '../../src/contract/leg.js';
import { CALL_POLICY } from '../../src/contract/policy.js';
import type { Final, SessionEvent } from '../../src/session/events.js';
import type { SessionOptions } from '../../src/session/options.js';
import { Streaming } from '../../src/session/recognition/streaming/streaming.js';
import { type Recognizers, Session } from '../../src/session/session.js';

/** One sample is one millisecond, so every figure in these tests reads as a time. */
const TIMING: LegTiming = { chunk: 320, window: 470, tail: 400, leadIn: 0, serverPadding: 0, wordTimes: true };
const SPEECH = 1000;
const MURMUR = 100;
const FLOOR = 1;
const ACTIVITIES: Record<number, Activity> = { [SPEECH]: 'speech', [MURMUR]: 'doubt' };

export const word = (text: string, firstToken: number, lastToken = firstToken): LegWord => ({
  text,
  firstToken,
  lastToken,
  confidence: 1,
  joined: false,
});

class ManualLeg implements Leg {
  readonly timing: LegTiming;
  paceMs = 0;
  contended = false;
  readonly samples: number[] = [];
  readonly backlogs: boolean[] = [];
  finished = false;
  closed: string | null = null;

  constructor(timing: Partial<LegTiming>) {
    this.timing = { ...TIMING, ...timing };
  }

  get zeros() {
    return this.samples.filter((value) => value === 0).length;
  }

  get due() {
    const { window, chunk } = this.timing;
    return Math.max(0, Math.floor((this.samples.length - window) / chunk) + 1);
  }

  send(samples: Int16Array, backlog: boolean) {
    this.samples.push(...samples);
    this.backlogs.push(backlog);
  }

  hurry() {}

  finish() {
    this.finished = true;
  }

  close(reason: string) {
    this.closed = reason;
  }
}

/** A session whose client, backend and clock are moved by hand. */
export class Harness {
  readonly session: Session;
  streaming!: Streaming;
  readonly events: SessionEvent[] = [];
  readonly requests: string[] = [];
  leg!: ManualLeg;
  now = 0;
  pings = 0;
  #wakeAt = Number.POSITIVE_INFINITY;
  #results = 0;

  constructor(
    options: Partial<SessionOptions> = {},
    timing: Partial<LegTiming> = {},
    others: Partial<Recognizers> = {},
  ) {
    const detector = {
      frameSamples: 10,
      push(samples: Int16Array, judged: (activity: Activity) => void) {
        for (let at = 0; at < samples.length; at += 10) judged(ACTIVITIES[samples[at]] ?? 'floor');
      },
    };
    const defaults = {
      sampleRate: 1000,
      policy: CALL_POLICY,
      endpointingMs: 500,
      minEndpointingMs: 0,
      utteranceEndMs: null,
      finalize: 'rotate',
      gateSilence: true,
      answerAhead: true,
      resume: null,
      replayWindowMs: null,
      stallMs: 700,
      finalizeTimeoutMs: 1500,
      secondPassTimeoutMs: 1500,
      idleTimeoutMs: 10_000,
      maxBacklogMs: 600_000,
      outageTimeoutMs: 60_000,
    } as const;
    const ports = {
      emit: (event: SessionEvent) => this.events.push(event),
      pingClient: () => this.pings++,
      wakeAt: (time: number) => {
        this.#wakeAt = time;
      },
    };
    const recognition = (context) => {
      this.streaming = new Streaming(context, ({ reason }) => this.requests.push(reason));
      return this.streaming;
    };
    this.session = new Session({ ...defaults, detector, ...options }, ports, { recognition, ...others }, 0);
    this.session.update(0);
    if (!others.recognition) this.open(timing);
  }

  get finals() {
    return this.events.filter((event): event is Final => event.type === 'final');
  }

  get texts() {
    return this.finals.map(({ words }) => words.map(({ text }) => text).join(' '));
  }

  open(timing: Partial<LegTiming> = {}) {
    this.leg = new ManualLeg(timing);
    this.#results = 0;
    this.streaming.opened(this.leg, this.now);
    this.session.update(this.now);
  }

  fail(cause: LegFailure) {
    this.streaming.failed(cause, this.now);
    this.session.update(this.now);
  }

  move() {
    this.streaming.legs.move(this.now);
    this.session.update(this.now);
  }

  speak(ms: number) {
    this.session.audio(new Int16Array(ms).fill(SPEECH), this.now);
  }

  murmur(ms: number) {
    this.session.audio(new Int16Array(ms).fill(MURMUR), this.now);
  }

  pause(ms: number) {
    this.session.audio(new Int16Array(ms).fill(FLOOR), this.now);
  }

  /** Answers all that the leg is sent, with those of `words` that each result has reached. */
  decode(...words: LegWord[]) {
    const { leg } = this;
    const report = (terminal: boolean) => {
      const written = words.filter(({ firstToken }) => firstToken < this.#results * leg.timing.chunk);
      this.streaming.result({ words: written, results: this.#results, terminal }, this.now);
      this.session.update(this.now);
    };
    while (!leg.closed && this.#results < leg.due) {
      this.#results += 1;
      report(false);
    }
    if (leg.finished && !leg.closed) report(true);
  }

  wait(ms: number) {
    const until = this.now + ms;
    while (this.#wakeAt <= until) {
      this.now = Math.max(this.now, this.#wakeAt);
      this.#wakeAt = Number.POSITIVE_INFINITY;
      this.session.wake(this.now);
    }
    this.now = until;
  }
}
