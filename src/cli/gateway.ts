// `belay gateway`: runs a gateway, and keeps it in step with its config file and its certificate.
import { readFileSync } from 'node:fs';
import { loadConfig, loadConfigInThread } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { readCertificate } from '../edge/server.js';
import { FairQueue } from '../queue/fair-queue.js';
import { createLogger } from '../telemetry/logger.js';
import { readSecrets } from '../tenancy/secrets.js';
import { type Serving, serve } from './serve.js';

/** Files are polled, because Kubernetes swaps a link above them, which a watch on the file does not see. */
const LOOK_EVERY_MS = 2000;
/** A watched file may have been refused only because its backends were still starting. */
const RETRY_AFTER_MS = 60_000;

/** Serves until a signal comes. `hangUps` has an item for each SIGHUP. */
export async function runGateway(
  flags: { config: string; watch?: boolean },
  hangUps: AsyncIterable<unknown>,
): Promise<void> {
  const file = new ConfigFile(flags.config);
  const config = file.load();
  const serving = await serve({ config, secrets: readSecrets(process.env), log: createLogger('gateway'), dev: false });
  void keepCurrent(serving, file, hangUps, flags.watch);
  await serving.stopped;
}

class ConfigFile {
  readonly #path: string;
  #loaded: string | null = null;
  #seen: string | null = null;
  #loadedAtMs = 0;

  constructor(path: string) {
    this.#path = path;
  }

  get sinceLoadMs(): number {
    return performance.now() - this.#loadedAtMs;
  }

  load(): Config {
    this.#noteLoad();
    return loadConfig(this.#path);
  }

  reload(): Promise<Config> {
    this.#noteLoad();
    return loadConfigInThread(this.#path);
  }

  /** Whether it differs from what was loaded, and has not changed since the last poll: half a file can be valid. */
  changed(): boolean {
    const before = this.#seen;
    this.#seen = this.#text();
    return this.#seen === before && this.#seen !== this.#loaded;
  }

  #noteLoad(): void {
    this.#loaded = this.#text();
    this.#loadedAtMs = performance.now();
  }

  #text(): string | null {
    try {
      return readFileSync(this.#path, 'utf8');
    } catch {
      return null;
    }
  }
}

/** Reloads at each of `hangUps`, and with `watch` when the file changes. Takes up a renewed certificate in any case. */
async function keepCurrent(
  serving: Serving,
  file: ConfigFile,
  hangUps: AsyncIterable<unknown>,
  watch = false,
): Promise<void> {
  const { gateway } = serving;
  const renewCertificate = certificateRenewer(serving);
  const look = async (): Promise<void> => {
    if (gateway.draining) return;
    const retryDue = !gateway.metrics.lastReloadOk && file.sinceLoadMs >= RETRY_AFTER_MS;
    await (watch && (file.changed() || retryDue) ? reload(serving, file) : renewCertificate());
  };
  const queue: FairQueue = new FairQueue(() => queue.running() === 0);
  const serially = (work: () => Promise<void>): Promise<void> => queue.enter('').then((leave) => work().finally(leave));
  const lookLater = (): unknown => setTimeout(() => serially(look).then(lookLater), LOOK_EVERY_MS).unref();
  lookLater();
  for await (const _ of hangUps) await serially(() => reload(serving, file));
}

/** Applies the file, all or nothing, and logs the outcome. */
async function reload(serving: Serving, file: ConfigFile): Promise<void> {
  const { log, metrics, draining } = serving.gateway;
  if (draining) return log.info('SIGHUP ignored: the gateway is draining');
  try {
    const needRestart = await apply(serving, await file.reload());
    if (needRestart.length > 0) log.warn({ settings: needRestart }, 'some settings need a restart');
    metrics.lastReloadOk = true;
    log.info({ pools: Object.keys(serving.gateway.config.pools) }, 'config reloaded');
  } catch (error) {
    metrics.lastReloadOk = false;
    log.error({ reason: (error as Error).message }, 'config not reloaded');
  }
}

/** Gives the names of the settings that wait for a restart. */
async function apply({ gateway, listener }: Serving, wanted: Config): Promise<string[]> {
  const { tls } = wanted.listen;
  if (tls) readCertificate(tls);
  const { config, needRestart } = withoutRestart(gateway.config, wanted);
  const pools = await gateway.pools.prepare(config);
  try {
    await gateway.tenancy.rules.checkKeepsPlans(config.limits);
    if (gateway.draining) throw new Error('the gateway has begun to drain');
    // The last step that can fail, since it cannot be undone.
    if (tls && config.listen.tls) await listener.renewCertificate(tls);
  } catch (error) {
    pools.discard();
    throw error;
  }
  await gateway.reconfigure(config, pools);
  return needRestart;
}

/** Gives a function that never rejects, and that logs a lasting fault once. */
function certificateRenewer({ gateway, listener }: Serving): () => Promise<void> {
  let lastReason: string | undefined;
  return async () => {
    const { tls } = gateway.config.listen;
    try {
      if (tls && (await listener.renewCertificate(tls))) gateway.log.info('certificate renewed');
      lastReason = undefined;
    } catch (error) {
      const reason = (error as Error).message;
      if (reason !== lastReason) gateway.log.warn({ reason }, 'certificate not renewed');
      lastReason = reason;
    }
  };
}

/** The settings that a running gateway cannot change, by their names in the file. */
function restartOnly({ listen, admin, redis, demo, session }: Config): Record<string, unknown> {
  return {
    'listen.host': listen.host,
    'listen.port': listen.port,
    'listen.tls': listen.tls !== undefined,
    'admin.host': admin.host,
    'admin.port': admin.port,
    'redis.url': redis.url,
    'redis.whenDown': redis.whenDown,
    'redis.keyPrefix': redis.keyPrefix,
    'redis.forgetful': redis.forgetful,
    'session.voiceModel': session.voiceModel,
    demo,
  };
}

/** Gives what can be taken from `wanted` without a restart, and names the settings that differ and cannot. */
function withoutRestart(running: Config, wanted: Config): { config: Config; needRestart: string[] } {
  const [now, asked] = [restartOnly(running), restartOnly(wanted)];
  const { listen, admin, redis, demo, session } = running;
  return {
    config: {
      ...wanted,
      listen: { ...listen, tls: listen.tls && (wanted.listen.tls ?? listen.tls) },
      admin,
      redis,
      demo,
      session: { ...wanted.session, voiceModel: session.voiceModel },
    },
    needRestart: Object.keys(now).filter((name) => now[name] !== asked[name]),
  };
}
