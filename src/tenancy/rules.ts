import type { LimitsConfig } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import type { TenantLimits, TenantOverrides } from '../protocol/limits.js';
import type { StoreLink } from '../store/link.js';
import { resumedKey } from '../store/store.js';
import { CHECKPOINT_LIFE_MS } from './checkpoints.js';
import type { Limits } from './limits.js';
import { answerOrRefuse } from './refusals.js';
import type { Principal } from './tokens.js';

/** Removed overrides leave a mark, or a gateway that missed the removal would restore them. */
const REMOVAL_MEMORY_MS = 30 * 86_400_000;

/**
 * What the config file and the admins have decided. Every reading comes from this gateway's copy of the store's
 * notices, so it costs no round trip and holds through an outage. A change rejects unless the store has it.
 */
export class Rules {
  readonly #link: StoreLink;
  readonly #defaults: Limits;
  readonly #fromFile: ReadonlyMap<string, TenantLimits>;

  constructor(link: StoreLink, config: LimitsConfig) {
    this.#link = link;
    this.#defaults = config.default;
    this.#fromFile = new Map(Object.entries(config.tenants));
  }

  overridesOf(tenant: string): TenantOverrides {
    return JSON.parse(this.#link.notice(`tenant:${tenant}`)?.value ?? '{}');
  }

  limitsOf(tenant: string): Limits {
    const { suspended: _, ...overrides } = this.overridesOf(tenant);
    return { ...this.#defaults, ...this.#fromFile.get(tenant), ...overrides };
  }

  mayUse(tenant: string, pool: string): boolean {
    return this.limitsOf(tenant).pools?.includes(pool) ?? true;
  }

  revocationOf({ tokenIds }: Principal): BelayError | undefined {
    const revoked = tokenIds.some((id) => this.#link.notice(`revoked:${id}`));
    return revoked ? new BelayError('REVOKED', 'the token has been revoked') : undefined;
  }

  suspensionOf({ tenant }: Principal): BelayError | undefined {
    const { suspended } = this.overridesOf(tenant);
    return suspended ? new BelayError('TENANT_SUSPENDED', 'the tenant is suspended') : undefined;
  }

  wasEnded(sessionId: string): boolean {
    return this.#link.notice(`ended:${sessionId}`) !== undefined;
  }

  latestEpoch(sessionId: string): number {
    return Number(this.#link.notice(resumedKey(sessionId))?.value ?? 0);
  }

  /** Replaces all of the tenant's overrides. */
  override(tenant: string, overrides: TenantOverrides): Promise<void> {
    const removed = Object.keys(overrides).length === 0;
    return this.#publish(`tenant:${tenant}`, JSON.stringify(overrides), removed ? REMOVAL_MEMORY_MS : null);
  }

  /** For good, since the token's expiry is not known here. */
  revoke(tokenId: string): Promise<void> {
    return this.#publish(`revoked:${tokenId}`, '', null);
  }

  /** It is remembered for longer than the session's last checkpoint lives, so that it cannot be resumed. */
  endSession(sessionId: string): Promise<void> {
    return this.#publish(`ended:${sessionId}`, '', 2 * CHECKPOINT_LIFE_MS);
  }

  async #publish(key: string, value: string, lifeMs: number | null): Promise<void> {
    const expiresAtMs = lifeMs === null ? null : Date.now() + lifeMs;
    answerOrRefuse(await this.#link.ask((store) => store.publish([{ key, value, expiresAtMs }])));
    await this.#link.refresh();
  }
}
