import { type CryptoKey, createRemoteJWKSet, customFetch, errors, type JWSHeaderParameters } from 'jose';
import type { IssuerConfig } from '../config/schema.js';
import { dispatcherFor, proxyFor } from '../outbound/proxy.js';
import { BelayError } from '../protocol/errors.js';
import { within } from '../store/deadline.js';
import type { Logger } from '../telemetry/logger.js';

/** How long keys are believed without word from their issuer, which may have withdrawn one. */
const MAX_AGE_MS = 24 * 3_600_000;
/** Anyone can send a token with an unknown key, so those cause at most one fetch in this time. */
const COOLDOWN_MS = 2000;
const WAIT_MS = 1500;
const FETCH_IDLE_MS = 10_000;

/**
 * An outside issuer's signing keys. The last ones are kept while the issuer is down. jose holds them, and this decides
 * when to fetch, so that no token waits for long.
 */
export class IssuerKeys {
  readonly #issuer: string;
  readonly #logger: Logger;
  readonly #remote: ReturnType<typeof createRemoteJWKSet>;
  #demandedAtMs = Number.NEGATIVE_INFINITY;
  #failing = false;
  #attempt: Promise<void> | undefined;

  constructor({ issuer, jwksUrl }: IssuerConfig, logger: Logger) {
    this.#issuer = issuer;
    this.#logger = logger;
    this.#remote = createRemoteJWKSet(new URL(jwksUrl), {
      cacheMaxAge: MAX_AGE_MS,
      // Otherwise jose would fetch for an unknown key by itself, and make the token wait for that.
      cooldownDuration: Infinity,
      [customFetch]: async (url, init) => {
        const { fetch } = await import('undici');
        const dispatcher = await dispatcherFor(proxyFor(new URL(url), process.env), FETCH_IDLE_MS);
        // undici has a Headers class of its own, so they are passed as pairs. `close` waits for the body to end.
        const fetched = fetch(url, { ...init, headers: [...init.headers], dispatcher }) as Promise<Response>;
        const response = await fetched.finally(() => void dispatcher.close());
        if (!response.ok) return response;
        // jose would let an empty set replace the keys in use.
        const copy = response.clone().json() as Promise<{ keys?: unknown[] } | null>;
        const set = await copy.catch(() => null);
        if (set?.keys?.length === 0) throw new Error('the key set is empty');
        return response;
      },
    });
  }

  /** Fetches the keys and counts them, or rejects with the cause. */
  async refresh(): Promise<number> {
    await this.#remote.reload();
    return this.#remote.jwks()?.keys.length ?? 0;
  }

  /** Does nothing if a fetch is under way. A failure is logged. */
  refreshInBackground(): void {
    const settle = (error?: Error): void => {
      this.#attempt = undefined;
      this.#failing = error !== undefined;
      const cause = error?.cause instanceof Error ? error.cause.message : error?.message;
      if (error) this.#logger.warn({ issuer: this.#issuer, cause }, "cannot fetch an issuer's signing keys");
    };
    this.#attempt ??= this.refresh().then(() => settle(), settle);
  }

  async keyFor(header: JWSHeaderParameters): Promise<CryptoKey> {
    const known = await this.#lookUp(header);
    if (known) return known;

    if (!this.#attempt && Date.now() - this.#demandedAtMs >= COOLDOWN_MS) {
      this.#demandedAtMs = Date.now();
      this.refreshInBackground();
    }
    if (this.#attempt) await within(WAIT_MS, this.#attempt);
    const fetched = await this.#lookUp(header);
    if (fetched) return fetched;
    if (!this.#failing && !this.#attempt) throw new errors.JWKSNoMatchingKey();
    throw new BelayError('KEYS_UNAVAILABLE', "the signing keys of the token's issuer are out of reach", 5);
  }

  async #lookUp(header: JWSHeaderParameters): Promise<CryptoKey | undefined> {
    if (!this.#remote.fresh) return undefined;
    try {
      return await this.#remote(header);
    } catch (error) {
      if (error instanceof errors.JWKSNoMatchingKey) return undefined;
      throw error;
    }
  }
}
