// One gateway. It has no port of its own: `edge/` serves its two sites. A request goes through `http/` to one of
// `routes/`, is admitted, and becomes a transcription in `streams/`. That gets its audio from `socket/` for a call, and
// from `files/` for a file. `callbacks/` runs the files whose reply is posted later, and `observe/` measures them all.
import { setTimeout as sleep } from 'node:timers/promises';
import type { PreparedPools } from '../backend/pools.js';
import type { Config } from '../config/schema.js';
import { within } from '../store/deadline.js';
import { startTelemetry } from '../telemetry/telemetry.js';
import { Tenancy } from '../tenancy/tenancy.js';
import { CallbackWorker } from './callbacks/worker.js';
import { FileJobs } from './files/jobs.js';
import { Router } from './http/router.js';
import { addGauges } from './observe/gauges.js';
import { routeTable } from './routes/route-table.js';
import { type GatewayOptions, leaving, Services } from './services.js';

const DRAIN_POLL_MS = 50;
/** Exiting while a client still sends would reset its connection, and could lose the last messages to it. */
const LINGER_MS = 500;
const FLUSH_WITHIN_MS = 5000;

export class Gateway extends Services {
  readonly #files = new FileJobs(this);
  readonly #callbacks = new CallbackWorker(this, this.#files);
  readonly #routes = routeTable(this, this.#files, this.#callbacks);
  readonly sites = { public: new Router(this.#routes, 'public', this), admin: new Router(this.#routes, 'admin', this) };

  /** Succeeds whether or not Redis and the backends can be reached. */
  static async start(options: GatewayOptions): Promise<Gateway> {
    const { config, secrets, log } = options;
    const telemetry = await startTelemetry('belay-gateway', log);
    const gateway = new Gateway(options, telemetry, await Tenancy.start(config, secrets, log));
    addGauges(gateway);
    await (await gateway.pools.prepare(config)).apply();
    gateway.#callbacks.start();
    return gateway;
  }

  /** New requests go by this config at once. Resolves when the pools' lists of backends have followed. */
  async reconfigure(config: Config, pools: PreparedPools): Promise<void> {
    this.config = config;
    this.tenancy.reconfigure(config);
    this.budget.resize(config.limits.maxBufferedMiB);
    this.metrics.addPools(Object.keys(config.pools));
    await pools.apply();
  }

  /**
   * Refuses new sessions, and serves the others until they end, or `drainTimeoutMs` passes, or `hurry` fires. Then it
   * flushes them, and hands back what it holds. Resumable sessions leave by themselves, at their next final.
   */
  async drain(hurry: AbortSignal): Promise<void> {
    this.draining = true;
    this.log.info({ sessions: this.streams.size }, 'draining');
    const busy = (): boolean => this.streams.size > 0 || this.sites.public.pending > 0 || this.#callbacks.busy;
    const served = busy();
    const deadline = performance.now() + (this.config.session.drainTimeoutMs ?? Infinity);
    while (busy() && !hurry.aborted && performance.now() < deadline) await sleep(DRAIN_POLL_MS);

    const cutShort = this.streams.size;
    const callbacksStopped = this.#callbacks.stop();
    // A failing stream bounds its own end. One whose admission was under way may still join.
    for (; this.streams.size > 0; await sleep(DRAIN_POLL_MS)) {
      for (const stream of this.streams) stream.fail(leaving());
    }
    await callbacksStopped;
    this.pools.stop();
    const flushed = Promise.all([this.tenancy.close(), this.telemetry.shutdown(), sleep(served ? LINGER_MS : 0)]);
    await within(FLUSH_WITHIN_MS, flushed);
    this.log.info({ cutShort }, 'drained');
  }
}
