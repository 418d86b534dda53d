import { LegText } from '../../src/backend/words/leg-text.js';
import type { Hypothesis, Leg, LegFailure } from '../../src/contract/leg.js';
import { type Clock, Pipe } from './clock.js';
import { Model } from './model.js';
import { RATE, type Scenario } from './scenario.js';
import type { LegRecord } from './trace.js';

export interface LegListener {
  result(hypothesis: Hypothesis): void;
  failed(cause: LegFailure): void;
}

/** A leg to a fake server, over a fake network. It can die, freeze and crash on a sample, and it records what it heard. */
export class FakeLeg implements Leg {
  readonly timing;
  readonly paceMs;
  readonly record: LegRecord;
  contended = false;
  hurried = 0;
  readonly #scenario: Scenario;
  readonly #clock: Clock;
  readonly #listener: LegListener;
  readonly #model: Model;
  readonly #up: Pipe;
  readonly #down: Pipe;
  readonly #text: LegText;
  #sent = 0;
  #decoded = 0;
  #state: 'idle' | 'decoding' | 'halted' = 'idle';
  #doneSent = false;
  #doneHeard = false;

  constructor(scenario: Scenario, clock: Clock, listener: LegListener) {
    this.#scenario = scenario;
    this.#clock = clock;
    this.#listener = listener;
    this.#model = new Model(scenario);
    this.#up = new Pipe(clock, () => scenario.random.int(0, 5));
    this.#down = new Pipe(clock, () => scenario.random.int(0, 5));
    this.#text = new LegText({ sampleRate: RATE, language: undefined, capitalsOnly: () => scenario.model.capitals });
    this.timing = scenario.model.timing;
    this.paceMs = scenario.model.decodeMs;
    this.record = { sent: [], decoded: 0, mostUnanswered: 0, sentAfterEnd: false, closed: false };
  }

  send(samples: Int16Array) {
    const copy = samples.slice();
    const { record } = this;
    record.sentAfterEnd ||= this.#doneSent || record.closed;
    for (const value of copy) record.sent.push(value - 1);
    this.#sent += copy.length;
    record.mostUnanswered = Math.max(record.mostUnanswered, this.#sent - record.decoded);
    this.#up.send(() => {
      this.#model.hear(copy);
      this.#work();
    });
  }

  hurry() {
    this.hurried += 1;
  }

  finish() {
    this.record.sentAfterEnd ||= this.#doneSent;
    this.#doneSent = true;
    this.#up.send(() => {
      this.#doneHeard = true;
      this.#model.hear(new Int16Array(this.timing.serverPadding));
      this.#work();
    });
  }

  close() {
    this.record.closed = true;
    this.freeze();
  }

  freeze() {
    this.#state = 'halted';
    this.#down.cut();
  }

  fail(cause: LegFailure) {
    if (this.#state === 'halted') return;
    this.#state = 'halted';
    this.#down.send(() => this.#listener.failed(cause));
  }

  #work() {
    if (this.#state !== 'idle') return;
    const { window, chunk } = this.timing;
    if (this.#model.heard.length < window + this.#decoded * chunk) {
      if (this.#doneHeard) this.#reply(true);
      return;
    }
    this.#state = 'decoding';
    this.#clock.after(this.paceMs * (0.5 + this.#scenario.random.next()), () => {
      if (this.#state === 'halted') return;
      const { poison, model } = this.#scenario;
      const from = this.#decoded * chunk;
      if (poison !== null && this.#model.heard.slice(from, from + window).includes(poison)) return this.fail('died');
      this.#state = 'idle';
      this.#decoded += 1;
      if (!(this.#doneHeard && model.flavour === 'python')) this.#reply(false);
      this.#work();
    });
  }

  #reply(terminal: boolean) {
    const results = this.#decoded;
    const message = this.#model.result(results * this.timing.chunk);
    if (terminal) this.#state = 'halted';
    this.#down.send(() => {
      this.#text.update(message, this.record.decoded, results * this.timing.chunk);
      this.record.decoded = results * this.timing.chunk;
      this.#listener.result({ words: this.#text.words, results, terminal });
    });
  }
}
