import { runCanary } from '../../backend/canary/canary.js';
import { type CanarySpec, canaryClip } from '../../backend/canary/spec.js';
import { backendId } from '../../backend/servers/backend.js';
import { backendsAt } from '../../backend/servers/discovery.js';
import { dialSocket } from '../../backend/wire/dial.js';
import { loadConfig } from '../../config/load.js';
import { badPoolLinks, configuredRuntime, type Runtime } from '../../config/pool-links.js';
import type { Config } from '../../config/schema.js';
import { readCertificate } from '../../edge/server.js';
import { describeModel, type ModelIdentity, sameModel } from '../../models/identity.js';
import { RULES_LOST, StoreLink } from '../../store/link.js';
import { checkRedis, openStore } from '../../store/open.js';
import { createLogger } from '../../telemetry/logger.js';
import { IssuerKeys } from '../../tenancy/issuer-keys.js';
import { describeMissingPlans, Rules } from '../../tenancy/rules.js';
import { readSecrets } from '../../tenancy/secrets.js';

const logger = createLogger('doctor', 'silent');

interface Finding {
  readonly subject: string;
  readonly passed: boolean;
  readonly detail: string;
}

/** Prints a line for each thing that a gateway with this config depends on. Throws if any of them failed. */
export async function checkConfig(file: string): Promise<void> {
  const { redis, auth, listen, pools, limits } = loadConfig(file);
  const { tls } = listen;
  const checks = [
    check('secret', () => (readSecrets(process.env).previous ? 'set, with a previous one' : 'set')),
    check('redis', () => checkRedis(redis)),
    checkRules(redis, limits),
    ...auth.issuers.map((issuer) =>
      check(`issuer ${issuer.issuer}`, async () => `signing keys: ${await new IssuerKeys(issuer, logger).refresh()}`),
    ),
    ...(tls ? [check('tls', () => checkTls(tls))] : []),
    checkPools(pools),
  ];

  const failed: string[] = [];
  for (const pending of checks) {
    for (const { subject, passed, detail } of [await pending].flat()) {
      console.log(`${passed ? 'ok  ' : 'FAIL'}  ${subject}: ${detail}`);
      if (!passed) failed.push(subject);
    }
  }
  if (failed.length > 0) throw new Error(`mend what is marked FAIL above: ${failed.join('; ')}`);
}

const failure = (subject: string, detail: string): Finding => ({ subject, passed: false, detail });

const reasonOf = ({ message, cause }: Error): string =>
  cause instanceof Error ? `${message} (${cause.message})` : message;

async function check(subject: string, work: () => string | Promise<string>): Promise<Finding> {
  try {
    return { subject, passed: true, detail: await work() };
  } catch (error) {
    return failure(subject, reasonOf(error as Error));
  }
}

/** Finds nothing where there is no Redis to read, which the check of Redis reports. */
async function checkRules(redis: Config['redis'], limits: Config['limits']): Promise<Finding[]> {
  const store = redis.url === undefined ? undefined : await openStore(redis).catch(() => undefined);
  if (!store) return [];
  const link = new StoreLink(store, logger);
  await link.start();
  const { reachable, whole } = link;
  const missing = new Rules(link, limits).missingPlans();
  await link.close();
  if (!reachable) return [];
  const fault = whole ? missing.length > 0 && describeMissingPlans(missing) : RULES_LOST;
  return [{ subject: 'rules', passed: !fault, detail: fault || "whole, and every tenant's plan exists" }];
}

function checkTls(tls: { certFile: string; keyFile: string }): string {
  readCertificate(tls);
  return 'the key fits the certificate';
}

async function checkPools(pools: Config['pools']): Promise<Finding[]> {
  const announced = new Map<string, Runtime>();
  const checks = Object.entries(pools).map(async ([name, pool]) => {
    const subject = `pool ${name}`;
    const configured = configuredRuntime(pools, name);
    const runtime: CanarySpec['runtime'] = (said) => {
      const heard = said ?? configured ?? 'streaming';
      if (!announced.has(name) || heard === configured) announced.set(name, heard);
      return configured ?? announced.get(name) ?? heard;
    };
    try {
      const spec = { pool, clip: await canaryClip(pool), runtime };
      const urls = pool.dns ? await backendsAt(pool.dns)() : (pool.backends ?? []);
      const models: ModelIdentity[] = [];
      const found = await Promise.all(
        urls.map((url) => check(`${subject}, ${backendId(url)}`, () => checkBackend(url, spec, models))),
      );
      const distinct = models.filter((model, index) => models.findIndex((each) => sameModel(each, model)) === index);
      const detail = `its backends run ${distinct.map(describeModel).join(' and ')}: give each model a pool of its own`;
      return distinct.length > 1 ? [...found, failure(subject, detail)] : found;
    } catch (error) {
      return failure(subject, reasonOf(error as Error));
    }
  });
  const findings = (await Promise.all(checks)).flat();
  const links = badPoolLinks(pools, (name) => announced.get(name));
  return [...findings, ...links.map(({ path, message }) => failure(path.join('.'), message))];
}

/** Adds the backend's model to `models`. */
async function checkBackend(url: string, spec: CanarySpec, models: ModelIdentity[]): Promise<string> {
  const { profile, lagMs } = await runCanary(dialSocket(url), spec);
  if (profile.announced) models.push(profile.announced);
  const speed = `${Math.ceil(lagMs)} ms for ${profile.runtime === 'offline' ? 'an offline job' : 'a chunk'}`;
  return `${profile.flavour.name}, ${profile.capacity} slots, ${speed}${spec.clip ? ', and it hears the canary' : ''}`;
}
