import { configSchema } from '../../../src/config/schema.js';
import { Gateway } from '../../../src/gateway/gateway.js';
import { MemoryStore } from '../../../src/store/memory-store.js';
import { LEASE_MS, type Store } from '../../../src/store/store.js';
import type { Logger } from '../../../src/telemetry/logger.js';
import { readSecrets } from '../../../src/tenancy/secrets.js';
import { RATE } from '../scenario.js';
import { FakeEngine, timingOf } from './engine.js';
import type { Part, Plan } from './plan.js';
import { running } from './seams.js';
import { Host, type World } from './world.js';

export const POOL = 'fake';
const GATEWAYS = 2;
const secrets = readSecrets({ BELAY_SECRET: '3f9c1e7a5b2d48f6a0c7e19b4d6f8a2c5e7b9d1f3a6c8e0b2d4f7a9c1e3b5d70' });

/** One life of a real gateway. */
export interface GatewayLife {
  readonly host: Host;
  /** Undefined until it has started. */
  gateway?: Gateway;
}

/** A request, from its admission until its gateway has let go of it. */
export interface Stay {
  readonly part: Part;
  readonly sessionId: string;
  readonly host: Host;
  readonly fromMs: number;
  untilMs: number;
  audioAtMs: number;
}

/** Real gateways, which share a memory store and fake engines across a fake network. */
export class Fleet {
  readonly world: World;
  readonly plan: Plan;
  readonly store = new MemoryStore();
  readonly engines: FakeEngine[];
  readonly gateways: GatewayLife[] = [];
  readonly stays: Stay[] = [];
  /** When each sample last reached a gateway, by value. */
  readonly arrivedAtMs: number[] = [];
  readonly loggedErrors: string[] = [];
  /** The most that the gateways had at once, while the store's counts could be believed. */
  readonly most = { connections: 0, greedyStreams: 0 };
  /** Resumes that a gateway read only after their client had gone on at the other. */
  resumesGivenUp = 0;
  /** When the last fault, and all that follows from it, is over. */
  troubledUntilMs = 0;
  #storeBelieved = true;
  readonly #storeHost: Host;

  constructor(world: World, plan: Plan) {
    running.fleet = this;
    this.world = world;
    this.plan = plan;
    this.#storeHost = new Host(world);
    this.engines = Array.from({ length: plan.engines }, (_, n) => new FakeEngine(world, plan, `ws://engine-${n}`));
    // Gateways that start together would take each other's canary slots.
    for (let index = 0; index < GATEWAYS; index++) this.#start(index, index * 100);
  }

  get storePaused() {
    return this.#storeHost.state === 'frozen';
  }

  dial(url: string, headers?: object) {
    const engine = this.engines.find((each) => each.url === url);
    const opening = engine.dial(headers);
    // The canary of an ejected engine borrows the slot of a session that waits for it, and takes none of its own.
    const troubled = this.world.clock.now < this.troubledUntilMs;
    const counted = [...engine.dialled].filter(({ canary }) => !(canary && troubled));
    if (this.#storeBelieved) this.most.connections = Math.max(this.most.connections, counted.length);
    return opening;
  }

  /** The store, as the running gateway reaches it. */
  connectStore(): Store {
    const [up, down] = [this.world.wire(this.#storeHost, 2), this.world.wire(this.world.host, 2)];
    const call = (method: string, args: unknown[]) =>
      new Promise((resolve) =>
        up.send(() => {
          const answer = this.store[method](...args);
          down.send(() => resolve(answer));
        }),
      );
    const methods = Object.getOwnPropertyNames(MemoryStore.prototype).filter((name) => name !== 'constructor');
    const remote = methods.map((name) => [name, (...args: unknown[]) => call(name, args)]);
    return { ...Object.fromEntries(remote), close() {} };
  }

  admitted(part: Part, sessionId: string) {
    const { host, clock } = this.world;
    const stay = { part, sessionId, host, fromMs: clock.now, untilMs: Infinity, audioAtMs: -Infinity };
    this.stays.push(stay);
    const open = this.stays.filter((each) => each.untilMs > clock.now && each.host.state !== 'dead');
    const greedy = new Set(open.filter((each) => each.part.tenant === 'greedy').map((each) => each.sessionId));
    if (this.#storeBelieved) this.most.greedyStreams = Math.max(this.most.greedyStreams, greedy.size);
    return stay;
  }

  inject({ kind, lengthMs, target }: Plan['faults'][number]) {
    const engine = this.engines[target % this.engines.length];
    const index = target % GATEWAYS;
    const { host, gateway } = this.gateways[index];
    const restart = (downMs: number) => {
      if (host.state === 'dead') return;
      host.kill();
      this.#start(index, downMs);
    };
    const faults = {
      killEngine: () => engine.kill(lengthMs),
      freezeEngine: () => engine.host.freeze(lengthMs),
      drainEngine: () => engine.drain(lengthMs + 5000),
      killGateway: () => restart(lengthMs),
      freezeGateway: () => host.freeze(lengthMs),
      drainGateway: () => {
        // A rollout leaves one gateway serving.
        if (!this.gateways.every(({ gateway }) => gateway && !gateway.draining)) return;
        host.run(() => void gateway.drain(new AbortController().signal).then(() => restart(500)));
      },
      pauseStore: () => this.#storeHost.freeze(lengthMs),
    };
    // A frozen gateway keeps its connections after its leases have lapsed or its sessions have resumed elsewhere.
    if (kind === 'pauseStore' || kind === 'freezeGateway') this.#storeBelieved = false;
    if (kind !== 'drainGateway')
      this.troubledUntilMs = Math.max(this.troubledUntilMs, this.world.clock.now + lengthMs + LEASE_MS + 5000);
    faults[kind]();
  }

  #start(index: number, delayMs: number) {
    const life: GatewayLife = { host: new Host(this.world) };
    this.gateways[index] = life;
    const ignore = () => {};
    const error = (fields, message: string) =>
      this.loggedErrors.push(`${message}: ${fields.err?.stack ?? JSON.stringify(fields)}`);
    const log = { child: () => log, debug: ignore, info: ignore, warn: ignore, error } as unknown as Logger;
    life.host.after(delayMs, async () => {
      life.gateway = await Gateway.start({ config: this.#config(), secrets, log, dev: false });
    });
  }

  #config() {
    const { plan } = this;
    const backends = this.engines.map(({ url }) => url);
    const config = configSchema.parse({
      pools: { [POOL]: { backends, maxActiveConnections: plan.slotsEach, ...timingOf(plan), ...plan.pool } },
      session: { drainTimeoutMs: plan.drainTimeoutMs },
      limits: { tenants: { greedy: { streams: plan.greedyStreams } } },
    });
    // No config file may ask for so low a rate.
    config.pools[POOL].sampleRate = RATE;
    return config;
  }
}
