import type { LimitsConfig } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import type { TenantOverrides } from '../protocol/limits.js';
import type { StoreLink } from '../store/link.js';
import { type Publication, resumedKey } from '../store/store.js';
import { CHECKPOINT_LIFE_MS } from './checkpoints.js';
import type { Limits } from './limits.js';
import { publish, removalExpiry, seenAt } from './notices.js';
import type { Principal } from './tokens.js';

/**
 * A gateway of version 0.1 shows whatever a `tenant:` notice holds, refuses it when it is sent back, and replaces it
 * whole. So that notice has only the fields that it knows, and the rest go in a `terms:` notice, which it ignores.
 */
const FIRST_FIELDS = new Set([
  ...['streams', 'streamsPerMinute', 'maxSessionSeconds', 'maxBufferedMiB', 'audioSecondsPerMonth'],
  ...['pools', 'suspended'],
]);
const overrideKeys = (tenant: string): [string, string] => [`tenant:${tenant}`, `terms:${tenant}`];

const own = <T>(record: Readonly<Record<string, T>>, name: string | undefined): T | undefined =>
  name !== undefined && Object.hasOwn(record, name) ? record[name] : undefined;

export interface Revocation {
  readonly id: string;
  readonly atMs: number;
  /** It is how an API key was deleted. */
  readonly ofKey: boolean;
}

/** For good, since a token's expiry is not known here. */
export const revocationNotice = (id: string, ofKey: boolean): Publication => ({
  key: `revoked:${id}`,
  value: ofKey ? 'key' : '',
  expiresAtMs: null,
});

export function overrideNotices(tenant: string, overrides: TenantOverrides): Publication[] {
  return overrideKeys(tenant).map((key, index) => {
    const fields = Object.entries(overrides).filter(([name]) => FIRST_FIELDS.has(name) === (index === 0));
    return {
      key,
      value: JSON.stringify(Object.fromEntries(fields)),
      expiresAtMs: fields.length > 0 ? null : removalExpiry(),
    };
  });
}

/**
 * What the config file and the admins have decided. Every reading comes from this gateway's copy of the store's
 * notices, so it costs no round trip and holds through an outage. A change rejects unless the store has it.
 */
export class Rules {
  readonly #link: StoreLink;
  #config: LimitsConfig;

  constructor(link: StoreLink, config: LimitsConfig) {
    this.#link = link;
    this.#config = config;
  }

  configure(config: LimitsConfig): void {
    this.#config = config;
  }

  get plans(): LimitsConfig['plans'] {
    return this.#config.plans;
  }

  /** Those that the config file or an admin has set anything for. */
  tenants(): string[] {
    const notices = overrideKeys('').flatMap((prefix) => this.#link.noticesUnder(prefix));
    const overridden = notices.filter(({ value }) => value !== '{}').map(({ key }) => key.slice(key.indexOf(':') + 1));
    return [...new Set([...Object.keys(this.#config.tenants), ...overridden])];
  }

  overridesOf(tenant: string): TenantOverrides {
    const [first, later] = overrideKeys(tenant).map((key) => JSON.parse(this.#link.notice(key)?.value ?? '{}'));
    return { ...first, ...later };
  }

  /** When its overrides last changed, or 0. */
  overriddenAtMs(tenant: string): number {
    return Math.max(...overrideKeys(tenant).map((key) => seenAt(this.#link, key)));
  }

  /** A plan that an admin chose, and that has since left the config file, counts as none. */
  limitsOf(tenant: string): Limits {
    const { plan: chosen, suspended: _, ...overrides } = this.overridesOf(tenant);
    const { plan: configured, ...fromFile } = own(this.#config.tenants, tenant) ?? {};
    const plan = own(this.plans, chosen) ? chosen : configured;
    return { ...this.#config.default, ...own(this.plans, plan), ...fromFile, ...overrides, ...(plan && { plan }) };
  }

  /** Plans that admins have chosen, and that the config file lacks. */
  missingPlans(): string[] {
    const chosen = new Set(this.tenants().flatMap((tenant) => this.overridesOf(tenant).plan ?? []));
    return [...chosen].filter((plan) => !own(this.plans, plan));
  }

  mayUse(tenant: string, pool: string): boolean {
    return this.limitsOf(tenant).pools?.includes(pool) ?? true;
  }

  checkMayUse(tenant: string, pool: string): void {
    if (this.mayUse(tenant, pool)) return;
    throw new BelayError('POOL_NOT_ALLOWED', `the tenant may not use the pool "${pool}"`);
  }

  revocations(): Revocation[] {
    const notices = this.#link.noticesUnder('revoked:');
    return notices.map(({ key, value, atMs }) => ({ id: key.slice('revoked:'.length), atMs, ofKey: value === 'key' }));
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
    return publish(this.#link, () => overrideNotices(tenant, overrides));
  }

  /** Changes the overrides that are given, removes those given as null, and keeps the rest. */
  amend(tenant: string, changes: Readonly<Record<string, unknown>>): Promise<void> {
    return publish(this.#link, () => {
      const fields = Object.entries({ ...this.overridesOf(tenant), ...changes }).filter(([, value]) => value !== null);
      const notices = overrideNotices(tenant, Object.fromEntries(fields));
      return notices.map((notice) => ({ ...notice, seenAtMs: seenAt(this.#link, notice.key) }));
    });
  }

  revoke(tokenId: string): Promise<void> {
    return publish(this.#link, () => [revocationNotice(tokenId, false)]);
  }

  /** It is remembered for longer than the session's last checkpoint lives, so that it cannot be resumed. */
  endSession(sessionId: string): Promise<void> {
    const expiresAtMs = Date.now() + 2 * CHECKPOINT_LIFE_MS;
    return publish(this.#link, () => [{ key: `ended:${sessionId}`, value: '', expiresAtMs }]);
  }
}
