import { badPoolLinks, configuredRuntime } from '../config/pool-links.js';
import type { Config } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import type { Slots } from '../store/slots.js';
import type { Logger } from '../telemetry/logger.js';
import type { Dial } from './connection.js';
import { dialSocket } from './dial.js';
import { covers, isMulti, sameLanguage } from './languages.js';
import { type BackendStatus, Pool } from './pool.js';

type PoolsConfig = Pick<Config, 'pools' | 'session'>;

/** Every pool of a gateway. */
export class Pools {
  /** In the config's order. The first is the default. */
  readonly all: readonly Pool[];
  readonly #config: Config['pools'];

  constructor({ pools, session }: PoolsConfig, slots: Slots, logger: Logger, dial: Dial = dialSocket) {
    const services = { slots, logger, dial, stallMs: session.stallMs };
    const named = (name: string | undefined): Pool | undefined => this.#named(name);
    this.#config = pools;
    this.all = Object.entries(pools).map(
      ([name, config]) => new Pool(name, config, { runtime: configuredRuntime(pools, name), named }, services),
    );
  }

  /**
   * Resolves after the first canaries, passed or not. Rejects when a canary's clip cannot be read, or the engines that
   * have answered show that a pool names a streaming one as its helper.
   */
  async start(): Promise<void> {
    await Promise.all(this.all.map((pool) => pool.start()));
    const [bad] = badPoolLinks(this.#config, (name) => this.#named(name)?.announcedRuntime);
    if (!bad) return;
    this.stop();
    throw new Error(`${bad.path.join('.')}: ${bad.message}`);
  }

  stop(): void {
    for (const pool of this.all) pool.stop();
  }

  status(): BackendStatus[] {
    return this.all.flatMap((pool) => pool.status());
  }

  /**
   * A pool that `model` names is the only choice. Otherwise it is the first that serves the language, of those with
   * an alias for `model` and then of all. Pools that the tenant may use come first. Throws `UNSUPPORTED_LANGUAGE`
   * when none serves it.
   */
  choose(model?: string, language?: string, mayUse: (pool: string) => boolean = () => true): Pool {
    const named = this.#named(model);
    const aliased = this.all.filter(({ config }) => model && config.aliases.some((alias) => matches(alias, model)));
    const choices = named ? [named] : [...aliased, ...this.all];
    const allowed = choices.filter(({ name }) => mayUse(name));
    const pool = firstServing(allowed, language) ?? firstServing(choices, language);
    if (pool) return pool;

    const served = [...new Set(choices.flatMap(({ languages }) => languages ?? []))].join(', ');
    const scope = named ? ` by the model ${model}` : '';
    throw new BelayError('UNSUPPORTED_LANGUAGE', `that language is not served${scope}: use one of ${served}`);
  }

  /** Where a file that chose this pool is decoded: in its `files` pool, unless that lacks the language. */
  forFile(chosen: Pool, language?: string): Pool {
    return (chosen.files && firstServing([chosen.files], language)) ?? chosen;
  }

  #named(name: string | undefined): Pool | undefined {
    return this.all.find((pool) => pool.name === name);
  }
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
