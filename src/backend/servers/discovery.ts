import dns from 'node:dns/promises';
import { isIPv6 } from 'node:net';
import type { Logger } from '../../telemetry/logger.js';

const EVERY_MS = 2000;

/** Gives a function that finds the URLs of the backends at `NAME:PORT`, and rejects when the name has no address. */
export function backendsAt(nameAndPort: string): () => Promise<string[]> {
  const [name = '', port] = nameAndPort.split(':');
  // Unlike `lookup`, a resolver does not tie up one of the four threads that file reads and crypto share.
  const resolver = new dns.Resolver({ timeout: 1000, tries: 2 });
  resolver.setServers(dns.getServers());
  let resolverKnowsName = false;
  return async () => {
    let addresses: string[];
    try {
      addresses = await resolver.resolve4(name).catch((error) => {
        if (error.code !== dns.NODATA) throw error;
        return resolver.resolve6(name);
      });
      resolverKnowsName = true;
    } catch (error) {
      if (resolverKnowsName) throw error;
      // Only the system knows search domains and /etc/hosts.
      addresses = (await dns.lookup(name, { all: true })).map(({ address }) => address);
    }
    // A pod with an address in each family is still one backend.
    const v4 = addresses.filter((address) => !isIPv6(address));
    const hosts = v4.length > 0 ? v4 : addresses.map((address) => `[${address}]`);
    return hosts.sort().map((host) => `ws://${host}:${port}`);
  };
}

/**
 * Follows a DNS name, such as a headless Service's, until the signal fires. A failed or empty answer leaves the last
 * list standing. Resolves after the first attempt, whatever came of it.
 */
export function follow(at: string, found: (urls: string[]) => void, logger: Logger, stop: AbortSignal): Promise<void> {
  const [name] = at.split(':');
  const resolve = backendsAt(at);
  let failing = false;
  async function look(): Promise<void> {
    try {
      const urls = await resolve();
      failing = false;
      if (!stop.aborted) found(urls);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (!failing) logger.warn({ name, code }, 'DNS gave no backends: keeping the last list');
      failing = true;
    }
    setTimeout(() => stop.aborted || look(), EVERY_MS).unref();
  }
  return look();
}
