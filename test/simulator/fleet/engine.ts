import type { Connection, ConnectionListener } from '../../../src/backend/wire/connection.js';
import { BackendFault } from '../../../src/backend/wire/fault.js';
import { DONE, DONE_REPLY, DRAINING_PING } from '../../../src/protocol/sherpa.js';
import { Model } from '../model.js';
import { MS_PER_SAMPLE, RATE } from '../scenario.js';
import type { LegRecord } from '../trace.js';
import { type Part, type Plan, placeOf } from './plan.js';
import { Host, type World } from './world.js';

const HANDSHAKE_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 300;
const ABNORMAL = 1006;

export interface EngineLeg extends LegRecord {
  /** Whose audio it carried. */
  readonly parts: Set<Part>;
}

interface Peer {
  message(text: string, decoded?: number): void;
  close(code: number): void;
}

/** The server's end of one leg. It decodes with the simulator's model, and ends a stream as its flavour does. */
class Decoder {
  readonly leg: EngineLeg;
  readonly #engine: FakeEngine;
  readonly #peer: Peer;
  #model: Model | undefined;
  #heard = 0;
  #chunks = 0;
  #state: 'idle' | 'decoding' | 'over' = 'idle';
  /** How much it had heard when `Done` came. */
  #doneAt: number | undefined;

  constructor(engine: FakeEngine, peer: Peer) {
    this.#engine = engine;
    this.#peer = peer;
    this.leg = { parts: new Set(), sent: [], decoded: 0, mostUnanswered: 0, sentAfterEnd: false, closed: false };
  }

  hear(samples: Int16Array) {
    const { heardAtMs } = this.#engine;
    const values = Array.from(samples, (sample) => {
      const place = placeOf(this.#engine.plan, sample);
      if (place) this.leg.parts.add(place.part);
      if (place && !heardAtMs.has(sample & 0xffff)) heardAtMs.set(sample & 0xffff, performance.now());
      this.leg.sent.push(place?.position ?? -1);
      return place ? place.position + 1 : 0;
    });
    const [part] = this.leg.parts;
    if (part && !this.#model) {
      this.#model = new Model(part.scenario);
      this.#model.hear(new Int16Array(this.#heard));
    }
    this.#model?.hear(values);
    this.#heard += values.length;
    this.#work();
  }

  finish() {
    this.#doneAt = this.#heard;
    this.hear(new Int16Array(this.#engine.plan.model.timing.serverPadding));
  }

  stop() {
    this.#state = 'over';
  }

  #work() {
    if (this.#state !== 'idle') return;
    const { timing, flavour, decodeMs } = this.#engine.plan.model;
    const needed = timing.window + this.#chunks * timing.chunk;
    if (this.#heard >= needed) {
      this.#state = 'decoding';
      this.#engine.host.after(decodeMs * (0.5 + Math.random()), () => {
        if (this.#state === 'over') return;
        this.#state = 'idle';
        this.#chunks++;
        // The Python server gives one result for all that its padding completes.
        if (!(flavour === 'python' && needed > this.#doneAt)) this.#reply({});
        this.#work();
      });
    } else if (this.#doneAt !== undefined) {
      this.stop();
      if (flavour === 'cpp') this.#peer.message(DONE_REPLY);
      else this.#reply(flavour === 'engine' ? { is_eof: true } : {});
      if (flavour === 'python') this.#peer.close(1000);
    }
  }

  #reply(flags: object) {
    const { timing, flavour } = this.#engine.plan.model;
    const decoded = this.#chunks * timing.chunk;
    const nothing = flavour === 'python' ? { text: '' } : { text: '', tokens: [], timestamps: [] };
    const result = this.#model?.result(decoded) ?? nothing;
    this.#peer.message(JSON.stringify({ ...result, ...flags, draining: this.#engine.draining || undefined }), decoded);
  }
}

/** A streaming server of any flavour, with the network that leads to it. */
export class FakeEngine {
  readonly url: string;
  readonly plan: Plan;
  readonly legs: EngineLeg[] = [];
  /** When it first heard each sample, by value. */
  readonly heardAtMs = new Map<number, number>();
  /** The handshakes and connections that living gateways have here, as they see it. */
  readonly dialled = new Set<{ canary: boolean }>();
  host: Host;
  draining = false;
  readonly #world: World;
  /** How to tell each connection of a drain. */
  #accepted = new Set<() => void>();

  constructor(world: World, plan: Plan, url: string) {
    this.#world = world;
    this.plan = plan;
    this.url = url;
    this.host = new Host(world);
  }

  /** It starts again after `downMs`. */
  kill(downMs: number) {
    if (this.host.state === 'dead') return;
    this.host.kill();
    this.#world.clock.after(downMs, () => {
      this.host = new Host(this.#world);
      this.draining = false;
      this.#accepted = new Set();
    });
  }

  /** It exits after its last connection, or is killed after `graceMs`. A stock server exits at once. */
  drain(graceMs: number) {
    const { host } = this;
    const deadlineMs = this.#world.clock.now + (this.plan.model.flavour === 'engine' ? graceMs : 0);
    const exitWhenEmpty = () => {
      if (this.#accepted.size === 0 || this.#world.clock.now >= deadlineMs) this.kill(500);
      else host.after(100, exitWhenEmpty);
    };
    host.run(() => {
      this.draining = true;
      if (this.plan.model.flavour === 'engine') for (const tell of this.#accepted) tell();
      exitWhenEmpty();
    });
  }

  dial(headers?: object): Promise<Connection> {
    const [gateway, server, accepted] = [this.#world.host, this.host, this.#accepted];
    const [up, down] = [this.#world.wire(server, 3), this.#world.wire(gateway, 3)];
    const dialled = { canary: headers === undefined };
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
    const decoder = new Decoder(this, {
      close: closeAtServer,
      message: (text, decoded = 0) =>
        down.send(() => {
          if (listener) decoder.leg.decoded = Math.max(decoder.leg.decoded, decoded);
          listener?.message(text);
        }),
    });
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
      sendText: (text) => text === DONE && up.send(() => decoder.finish()),
      sendBytes() {
        throw new Error('a streaming server takes no jobs');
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
        if (this.draining || accepted.size >= this.plan.slotsEach) {
          return down.send(() => {
            reject(new BackendFault('full', 'it is full or shutting down'));
            terminate();
          });
        }
        accepted.add(tellOfDrain);
        this.legs.push(decoder.leg);
        down.send(() => {
          clearTimeout(timeout);
          resolve(connection);
        });
      });
    });
  }

  get #announcement() {
    const { model, slotsEach } = this.plan;
    if (model.flavour !== 'engine') return undefined;
    const limit = { maxActiveConnections: slotsEach };
    return JSON.stringify({
      model: 'fake',
      sampleRate: RATE,
      ...timingOf(this.plan),
      ...limit,
      capitalsOnly: model.capitals,
    });
  }
}

export function timingOf({ model: { timing } }: Plan) {
  const [chunkMs, windowMs, tailMs, leadInMs] = [timing.chunk, timing.window, timing.tail, timing.leadIn].map(
    (samples) => samples * MS_PER_SAMPLE,
  );
  return { chunkMs, windowMs, tailMs, leadInMs };
}
