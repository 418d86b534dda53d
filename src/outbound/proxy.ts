import type { Dispatcher, RequestInit, Response } from 'undici';

export type Fetch = (url: string | URL, init?: RequestInit) => Promise<Response>;

/** A `fetch` that follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY, which Node's own ignores. */
export function createProxyFetch(env: NodeJS.ProcessEnv = process.env): Fetch {
  let dispatcher: Dispatcher | undefined;
  return async (url, init) => {
    // Loaded on first use, as most processes never call out.
    const { EnvHttpProxyAgent, fetch } = await import('undici');
    dispatcher ??= new EnvHttpProxyAgent({
      httpProxy: proxyAddress(env, 'HTTP_PROXY'),
      httpsProxy: proxyAddress(env, 'HTTPS_PROXY'),
      noProxy: setting(env, 'NO_PROXY'),
      // Proxies such as Squid allow a tunnel only to port 443, so plain HTTP is forwarded instead.
      proxyTunnel: false,
    });
    return fetch(url, { ...init, dispatcher });
  };
}

/** The proxy for one URL, by the same rules, or '' if it has none. For a caller that dials an address in the name's place. */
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
