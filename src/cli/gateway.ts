// `belay gateway`: runs a gateway, and keeps it in step with its config file and its certificate.
import { readFile } from 'node:fs/promises';
import { loadConfig, loadConfigInThread } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { readCertificate } from '../edge/server.js';
import { createLogger } from '../telemetry/logger.js';
import { readSecrets } from '../tenancy/secrets.js';
import { type Serving, serve } from './serve.js';

/** Files are polled, because Kubernetes swaps a link above them, which a watch on the file does not see. */
const LOOK_EVERY_MS = 2000;
/** A watched file may have been refused only because its backends were still starting. */
const RETRY_AFTER_MS = 60_000;

type GatewayFlags = { config: string; watch?: boolean };

/** Serves until a signal comes. `hangUps` has an item for each SIGHUP. */
export async function runGateway(flags: GatewayFlags, hangUps: AsyncIterable<unknown>): Promise<void> {
  const loaded = await textOf(flags.config);
  const config = loadConfig(flags.config);
  const serving = await serve({ config, secrets: readSecrets(process.env), log: createLogger('gateway'), dev: false });
  void keepCurrent(serving, flags, loaded, hangUps);
  await serving.stopped;
}

const textOf = (path: string): Promise<string | null> => readFile(path, 'utf8').catch(() => null);

/**
 * Reloads at each of `hangUps`, and with `watch` when the file's text is no longer what was `loaded`. Takes up a renewed
 * certificate in any case.
 */
async function keepCurrent(
  serving: Serving,
  { config: path, watch }: GatewayFlags,
  loaded: string | null,
  hangUps: AsyncIterable<unknown>,
): Promise<void> {
  const { gateway, listener } = serving;
  const { log, metrics } = gateway;
  let loadedAtMs = 0;
  let seen: string | null = null;
  let certificateFault: string | undefined;

  const reload = async (): Promise<void> => {
    if (gateway.draining) return log.info('SIGHUP ignored: the gateway is draining');
    [loaded, loadedAtMs] = [await textOf(path), performance.now()];
    try {
      const needRestart = await apply(serving, await loadConfigInThread(path));
      if (needRestart.length > 0) log.warn({ settings: needRestart }, 'some settings need a restart');
      metrics.lastReloadOk = true;
      log.info({ pools: Object.keys(gateway.config.pools) }, 'config reloaded');
    } catch (error) {
      metrics.lastReloadOk = false;
      log.error({ reason: (error as Error).message }, 'config not reloaded');
    }
  };

  const look = async (): Promise<void> => {
    if (gateway.draining) return;
    if (watch) {
      const before = seen;
      seen = await textOf(path);
      const retryDue = !metrics.lastReloadOk && performance.now() - loadedAtMs >= RETRY_AFTER_MS;
      // Half a file can be valid, so a change counts once two looks agree on it.
      if ((seen === before && seen !== loaded) || retryDue) return reload();
    }
    const { tls } = gateway.config.listen;
    try {
      if (tls && (await listener.renewCertificate(tls))) log.info('certificate renewed');
      certificateFault = undefined;
    } catch (error) {
      const reason = (error as Error).message;
      if (reason !== certificateFault) log.warn({ reason }, 'certificate not renewed');
      certificateFault = reason;
    }
  };

  // Neither job rejects, and they never overlap.
  let busy = Promise.resolve();
  const serially = (job: () => Promise<void>): Promise<void> => {
    busy = busy.then(job);
    return busy;
  };
  const lookLater = (): unknown => setTimeout(() => serially(look).then(lookLater), LOOK_EVERY_MS).unref();
  lookLater();
  for await (const _ of hangUps) await serially(reload);
}

/** Applies all of `wanted` or none of it, and gives the names of the settings that wait for a restart. */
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

/** Gives what can be taken from `wanted` without a restart, and names the settings that differ and cannot. */
function withoutRestart(running: Config, wanted: Config): { config: Config; needRestart: string[] } {
  const { admin, redis, demo } = running;
  const listen = { ...running.listen, tls: running.listen.tls && (wanted.listen.tls ?? running.listen.tls) };
  const session = { ...wanted.session, voiceModel: running.session.voiceModel };
  const config = { ...wanted, listen, admin, redis, demo, session };
  return { config, needRestart: differences(config, wanted) };
}

/** The settings that differ, by their names in the file, such as `listen.port`. */
function differences(kept: object, wanted: object): string[] {
  return Object.keys({ ...kept, ...wanted }).flatMap((name) => {
    const [one, other] = [Reflect.get(kept, name), Reflect.get(wanted, name)];
    if (one === other) return [];
    return one instanceof Object && other instanceof Object
      ? differences(one, other).map((inner) => `${name}.${inner}`)
      : name;
  });
}
