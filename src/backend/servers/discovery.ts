import dns from 'node:dns/promises';
import { isIPv6 } from 'node:net';
import type { Logger } from '../../telemetry/logger.js';

const EVERY_MS = 2000;

/** Follows a DNS name, such as a headless Service's. A failed or empty answer leaves the last list standing. */
export class Discovery {
  readonly #host: string;
  readonly #port: string;
  readonly #logger: Logger;
  // Unlike `lookup`, a resolver does not tie up one of the four threads that file reads and crypto share.
  readonly #resolver = new dns.Resolver({ timeout: 1000, tries: 2 });
  #resolverKnowsName = false;
  #failing = false;
  #stopped = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(nameAndPort: string, logger: Logger) {
    [this.#host, this.#port] = nameAndPort.split(':') as [string, string];
    this.#logger = logger;
    this.#resolver.setServers(dns.getServers());
  }

  /** Resolves after the first attempt, whatever came of it. */
  async follow(found: (urls: string[]) => void): Promise<void> {
    try {
      const urls = await this.resolve();
      this.#failing = false;
      if (!this.#stopped) found(urls);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (!this.#failing) this.#logger.warn({ name: this.#host, code }, 'DNS gave no backends: keeping the last list');
      this.#failing = true;
    }
    if (!this.#stopped) this.#timer = setTimeout(() => this.follow(found), EVERY_MS).unref();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  /** Rejects when the name has no address. */
  async resolve(): Promise<string[]> {
    const addresses = await this.#addresses();
    // A pod with an address in each family is still one backend.
    const v4 = addresses.filter((address) => !isIPv6(address));
    const hosts = v4.length > 0 ? v4 : addresses.map((address) => `[${address}]`);
    return hosts.sort().map((host) => `ws://${host}:${this.#port}`);
  }

  async #addresses(): Promise<string[]> {
    try {
      const addresses = await this.#resolver.resolve4(this.#host).catch((error) => {
        if (error.code !== dns.NODATA) throw error;
        return this.#resolver.resolve6(this.#host);
      });
      this.#resolverKnowsName = true;
      return addresses;
    } catch (error) {
      if (this.#resolverKnowsName) throw error;
      // Only the system knows search domains and /etc/hosts.
      return (await dns.lookup(this.#host, { all: true })).map(({ address }) => address);
    }
  }
}
