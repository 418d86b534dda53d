import { isIP } from 'node:net';
import { Redis, type RedisOptions } from 'ioredis';

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

/** Options for ioredis. A cluster's URL gives `nodes` to start from as well. */
export type Address = Omit<RedisOptions, 'replyMapping'> & { readonly nodes?: readonly Endpoint[] };

// ioredis reads a URL with one host. Belay's own forms add a mode, a list of hosts and a master's name to that.
const SHAPE =
  /^redis(?<tls>s)?(?:\+(?<mode>sentinel|cluster))?:\/\/(?<login>[^/?#]*@)?(?<hosts>[^/?#@]+)(?<path>\/[^?#]*)?(?<query>\?[^#]*)?$/;
const SENTINEL_OPTIONS = ['sentinelUsername', 'sentinelPassword'];

/** Its error never quotes the URL, which may hold a password. */
export function parseRedisUrl(text: string): Address {
  try {
    return parse(text.trim());
  } catch {
    throw new Error(
      'the Redis URL is not valid: write redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB], ' +
        'redis[s]+sentinel://[USER:PASSWORD@]HOST[:PORT],.../MASTER[/DB] or ' +
        'redis[s]+cluster://[USER:PASSWORD@]HOST[:PORT],..., with the password percent-encoded',
    );
  }
}

function parse(text: string): Address {
  const { tls, mode, login = '', hosts = '', path = '', query } = SHAPE.exec(text)?.groups ?? {};
  const sentinel = mode === 'sentinel';
  const segments = path.split('/').filter(Boolean).map(decodeURIComponent);
  const name = sentinel ? segments.shift() : undefined;
  const options = Object.fromEntries(new URLSearchParams(query));
  const wellFormed =
    (mode ? /^[^,]+(,[^,]+)*$/ : /^[^,]+$/).test(hosts) &&
    (!sentinel || name) &&
    (mode === 'cluster' ? /^0?$/ : /^\d*$/).test(segments.join('/')) &&
    Object.keys(options).every((option) => sentinel && SENTINEL_OPTIONS.includes(option));
  if (!wellFormed) throw new SyntaxError();

  const defaults = { lazyConnect: true, port: sentinel ? 26_379 : 6379 };
  const servers = hosts.split(',').map((host) => new Redis(`redis://${login}${host}`, defaults).options);
  const endpoints = servers.map(({ host, port }) => ({ host, port }) as Endpoint);
  const [{ host, port }] = endpoints as [Endpoint];
  const common = {
    db: Number(segments[0] ?? 0),
    username: servers[0]?.username || undefined,
    password: servers[0]?.password || undefined,
  };
  if (sentinel) {
    const secure = tls && { tls: {}, sentinelTLS: {}, enableTLSForSentinelMode: true };
    return { ...common, ...options, name, sentinels: endpoints, ...secure };
  }
  // Node sends no server name unless asked, and hosted services route by it.
  const secure = tls && { tls: isIP(host) ? {} : { servername: host } };
  return { ...common, host, port, ...secure, ...(mode && { nodes: endpoints }) };
}
