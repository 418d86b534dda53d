// How many cores an engine has, and how it divides them among decodes.
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, statSync, utimesSync } from 'node:fs';
import { availableParallelism, hostname, tmpdir } from 'node:os';
import { join } from 'node:path';

/** Further threads shorten a decode very little, since much of it is small steps in sequence. */
const MAX_THREADS = 4;

export interface CoreFlags {
  readonly cores?: number | undefined;
  readonly threads?: number | undefined;
}

export interface CorePlan {
  /** May be fractional, as a container's share is. */
  readonly cores: number;
  readonly jobsAtOnce: number;
  /** The most threads that work on one decode. All but one are helpers, which the decodes in progress share. */
  readonly threads: number;
}

interface ModelTraits {
  /** One copy of it can run several decodes at once. */
  readonly concurrent: boolean;
  /** It gains enough from more cores to use all of them by default. */
  readonly takesAll: boolean;
}

export function planCores(flags: CoreFlags, { concurrent, takesAll }: ModelTraits, usable = usableCores()): CorePlan {
  const allowed = Math.min(flags.cores ?? flags.threads ?? (takesAll ? usable : 1), usable);
  const whole = Math.max(1, Math.round(allowed));
  const threads = flags.threads ?? Math.min(whole, MAX_THREADS);
  const jobsAtOnce = concurrent ? whole : 1;
  return { cores: Math.min(allowed, Math.max(jobsAtOnce, threads)), jobsAtOnce, threads };
}

/** As `planCores`, but engines that default to the same cores share them: the plan changes as they start and stop. */
export function claimCores(flags: CoreFlags, traits: ModelTraits): CorePlan {
  const usable = usableCores();
  const plan = planCores(flags, traits, usable);
  if (!traits.takesAll || flags.cores || flags.threads) return plan;
  // An engine that is pinned to other cores, or has a quota of its own, takes nothing from this one.
  const affinity = /^Cpus_allowed:.*/m.exec(textOf('/proc/self/status'))?.[0];
  const quotaGroup = usable < availableParallelism() ? textOf('/proc/self/cgroup') : '';
  countEngines(`${affinity} ${quotaGroup}`, (engines) => {
    Object.assign(plan, planCores(flags, traits, usable / engines));
  });
  return plan;
}

const textOf = (path: string): string => (existsSync(path) ? readFileSync(path, 'utf8') : '');

/**
 * The cores in the process's affinity, or its control group's quota if that is less. Node 20 sees only the affinity.
 */
export function usableCores(root = '/'): number {
  const read = (...path: string[]): string => textOf(join(root, ...path));
  const quotas = [...read('proc/self/cgroup').matchAll(/^\d+:(|(?:\S+,)?cpu(?:,\S+)?):(.*)$/gm)].flatMap(
    ([, controllers = '', group = '']) =>
      // Any ancestor's quota binds it. In a container, the group itself may be mounted as the root.
      group.split('/').map((_, depth, names) => {
        const file = (name: string): string => read('sys/fs/cgroup', controllers, ...names.slice(0, depth + 1), name);
        const [quota, period] = controllers
          ? [file('cpu.cfs_quota_us'), file('cpu.cfs_period_us')]
          : file('cpu.max').split(' ');
        return Number(quota) / Number(period);
      }),
  );
  // No quota is written as `max` or as -1.
  return Math.min(availableParallelism(), ...quotas.filter((quota) => quota > 0));
}

// Engines that default to the same cores must divide them. To be counted, each keeps a heartbeat fresh in a folder that
// they all share. A heartbeat is an empty folder, so neither making nor removing one can harm a file.

const COUNT_EVERY_MS = 500;
/** An engine that was killed or frozen stops counting after this long. */
const STALE_MS = 5000;

/** Tells `counted`, now and from then on, how many of this user's engines have named these `cores`, with this one. */
function countEngines(cores: string, counted: (engines: number) => void): void {
  const group = createHash('sha256').update(`${hostname()} ${process.getuid?.()} ${cores}`).digest('hex');
  const folder = join(tmpdir(), `belay-engines-${group.slice(0, 12)}`);
  const own = join(folder, randomUUID());
  const count = (): void => {
    const now = new Date();
    mkdirSync(own, { recursive: true });
    utimesSync(own, now, now);
    const heartbeats = readdirSync(folder).map((name) => join(folder, name));
    const stale = heartbeats.filter((heartbeat) => Math.abs(now.getTime() - statSync(heartbeat).mtimeMs) > STALE_MS);
    counted(heartbeats.length - stale.length);
    for (const heartbeat of stale) rmdirSync(heartbeat);
  };
  attempt(count);
  setInterval(() => attempt(count), COUNT_EVERY_MS).unref();
  process.once('exit', () => attempt(() => rmdirSync(own)));
}

function attempt(step: () => void): void {
  try {
    step();
  } catch {
    // Another engine has just removed a heartbeat, or the file system is read-only. The last count stands.
  }
}
