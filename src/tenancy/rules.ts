import type { LimitsConfig } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import type { TenantOverrides } from '../protocol/tenants.js';
import { type StoreLink, storeUnavailable } from '../store/link.js';
import { type Notice, type Publication, resumedKey } from '../store/store.js';
import { CHECKPOINT_LIFE_MS } from './checkpoints.js';
import type { Principal } from './tokens.js';

const TENANTS_NAMED = 20;
const PUBLISH_ATTEMPTS = 20;

/** What is removed leaves an empty notice for this long, or a gateway that missed the removal would restore it. */
export const removalExpiry = (): number => Date.now() + 30 * 86_400_000;

export const seenAt = (link: StoreLink, key: string): number => link.notice(key)?.atMs ?? 0;

/**
 * Publishes what `compose` gives, and reads it back. If another admin has changed one of those notices in the meantime,
 * it composes again from theirs. It rejects unless the store has the change.
 */
export async function publish(link: StoreLink, compose: () => Publication[]): Promise<void> {
  for (let attempt = 0; attempt < PUBLISH_ATTEMPTS; attempt++) {
    const notices = compose();
    const published = await link.require((store) => store.publish(notices));
    await link.refresh();
    // Until it is read back, this gateway does not enforce it, and could not restore it.
    if (!link.reachable) throw storeUnavailable();
    if (published) return;
  }
  throw new BelayError('CONFLICT', 'others are changing the same thing: try again');
}

/** Version 0.2 kept some of a tenant's overrides in a second notice. It is read, and emptied at the next change. */
const OVERRIDE_KINDS = ['tenant:', 'terms:'];
const overrideKeys = (tenant: string): string[] => OVERRIDE_KINDS.map((kind) => kind + tenant);

const own = <T>(record: Readonly<Record<string, T>>, name: string | undefined): T | undefined =>
  name !== undefined && Object.hasOwn(record, name) ? record[name] : undefined;

/** The limits in force for one tenant. */
export type Limits = LimitsConfig['default'] & { readonly plan?: string | undefined };

/** It never expires, since the token's own expiry is not known here. */
export const revocationNotice = (id: string, ofKey: boolean): Publication => ({
  key: `revoked:${id}`,
  value: ofKey ? 'key' : '',
  expiresAtMs: null,
});

export const superseded = (): BelayError =>
  new BelayError('SUPERSEDED', 'the session was resumed on another connection');

interface MissingPlan {
  readonly tenant: string;
  readonly plan: string;
}

/** Names the first few tenants of each plan. */
export function describeMissingPlans(missing: readonly MissingPlan[]): string {
  const plans = [...new Set(missing.map(({ plan }) => plan))].map((name) => {
    const tenants = missing.filter(({ plan }) => plan === name).map(({ tenant }) => JSON.stringify(tenant));
    const more = tenants.length > TENANTS_NAMED ? ` and ${tenants.length - TENANTS_NAMED} more` : '';
    return `"${name}", the plan of ${tenants.slice(0, TENANTS_NAMED).join(', ')}${more}`;
  });
  return `limits.plans lacks ${plans.join('; ')}: keep a plan until \`belay admin tenants set\` has moved its tenants`;
}

/**
 * What the config file and the admins have decided. Every reading comes from this gateway's copy of the store's
 * notices, so it costs no round trip and holds through an outage. A change rejects unless the store has it.
 */
export class Rules {
  /** A reload replaces it. */
  config: LimitsConfig;
  readonly #link: StoreLink;
  /** What admins have set, for each tenant that has anything set. */
  readonly #overrides = new Map<string, TenantOverrides>();

