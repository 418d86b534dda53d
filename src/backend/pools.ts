import { setTimeout as sleep } from 'node:timers/promises';
import { badPoolLinks, configuredRuntime } from '../config/pool-links.js';
import type { Config } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import { isMulti, sameLanguage } from '../protocol/languages.js';
import type { Slots } from '../store/slots.js';
import type { Logger } from '../telemetry/logger.js';
import { covers } from './languages.js';
import { Pool } from './pool.js';
import type { PoolServices } from './servers/backend.js';
import { BackendSet, RELOAD_CANARIES_WITHIN_MS } from './servers/backend-set.js';
import type { Dial } from './wire/connection.js';
import { dialSocket } from './wire/dial.js';

/** Longer than an admission takes, so that one under way at a reload has its slot before the first poll. */
const RETIRED_POLL_MS = 2500;
const CANARY_POLL_MS = 50;

/** New pools that have been started, and are given no session until `apply`. */
export interface PreparedPools {
  /** New sessions go by the new config at once. Resolves when the lists of backends have followed. Never rejects. */
  apply(): Promise<void>;
  discard(): void;
}

/** Every pool of a gateway. */
export class Pools {
  /** In the config's order. The first is the default. */
  all: readonly Pool[] = [];
  readonly #services: Omit<PoolServices, 'stallMs'>;
  /** Removed or replaced by a reload, and still serving the sessions that they had. */
  readonly #retired = new Set<Pool>();

  constructor(slots: Slots, logger: Logger, dial: Dial = dialSocket) {
    this.#services = { slots, logger, dial };
  }

