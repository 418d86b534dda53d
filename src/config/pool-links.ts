/** The keys by which a pool names an offline pool that does part of its work. */
const LINKS = ['secondPass', 'fallback', 'files'] as const;
type Link = (typeof LINKS)[number];

export type Runtime = 'streaming' | 'offline';

type LinkedPool = { readonly runtime?: Runtime | undefined } & { readonly [key in Link]?: string | undefined };
type LinkedPools = Readonly<Record<string, LinkedPool>>;

interface BadLink {
  readonly path: ['pools', string, Link];
  readonly message: string;
}

/** `announced` gives what a pool's engines have said of their runtime, which the file alone does not tell. */
export function badPoolLinks(pools: LinkedPools, announced?: (name: string) => Runtime | undefined): BadLink[] {
  const runtimeOf = (name: string): Runtime | undefined => pools[name]?.runtime ?? announced?.(name);
  const fault = (name: string, link: Link, target: string): string | undefined => {
    if (target === name) return 'a pool cannot name itself: name an offline pool';
    if (!Object.hasOwn(pools, target)) {
      return `no pool is named "${target}": expected an offline pool, of ${Object.keys(pools).join(', ')}`;
    }
    if (runtimeOf(target) === 'streaming' || hasStreamingLink(pools[target])) {
      return `"${target}" is a streaming pool: name an offline pool`;
    }
    if (link !== 'files' && runtimeOf(name) === 'offline') {
      return `"${name}" is an offline pool, and only a streaming pool can have a ${link}`;
    }
    return undefined;
  };
  return Object.entries(pools).flatMap(([name, pool]) =>
    LINKS.flatMap((link): BadLink[] => {
      const target = pool[link];
      const message = target === undefined ? undefined : fault(name, link, target);
      return message ? [{ path: ['pools', name, link], message }] : [];
    }),
  );
}

/** The runtime that the file gives a pool, in its own key or by its links. Undefined leaves it to the backends. */
export function configuredRuntime(pools: LinkedPools, name: string): Runtime | undefined {
  const pool = pools[name];
  if (pool?.runtime) return pool.runtime;
  if (hasStreamingLink(pool)) return 'streaming';
  return Object.values(pools).some((other) => LINKS.some((link) => other[link] === name)) ? 'offline' : undefined;
}

function hasStreamingLink(pool: LinkedPool | undefined): boolean {
  return pool?.runtime !== 'offline' && (pool?.secondPass ?? pool?.fallback) !== undefined;
}