  constructor(link: StoreLink, config: LimitsConfig) {
    this.#link = link;
    this.config = config;
    for (const kind of OVERRIDE_KINDS) this.#readOverrides(link.noticesUnder(kind));
    link.on('notices', (fresh) => this.#readOverrides(fresh));
  }

  /** Those that the config file or an admin has set anything for. */
  tenants(): string[] {
    return [...new Set([...Object.keys(this.config.tenants), ...this.#overrides.keys()])];
  }

  /** Whether it is among `tenants`. */
  names(tenant: string): boolean {
    return Object.hasOwn(this.config.tenants, tenant) || this.#overrides.has(tenant);
  }

  overridesOf(tenant: string): Readonly<TenantOverrides> {
    return this.#overrides.get(tenant) ?? {};
  }

  /** When its overrides last changed, or 0. */
  overriddenAtMs(tenant: string): number {
    return Math.max(...overrideKeys(tenant).map((key) => seenAt(this.#link, key)));
  }

  /** A tenant whose plan is missing may have no streams. */
  limitsOf(tenant: string): Limits {
    const { plan: chosen, suspended: _, ...overrides } = this.overridesOf(tenant);
    const { plan: configured, ...fromFile } = own(this.config.tenants, tenant) ?? {};
    const plan = chosen ?? configured;
    const limits = { ...this.config.default, ...own(this.config.plans, plan), ...fromFile, ...overrides };
    return { ...limits, ...(plan && { plan }), ...(this.missingPlanOf(tenant) && { streams: 0 }) };
  }

  /** The tenants that an admin has put on a plan which is not among `plans`. */
  missingPlans(plans: LimitsConfig['plans'] = this.config.plans): MissingPlan[] {
    return [...this.#overrides].flatMap(([tenant, { plan }]) => (plan && !own(plans, plan) ? { tenant, plan } : []));
  }

  /** Rejects if these limits would take a plan away from tenants that hold it. */
  async checkKeepsPlans({ plans }: LimitsConfig): Promise<void> {
    await this.#link.catchUp();
    const removed = this.missingPlans(plans).filter(({ plan }) => own(this.config.plans, plan));
    if (removed.length > 0) throw new Error(describeMissingPlans(removed));
  }

  missingPlanOf(tenant: string): BelayError | undefined {
    const { plan } = this.overridesOf(tenant);
    if (plan === undefined || own(this.config.plans, plan)) return undefined;
    return new BelayError('PLAN_MISSING', `the tenant's plan "${plan}" is not in this gateway's limits.plans`, 30);
  }

  /** Why this token may start nothing, if it may not. */
  refusalOf(principal: Principal): BelayError | undefined {
    return this.revocationOf(principal) ?? this.#suspensionOf(principal) ?? this.missingPlanOf(principal.tenant);
  }

  /** Why a session that runs under this epoch must end, if it must. */
  reasonToEnd(principal: Principal, sessionId: string, epoch: number): BelayError | undefined {
    const refusal = this.revocationOf(principal) ?? this.#suspensionOf(principal);
    if (refusal) return refusal;
    if (Number(this.#link.notice(resumedKey(sessionId))?.value ?? 0) > epoch) return superseded();
    return this.wasEnded(sessionId) ? new BelayError('ENDED_BY_ADMIN', 'an admin ended the session') : undefined;
  }

  mayUse(tenant: string, pool: string): boolean {
    return this.limitsOf(tenant).pools?.includes(pool) ?? true;
  }

  checkMayUse(tenant: string, pool: string): void {
    if (this.mayUse(tenant, pool)) return;
    throw new BelayError('POOL_NOT_ALLOWED', `the tenant may not use the pool "${pool}"`);
  }

  /** `ofKey`: the revocation came from deleting an API key. */
  revocations(): { id: string; atMs: number; ofKey: boolean }[] {
    const notices = this.#link.noticesUnder('revoked:');
    return notices.map(({ key, value, atMs }) => ({ id: key.slice('revoked:'.length), atMs, ofKey: value === 'key' }));
  }

  revocationOf({ tokenIds }: Principal): BelayError | undefined {
    const revoked = tokenIds.some((id) => this.#link.notice(`revoked:${id}`));
    return revoked ? new BelayError('REVOKED', 'the token has been revoked') : undefined;
  }

  wasEnded(sessionId: string): boolean {
    return this.#link.notice(`ended:${sessionId}`) !== undefined;
  }

  overrideNotices(tenant: string, overrides: TenantOverrides): Publication[] {
    const notice = (key: string, fields: object): Publication => ({
      key,
      value: JSON.stringify(fields),
      expiresAtMs: Object.keys(fields).length > 0 ? null : removalExpiry(),
    });
    const second = this.#link.notice(`terms:${tenant}`);
    return [notice(`tenant:${tenant}`, overrides), ...(second ? [notice(second.key, {})] : [])];
  }

  /** Replaces all of the tenant's overrides. */
  override(tenant: string, overrides: TenantOverrides): Promise<void> {
    return publish(this.#link, () => this.overrideNotices(tenant, overrides));
  }

  /** Changes the overrides that are given, removes those given as null, and keeps the rest. */
  amend(tenant: string, changes: Readonly<Record<string, unknown>>): Promise<void> {
    return publish(this.#link, () => {
      // The other overrides are unknown here, and would be lost: a later import does not undo a newer change.
      this.#link.checkInformed();
      const fields = Object.entries({ ...this.overridesOf(tenant), ...changes }).filter(([, value]) => value !== null);
      const notices = this.overrideNotices(tenant, Object.fromEntries(fields));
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

  #suspensionOf({ tenant }: Principal): BelayError | undefined {
    const { suspended } = this.overridesOf(tenant);
    return suspended ? new BelayError('TENANT_SUSPENDED', 'the tenant is suspended') : undefined;
  }

  #readOverrides(notices: readonly Notice[]): void {
    for (const { key } of notices.filter(({ key }) => OVERRIDE_KINDS.some((kind) => key.startsWith(kind)))) {
      const tenant = key.slice(key.indexOf(':') + 1);
      const [first, later] = overrideKeys(tenant).map((each) => JSON.parse(this.#link.notice(each)?.value ?? '{}'));
      const overrides = { ...first, ...later };
      if (Object.keys(overrides).length > 0) this.#overrides.set(tenant, overrides);
      else this.#overrides.delete(tenant);
    }
  }
}
