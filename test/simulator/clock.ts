const MAX_STEPS = 500_000;

/** Fake time. Tasks run in order of time, and those of one time in the order in which they were set. */
export class Clock {
  now = 0;
  /** Latest first, so that the next is at the end. */
  readonly #tasks: { at: number; run: () => void }[] = [];

  at(time: number, run: () => void) {
    const at = Math.max(time, this.now);
    const tasks = this.#tasks;
    let index = tasks.length;
    for (; index > 0 && tasks[index - 1].at <= at; index--) tasks[index] = tasks[index - 1];
    tasks[index] = { at, run };
  }

  after(delayMs: number, run: () => void) {
    this.at(this.now + delayMs, run);
  }

  runUntil(done: () => boolean) {
    for (let step = 0; !done(); step++) {
      const task = this.#tasks.pop();
      if (!task || step > MAX_STEPS) return;
      this.now = task.at;
      task.run();
    }
  }
}

/** One direction of a connection: it delays, it can stall, and it keeps order. */
export class Pipe {
  readonly #clock: Clock;
  readonly #delayMs: () => number;
  #clearAt = 0;
  #cut = false;

  constructor(clock: Clock, delayMs: () => number) {
    this.#clock = clock;
    this.#delayMs = delayMs;
  }

  send(arrive: () => void) {
    this.#clearAt = Math.max(this.#clearAt, this.#clock.now + this.#delayMs());
    this.#clock.at(this.#clearAt, () => this.#cut || arrive());
  }

  stall(durationMs: number) {
    this.#clearAt = Math.max(this.#clearAt, this.#clock.now + durationMs);
  }

  /** What is on its way is lost too. */
  cut() {
    this.#cut = true;
  }
}
