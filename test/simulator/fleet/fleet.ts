import { configSchema } from '../../../src/config/schema.js';
import { Gateway } from '../../../src/gateway/gateway.js';
import { MemoryStore } from '../../../src/store/memory-store.js';
import { SETTINGS } from '../../../src/store/settings.js';
import type { SessionReport, Store } from '../../../src/store/store.js';
import type { Logger } from '../../../src/telemetry/logger.js';
import { readSecrets } from '../../../src/tenancy/secrets.js';
import { RATE } from '../scenario.js';
import { FakeEngine, timingOf } from './engine.js';
import type { Part, Plan } from './plan.js';
import { running } from './seams.js';
import { Host, type World } from './world.js';

export const POOL = 'fake';
export const HELPER_POOL = 'helper';
/** What only the store says of the tenants, so that a gateway which has not read it would serve them wrongly. */
export const RULES = { revokedId: 'revoked', suspendedTenant: 'suspended', modest: { maxSessionSeconds: 7777 } };
const GATEWAYS = 2;
const secrets = readSecrets({ BELAY_SECRET: '3f9c1e7a5b2d48f6a0c7e19b4d6f8a2c5e7b9d1f3a6c8e0b2d4f7a9c1e3b5d70' });

/** One life of a real gateway. */
export interface GatewayLife {
  readonly host: Host;
  /** Undefined until it has started. */
  gateway?: Gateway;
  startedInOutage?: boolean;
}

/** A request, from its admission until its gateway has let go of it. */
export interface Stay {
  readonly part: Part;
  readonly sessionId: string;
  readonly host: Host;
  readonly fromMs: number;
  untilMs: number;
  audioAtMs: number;
  /** Its last usage has reached the store. */
  reported?: boolean;
}

/** Real gateways, which share a memory store and fake engines across a fake network. */
export class Fleet {
  readonly world: World;
  readonly plan: Plan;
  readonly store = new MemoryStore();
  readonly engines: FakeEngine[];
  /** The engines of the clients' own pool, and those of the one that helps it. */
  readonly own: FakeEngine[];
  readonly helpers: FakeEngine[];
  readonly gateways: GatewayLife[] = [];
  readonly stays: Stay[] = [];
  /** When each sample last reached a gateway, by value. */
  readonly arrivedAtMs: number[] = [];
  readonly loggedErrors: string[] = [];
  /** The most that the gateways had at once, while the store's counts could be believed. */
  readonly most = { connectionsOverLimit: 0, greedyStreams: 0 };
  /** Resumes that a gateway read only after their client had gone on at the other. */
  resumesGivenUp = 0;
  /** Each client that a gateway served against the rules, or without them. */
  readonly unruly: string[] = [];
  /** Clients that came to a gateway which had started while the store was down, and had not yet reached it. */
  cameBeforeRules = 0;
  requestsMade = 0;
  /** When the last fault, and all that follows from it, is over. */
  troubledUntilMs = 0;
  #storeBelieved = true;
  readonly #storeHost: Host;

  constructor(world: World, plan: Plan) {
    running.fleet = this;
    this.world = world;
    this.plan = plan;
    this.#storeHost = new Host(world);
    const enginesOf = (pool: string, length: number, offline: boolean, slots: number) =>
      Array.from({ length }, (_, n) => new FakeEngine(world, plan, `ws://${pool}-${n}`, { offline, slots }));
    const { setup, offline } = plan;
    this.own = enginesOf(POOL, plan.engines, setup === 'offline', plan.slotsEach);
    const helped = setup === 'secondPass' || setup === 'fallback';
    this.helpers = enginesOf(HELPER_POOL, helped ? offline.helpers : 0, true, offline.slotsEach);
    this.engines = [...this.own, ...this.helpers];
    // Gateways that start together would take each other's canary slots.
    for (let index = 0; index < GATEWAYS; index++) this.#start(index, index * 100);
  }

  get storePaused() {
    return this.#storeHost.state === 'frozen';
  }

  async publishRules() {
    const { rules } = this.gateways[0].gateway.tenancy;
    await rules.revoke(RULES.revokedId);
    await rules.override(RULES.suspendedTenant, { suspended: true });
    await rules.override('modest', RULES.modest);
  }

