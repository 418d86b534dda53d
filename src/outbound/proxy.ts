// HTTPS_PROXY, HTTP_PROXY and NO_PROXY, which Node itself ignores. undici's EnvHttpProxyAgent has the same rules, but
// cannot choose a proxy by a URL's name and then ask it for an address that was checked.
import type { LookupAddress } from 'node:dns';
import { callbackify } from 'node:util';
import type { Dispatcher } from 'undici';

/** The proxy for one URL, or '' if it has none. */
export function proxyFor({ protocol, hostname, port }: URL, env: NodeJS.ProcessEnv): string {
  const secure = protocol === 'https:';
  const names = [hostname, `${hostname}:${port || (secure ? 443 : 80)}`];
  const exempt = setting(env, 'NO_PROXY')
    .toLowerCase()
    .split(/[,\s]+/)
    .map((entry) => entry.replace(/^\*?\./, ''))
    .some((entry) => entry === '*' || (entry !== '' && names.some((name) => `.${name}`.endsWith(`.${entry}`))));
  if (exempt) return '';
  return (secure && proxyAddress(env, 'HTTPS_PROXY')) || proxyAddress(env, 'HTTP_PROXY');
}

const setting = (env: NodeJS.ProcessEnv, name: string): string => env[name.toLowerCase()] || env[name] || '';

/** As with curl, the scheme may be left out. */
function proxyAddress(env: NodeJS.ProcessEnv, name: string): string {
  const value = setting(env, name).trim();
  if (value === '') return '';
  const address = value.includes('://') ? value : `http://${value}`;
  // The value may hold a password, so the message does not repeat it.
  if (!URL.canParse(address)) throw new Error(`${name} is not an address like http://proxy.example.com:3128`);
  return address;
}

/** Connects through `proxy` or, if that is '', directly. With `addresses`, no name is resolved. */
export async function dispatcherFor(proxy: string, idleMs: number, addresses?: LookupAddress[]): Promise<Dispatcher> {
  // Loaded on first use, as most processes never call out.
  const { Agent, Pool, ProxyAgent } = await import('undici');
  const timeouts = { connectTimeout: idleMs, headersTimeout: idleMs, bodyTimeout: idleMs };
  const lookup = addresses && callbackify(async (_name: string, _options: unknown) => addresses);
  if (!proxy) return new Agent({ ...timeouts, connect: { lookup, autoSelectFamily: true } });
  const factory = (origin: string | URL, options: object): Dispatcher => new Pool(origin, { ...options, ...timeouts });
  // Proxies such as Squid allow a tunnel only to port 443, so plain HTTP is forwarded instead.
  return new ProxyAgent({ uri: proxy, proxyTunnel: false, factory, clientFactory: factory });
}
