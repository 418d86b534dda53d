import type { Connection, ConnectionListener } from '../../../src/backend/wire/connection.js';
import { BackendFault } from '../../../src/backend/wire/connection.js';
import { DRAINING_PING } from '../../../src/protocol/sherpa.js';
import { MS_PER_SAMPLE, RATE } from '../scenario.js';
import { type EngineJob, JobQueue, OfflineDecoder } from './offline-decoder.js';
import type { Plan } from './plan.js';
import { type EngineLeg, StreamDecoder } from './stream-decoder.js';
import { Host, type World } from './world.js';

const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 300;
const ABNORMAL = 1006;

/** The gateway, as a decoder sees it. */
export interface Peer {
  /** `read` is called if the gateway gets it. */
  message(text: string, read?: () => void): void;
  close(code: number): void;
}

/** The server's end of one connection. */
export interface Decoder {
  hear(samples: Int16Array): void;
  text(text: string): void;
  stop(): void;
}

/** An offline engine, or a streaming server of any flavour, with the network that leads to it. */
export class FakeEngine {
  readonly url: string;
  readonly plan: Plan;
  readonly offline: boolean;
  readonly slots: number;
  readonly legs: EngineLeg[] = [];
  readonly jobs: EngineJob[] = [];
  /** When it first heard each sample, by value. */
  readonly heardAtMs = new Map<number, number>();
  /** The handshakes and connections that living gateways have here, as they see it. */
  readonly dialled = new Set<{ canary: boolean }>();
  host: Host;
  draining = false;
  readonly #world: World;
  /** How to tell each connection of a drain. */
  #accepted = new Set<() => void>();

  #queue: JobQueue;

  constructor(world: World, plan: Plan, url: string, { offline, slots }: { offline: boolean; slots: number }) {
    this.#world = world;
    this.plan = plan;
    this.url = url;
    this.offline = offline;
    this.slots = slots;
    this.#start();
  }

  /** It starts again after `downMs`. */
  kill(downMs: number) {
    if (this.host.state === 'dead') return;
    this.host.kill();
    this.#world.clock.after(downMs, () => this.#start());
  }

  /** It exits after its last connection, or is killed after `graceMs`. A stock server exits at once. */
  drain(graceMs: number) {
    const { host } = this;
    const deadlineMs = this.#world.clock.now + (this.#stock ? 0 : graceMs);
    const exitWhenEmpty = () => {
      if (this.#accepted.size === 0 || this.#world.clock.now >= deadlineMs) this.kill(500);
      else host.after(100, exitWhenEmpty);
    };
    host.run(() => {
      this.draining = true;
      if (!this.#stock) for (const tell of this.#accepted) tell();
      exitWhenEmpty();
    });
  }

  dial(canary: boolean): Promise<Connection> {
    const [gateway, server, accepted] = [this.#world.host, this.host, this.#accepted];
    const [up, down] = [this.#world.wire(server, 3), this.#world.wire(gateway, 3)];
    const dialled = { canary };
    let listener: ConnectionListener | undefined;
    let onClosed: (code: number) => void;
    const closed = new Promise<number>((resolve) => {
      onClosed = resolve;
    });

    const tellOfDrain = () => down.send(() => listener?.ping?.(DRAINING_PING));
    const closeAtServer = (code: number) => {
      decoder.stop();
      accepted.delete(tellOfDrain);
      server.onDeath.delete(serverDied);
      down.send(() => closeAtGateway(code));
    };
    const closeAtGateway = (code: number) => {
      if (!this.dialled.delete(dialled)) return;
      listener = undefined;
      gateway.onDeath.delete(terminate);
      up.send(() => closeAtServer(code));
      if (gateway.state !== 'dead') onClosed(code);
    };
    const serverDied = () => closeAtServer(ABNORMAL);
    const terminate = () => closeAtGateway(ABNORMAL);
    const peer: Peer = {
      close: closeAtServer,
      message: (text, read) =>
        down.send(() => {
          if (listener) read?.();
          listener?.message(text);
        }),
    };
    const decoder = this.offline ? new OfflineDecoder(this, this.#queue, peer) : new StreamDecoder(this, peer);
    const connection: Connection = {
      announcement: this.#announcement,
      closed,
      bytesPerSample: 2,
      listen(given) {
        listener = given;
      },
      sendAudio(samples) {
        const copy = samples.slice();
        up.send(() => decoder.hear(copy));
      },
      sendText: (text) => up.send(() => decoder.text(text)),
      sendBytes: () => {
        if (!this.offline) throw new Error('a streaming server takes no jobs');
      },
      ping: () => up.send(() => down.send(() => listener?.pong?.())),
      pong() {},
      terminate,
      close() {
        up.send(() => closeAtServer(1000));
        gateway.after(CLOSE_TIMEOUT_MS, terminate);
        return closed;
      },
    };

    this.dialled.add(dialled);
    gateway.onDeath.add(terminate);
    if (server.state === 'dead') serverDied();
    else server.onDeath.add(serverDied);
    return new Promise((resolve, reject) => {
      const timeout = setTimeout(terminate, HANDSHAKE_TIMEOUT_MS);
      void closed.then(() => reject(new BackendFault('died', 'cannot connect')));
      up.send(() => {
        if (this.draining || accepted.size >= this.slots) {
          return down.send(() => {
            reject(new BackendFault('full', 'it is full or shutting down'));
            terminate();
          });
        }
        accepted.add(tellOfDrain);
        down.send(() => {
          clearTimeout(timeout);
          resolve(connection);
        });
      });
    });
  }

  #start() {
    this.host = new Host(this.#world);
    this.draining = false;
    this.#accepted = new Set();
    this.#queue = new JobQueue(this.host, this.plan.offline);
  }

  get #stock() {
    return !this.offline && this.plan.model.flavour !== 'engine';
  }

  get #announcement() {
    if (this.#stock) return undefined;
    const { model, offline } = this.plan;
    const own = this.offline
      ? { runtime: 'offline', maxJobMs: 29_000, jobsAtOnce: offline.jobsAtOnce, languages: null, translates: false }
      : timingOf(this.plan);
    const capitalsOnly = model.capitals && !this.offline;
    return JSON.stringify({ model: 'fake', sampleRate: RATE, maxActiveConnections: this.slots, capitalsOnly, ...own });
  }
}

export function timingOf({ model: { timing } }: Plan) {
  const [chunkMs, windowMs, tailMs, leadInMs] = [timing.chunk, timing.window, timing.tail, timing.leadIn].map(
    (samples) => samples * MS_PER_SAMPLE,
  );
  return { chunkMs, windowMs, tailMs, leadInMs };
}
