import { Clock, Pipe } from '../clock.js';
import { Random } from '../random.js';

const realSetImmediate = setImmediate;
const START_OF_TIME_MS = Date.UTC(2030, 0, 15);

type Task = () => void;

/** One life of one process. It can be frozen and killed, and its timers and sockets stop with it. */
export class Host {
  state: 'running' | 'frozen' | 'dead' = 'running';
  /** What the kernel does when the process dies, such as closing its sockets. */
  readonly onDeath = new Set<Task>();
  readonly #world: World;
  #waiting: { task: Task; timer: boolean }[] = [];

  constructor(world: World) {
    this.#world = world;
  }

  run(task: Task, timer = false) {
    if (this.state === 'dead') return;
    if (this.state === 'frozen' || this.#waiting.length > 0) this.#waiting.push({ task, timer });
    else this.#world.enter(this, task);
  }

  after(delayMs: number, task: Task) {
    this.#world.clock.after(delayMs, () => this.run(task));
  }

  freeze(lengthMs: number) {
    if (this.state !== 'running') return;
    this.state = 'frozen';
    this.#world.clock.after(lengthMs, () => {
      if (this.state !== 'frozen') return;
      this.state = 'running';
      // Node runs the timers that are due before it reads its sockets.
      this.#waiting.sort((a, b) => Number(b.timer) - Number(a.timer));
      this.#catchUp();
    });
  }

  kill() {
    if (this.state === 'dead') return;
    this.state = 'dead';
    for (const task of [...this.onDeath]) task();
  }

  #catchUp() {
    const next = this.state === 'running' && this.#waiting.shift();
    if (!next) return;
    this.#world.enter(this, next.task);
    this.#world.clock.after(0, () => this.#catchUp());
  }
}

/** Fake time for real asynchronous code. Each task, and every promise that it settles, runs on behalf of one host. */
export class World {
  readonly clock = new Clock();
  readonly random: Random;
  host = new Host(this);
  #entered = false;

  constructor(seed: number) {
    this.random = new Random(seed);
  }

  enter(host: Host, task: Task) {
    this.host = host;
    this.#entered = true;
    task();
  }

  /** One direction of a connection to `to`. It delays, and keeps order. */
  wire(to: Host, mostMs: number) {
    const pipe = new Pipe(this.clock, () => this.random.int(1, mostMs));
    return { pipe, send: (arrive: Task) => pipe.send(() => to.run(arrive)) };
  }

  async runUntil(done: () => boolean, withinMs: number) {
    let overdue = false;
    this.clock.after(withinMs, () => {
      overdue = true;
    });
    while (!done() && !overdue) {
      this.#entered = false;
      this.clock.runUntil(() => this.#entered || overdue);
      await new Promise(realSetImmediate);
    }
  }

  /** Runs `work` with the clocks, the timers and `Math.random` in this world's hands. */
  async inside<T>(work: () => Promise<T>) {
    const fakes: [object, Record<string, unknown>][] = [
      [globalThis, this.#timers()],
      [performance, { now: () => this.clock.now }],
      [Date, { now: () => START_OF_TIME_MS + Math.floor(this.clock.now) }],
      [Math, { random: () => this.random.next() }],
    ];
    const real = fakes.map(([on, fake]) => Object.fromEntries(Object.keys(fake).map((key) => [key, on[key]])));
    for (const [on, fake] of fakes) Object.assign(on, fake);
    try {
      return await work();
    } finally {
      for (const [index, [on]] of fakes.entries()) Object.assign(on, real[index]);
    }
  }

  #timers() {
    const set = (call: Task, delayMs: number, repeats = false) => {
      const { host, clock } = this;
      const timer = { cleared: false, ref: () => timer, unref: () => timer };
      const arm = () => clock.after(delayMs, () => timer.cleared || host.run(fire, delayMs > 0));
      const fire = () => {
        if (timer.cleared) return;
        if (repeats) arm();
        call();
      };
      arm();
      return timer;
    };
    const clear = (timer?: { cleared: boolean }) => timer && Object.assign(timer, { cleared: true });
    return {
      setTimeout: (call, ms = 1, ...args) => set(() => call(...args), Math.max(ms, 1)),
      setInterval: (call, ms) => set(call, ms, true),
      setImmediate: (call, ...args) => set(() => call(...args), 0),
      clearTimeout: clear,
      clearInterval: clear,
      clearImmediate: clear,
    };
  }
}