  /**
   * Gets ready for the first config or a later one, and changes nothing yet. Resolves after the first canaries, passed
   * or not. Rejects when a canary's clip cannot be read, when the engines that have answered show that a pool names a
   * streaming one as its helper, and when a pool that serves now would be left with no backend that does.
   */
  async prepare(config: Pick<Config, 'pools' | 'session'>): Promise<PreparedPools> {
    const { stallMs } = config.session;
    const plan = await Promise.all(
      Object.entries(config.pools).map(async ([name, settings]) => {
        const runtime = configuredRuntime(config.pools, name);
        const running = poolNamed(this.all, name);
        const kept = running && (await running.backends.canTake(settings, runtime, stallMs));
        if (kept && running.backends.keepsABackend(settings)) return { pool: running, kept, settings, runtime };
        // When all of a pool's backends change, a temporary pool tests the new ones first.
        const services = { ...this.#services, stallMs, logger: this.#services.logger.child({ pool: name }) };
        const trial = new Pool(name, new BackendSet(settings, runtime, services), (other) =>
          poolNamed(this.all, other),
        );
        return { pool: kept ? running : trial, trial, kept, settings, runtime };
      }),
    );
    const next = plan.map(({ pool }) => pool);
    const fresh = plan.flatMap(({ trial }) => trial ?? []);
    // It waits for all even when one fails, or a pool that is still starting could not be stopped.
    const outcomes = await Promise.allSettled(fresh.map((pool) => pool.backends.start()));
    try {
      for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
      const [bad] = badPoolLinks(config.pools, (name) => poolNamed(next, name)?.backends.announcedRuntime);
      if (bad) throw new Error(`${bad.path.join('.')}: ${bad.message}`);
      await Promise.all(fresh.map((pool) => checkSuccessor(pool, poolNamed(this.all, pool.name))));
    } catch (error) {
      stopAll(fresh);
      throw error;
    }
    stopAll(fresh.filter((pool) => !next.includes(pool)));

    const apply = async (): Promise<void> => {
      for (const pool of this.all) if (!next.includes(pool)) void this.#retire(pool);
      this.all = next;
      await Promise.all(
        plan.map(({ pool, kept, settings, runtime }) => kept && pool.backends.reconfigure(settings, runtime)),
      );
    };
    return { apply, discard: () => stopAll(fresh) };
  }

  stop(): void {
    stopAll([...this.all, ...this.#retired]);
  }

  /**
   * A pool that `model` names is the only choice. Otherwise it is the first that serves the language, of those with
   * an alias for `model` and then of all. Pools that the tenant may use come first. Throws `UNSUPPORTED_LANGUAGE`
   * when none serves it.
   */
  choose(model?: string, language?: string, mayUse: (pool: string) => boolean = () => true): Pool {
    const named = poolNamed(this.all, model);
    const choices = named ? [named] : [...this.#aliased(model), ...this.all];
    const allowed = choices.filter(({ name }) => mayUse(name));
    const pool = firstServing(allowed, language) ?? firstServing(choices, language);
    if (pool) return pool;

    const served = [...new Set(choices.flatMap(({ languages }) => languages ?? []))].join(', ');
    const scope = named ? ` by the model ${model}` : '';
    throw new BelayError('UNSUPPORTED_LANGUAGE', `that language is not served${scope}: use one of ${served}`);
  }

  /** Whether this is a pool's name or alias. */
  knows(model: string): boolean {
    return poolNamed(this.all, model) !== undefined || this.#aliased(model).length > 0;
  }

  /** Where a file that chose this pool is decoded: in its `files` pool, unless that lacks the language. */
  forFile(chosen: Pool, language?: string): Pool {
    const files = chosen.helper('files');
    return (files && firstServing([files], language)) ?? chosen;
  }

  #aliased(model: string | undefined): Pool[] {
    return this.all.filter(({ config }) => model && config.aliases.some((alias) => matches(alias, model)));
  }

  async #retire(pool: Pool): Promise<void> {
    this.#retired.add(pool);
    do await sleep(RETIRED_POLL_MS, undefined, { ref: false });
    while (pool.backends.sessions.size > 0);
    pool.backends.stop();
    this.#retired.delete(pool);
    this.#services.logger.info({ pool: pool.name }, 'retired pool has stopped');
  }
}

const poolNamed = (pools: readonly Pool[], name?: string): Pool | undefined => pools.find((pool) => pool.name === name);

function stopAll(pools: readonly Pool[]): void {
  for (const pool of pools) pool.backends.stop();
}

/** Refuses a config that would stop a serving pool. A pool that is down already is not the config's fault. */
async function checkSuccessor(successor: Pool, running: Pool | undefined): Promise<void> {
  const worse = (): boolean => successor.capacity === 0 && (running?.capacity ?? 0) > 0;
  const undecided = (): boolean => successor.backends.all.some(({ health }) => health === 'starting');
  const deadline = performance.now() + RELOAD_CANARIES_WITHIN_MS;
  while (worse() && undecided() && performance.now() < deadline) await sleep(CANARY_POLL_MS);
  if (!worse()) return;
  const [first] = successor.backends.all;
  const why = first
    ? `${first.id} is ${first.health}: ${first.reason ?? 'it has not answered, or has no slot free for a canary'}`
    : 'DNS names none';
  throw new Error(`pools.${successor.name}: no backend would serve it: ${why}`);
}

function firstServing(pools: readonly Pool[], language: string | undefined): Pool | undefined {
  if (!language) return pools[0];
  if (isMulti(language)) return pools.find(({ config }) => config.languages?.some(isMulti) ?? true) ?? pools[0];
  const serving = (fits: (tag: string, wanted: string) => boolean): Pool | undefined =>
    pools.find(({ languages }) => languages?.some((tag) => fits(tag, language)) ?? true);
  return serving(covers) ?? serving(sameLanguage);
}

/** In an alias, `*` stands for any text. */
function matches(alias: string, model: string): boolean {
  const [first = '', ...rest] = alias.split('*');
  const last = rest.pop();
  if (last === undefined) return alias === model;
  let from = model.startsWith(first) ? first.length : -1;
  for (const part of rest) {
    const at = from < 0 ? -1 : model.indexOf(part, from);
    from = at < 0 ? -1 : at + part.length;
  }
  return from >= 0 && model.slice(from).endsWith(last);
}