  dial(url: string) {
    const engine = this.engines.find((each) => each.url === url);
    // Nothing on the wire tells a canary's connection from a job's.
    const opening = engine.dial(new Error().stack.includes('runTrial'));
    // The canary of an ejected engine borrows the slot of a session that waits for it, and takes none of its own.
    const troubled = this.world.clock.now < this.troubledUntilMs;
    const counted = [...engine.dialled].filter(({ canary }) => !(canary && troubled));
    const over = this.#storeBelieved ? counted.length - engine.slots : 0;
    this.most.connectionsOverLimit = Math.max(this.most.connectionsOverLimit, over);
    return opening;
  }

  /** The store, as the running gateway reaches it. */
  connectStore(): Store {
    const { host } = this.world;
    const [up, down] = [this.world.wire(this.#storeHost, 2), this.world.wire(host, 2)];
    const remote = (part: object) => {
      const call = (method: string, args: unknown[]) =>
        new Promise((resolve) =>
          up.send(() => {
            if (method === 'report') this.#reported(host, args[0] as SessionReport[]);
            const answer = part[method](...args);
            down.send(() => resolve(answer));
          }),
        );
      const methods = Object.getOwnPropertyNames(Object.getPrototypeOf(part)).filter((name) => name !== 'constructor');
      return Object.fromEntries(methods.map((name) => [name, (...args: unknown[]) => call(name, args)]));
    };
    const { usage, requests } = this.store;
    return { ...remote(this.store), usage: remote(usage), requests: remote(requests), close() {} };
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
      startInOutage: () => {
        this.#storeHost.freeze(lengthMs + 4000);
        restart(200);
      },
    };
    // A frozen gateway keeps its connections after its leases have lapsed or its sessions have resumed elsewhere.
    if (kind === 'pauseStore' || kind === 'startInOutage' || kind === 'freezeGateway') this.#storeBelieved = false;
    if (kind !== 'drainGateway')
      this.troubledUntilMs = Math.max(
        this.troubledUntilMs,
        this.world.clock.now + lengthMs + SETTINGS.leaseMs + (kind === 'startInOutage' ? 9000 : 5000),
      );
    faults[kind]();
  }

  #reported(host: Host, reports: SessionReport[]) {
    const last = new Set(reports.filter(({ ended }) => ended).map(({ id }) => id));
    for (const stay of this.stays) if (stay.host === host && last.has(stay.sessionId)) stay.reported = true;
  }

  #start(index: number, delayMs: number) {
    const life: GatewayLife = { host: new Host(this.world) };
    this.gateways[index] = life;
    const ignore = () => {};
    const error = (fields, message: string) =>
      this.loggedErrors.push(`${message}: ${fields.err?.stack ?? JSON.stringify(fields)}`);
    const log = { child: () => log, debug: ignore, info: ignore, warn: ignore, error } as unknown as Logger;
    life.host.after(delayMs, async () => {
      life.startedInOutage = this.storePaused;
      life.gateway = await Gateway.start({ config: this.#config(), secrets, log, dev: false });
    });
  }

  #config() {
    const { plan } = this;
    const urlsOf = (engines: FakeEngine[]) => engines.map(({ url }) => url);
    const helped = this.helpers.length > 0;
    const own = {
      ...{ backends: urlsOf(this.own), maxActiveConnections: plan.slotsEach, reserveSlots: plan.reserve },
      ...(plan.setup !== 'offline' && { ...timingOf(plan), ...plan.pool }),
      ...(helped && { [plan.setup]: HELPER_POOL }),
    };
    const config = configSchema.parse({
      pools: { [POOL]: own, ...(helped && { [HELPER_POOL]: { backends: urlsOf(this.helpers) } }) },
      session: { drainTimeoutMs: plan.drainTimeoutMs },
      limits: { tenants: { greedy: { streams: plan.greedyStreams } } },
    });
    // No config file may ask for so low a rate.
    for (const pool of Object.values(config.pools)) pool.sampleRate = RATE;
    return config;
  }
}
