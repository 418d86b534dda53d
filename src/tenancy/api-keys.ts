import { createHash, randomBytes } from 'node:crypto';
import type { BackupItem } from '../protocol/backup.js';
import { BelayError } from '../protocol/errors.js';
import type { KeyRequest } from '../protocol/tenants.js';
import type { StoreLink } from '../store/link.js';
import { Outbox } from '../store/outbox.js';
import type { Notice, Publication } from '../store/store.js';
import type { KeyUse } from '../store/usage.js';
import { publish, removalExpiry, revocationNotice, seenAt } from './rules.js';
import { DEFAULT_SCOPES, Denial, isJwt, type Principal } from './tokens.js';

const PREFIX = 'key:';
const USES_PER_CALL = 1000;
/** For a key that is imported. */
const MIN_LENGTH = 32;
const MAX_LENGTH = 512;
const MIN_BITS = 80;

/** `hash` is the SHA-256 of the key, which is itself kept nowhere. */
export type UsedKey = Omit<Extract<BackupItem, { type: 'key' }>, 'type'>;
type ApiKey = Omit<UsedKey, 'lastUsedAtMs'>;

const hashOf = (key: string): string => createHash('sha256').update(key).digest('hex');

export function keyNotice({ hash, ...key }: ApiKey): Publication {
  return { key: PREFIX + hash, value: JSON.stringify(key), expiresAtMs: null };
}

/** A deleted key's notice is empty. */
const parse = (notice: Notice | undefined): ApiKey | undefined =>
  notice?.value ? { ...JSON.parse(notice.value), hash: notice.key.slice(PREFIX.length) } : undefined;

/**
 * API keys are notices named by their hashes, so every gateway checks one by itself, in the same time however many
 * there are. Deleting a key revokes its id, which is what ends its streams and grants.
 */
export class ApiKeys {
  /** The latest use of each key. */
  readonly uses: Outbox<KeyUse>;
  readonly #link: StoreLink;
  /** The notices that each tenant's keys have had. One may since have been emptied, or gone to another tenant. */
  readonly #byTenant = new Map<string, Set<string>>();

  constructor(link: StoreLink) {
    this.#link = link;
    this.#index(link.noticesUnder(PREFIX));
    link.on('notices', (fresh) => this.#index(fresh.filter(({ key }) => key.startsWith(PREFIX))));
    this.uses = new Outbox(link, {
      write: (store, uses) => store.usage.useKeys(uses),
      perCall: USES_PER_CALL,
      keyOf: ({ id }) => id,
    });
  }

  /** It does not check for revocation or suspension. */
  verify(text: string): Principal {
    const key = this.find(text);
    if (!key) throw new BelayError('INVALID_AUTH', 'the token is not a valid JWT, nor a known API key');
    const { id, tenant, scopes } = key;
    const principal = { tenant, scopes, tokenIds: [id], expiresAtSeconds: (key.expiresAtMs ?? Infinity) / 1000 };
    const atMs = Date.now();
    if (atMs >= (key.expiresAtMs ?? Infinity)) throw new Denial(principal, 'INVALID_AUTH', 'the API key has expired');
    this.uses.hold({ tenant, id, atMs });
    return principal;
  }

  find(text: string): ApiKey | undefined {
    return parse(this.#link.notice(PREFIX + hashOf(text)));
  }

  /** It reads every key that might be the one, so it is for an admin's requests alone. */
  findById(id: string): ApiKey | undefined {
    const candidates = this.#link.noticesUnder(PREFIX).filter(({ value }) => value.includes(id));
    return candidates.map(parse).find((key) => key?.id === id);
  }

  of(tenant: string): ApiKey[] {
    const keys = [...(this.#byTenant.get(tenant) ?? [])].flatMap((name) => parse(this.#link.notice(name)) ?? []);
    return keys.filter((key) => key.tenant === tenant && !this.#revoked(key));
  }

  /** Every tenant that has had a key. */
  tenants(): string[] {
    return [...this.#byTenant.keys()];
  }

  /** Gives the key's text, which cannot be read again later. */
  async create(tenant: string, request: KeyRequest): Promise<{ key: ApiKey; text: string }> {
    const { name, scopes = DEFAULT_SCOPES, expires: expiresAtMs = null } = request;
    if ((expiresAtMs ?? Infinity) <= Date.now()) throw new BelayError('BAD_REQUEST', 'expires: that time has passed');
    const fault = request.key === undefined ? undefined : faultOfKey(request.key);
    if (fault) throw new BelayError('BAD_REQUEST', `key: ${fault}`);
    // Letters and digits alone, so that it fits in a WebSocket subprotocol and a double click selects it.
    const text = request.key ?? `belay_${randomBytes(24).toString('hex')}`;
    const id = `key_${randomBytes(10).toString('hex')}`;
    const key = { hash: hashOf(text), id, tenant, name, scopes, createdAtMs: Date.now(), expiresAtMs };
    await publish(this.#link, () => {
      const existing = this.find(text);
      if (existing && !this.#revoked(existing))
        throw new BelayError('CONFLICT', `that key exists already, as ${existing.id}`);
      return [{ ...keyNotice(key), seenAtMs: seenAt(this.#link, PREFIX + key.hash) }];
    });
    return { key, text };
  }

  delete({ id, hash }: ApiKey): Promise<void> {
    const emptied = { key: PREFIX + hash, value: '', expiresAtMs: removalExpiry() };
    return publish(this.#link, () => [revocationNotice(id, true), emptied]);
  }

  /** Adds when each was last used on any gateway, as of a few seconds ago. */
  async withLastUse(tenant: string, keys: readonly ApiKey[]): Promise<UsedKey[]> {
    const ids = keys.map(({ id }) => id);
    await this.uses.flush();
    const times = await this.#link.read((store) => store.usage.lastKeyUse(tenant, ids));
    return keys.map((key, index) => ({ ...key, lastUsedAtMs: times[index] ?? null }));
  }

  #revoked({ id }: ApiKey): boolean {
    return this.#link.notice(revocationNotice(id, true).key) !== undefined;
  }

  #index(notices: readonly Notice[]): void {
    for (const { key: name, value } of notices) {
      if (value === '') continue;
      const { tenant } = JSON.parse(value);
      this.#byTenant.set(tenant, (this.#byTenant.get(tenant) ?? new Set()).add(name));
    }
  }
}

/**
 * Why an imported key cannot be used, if it cannot. Keys are stored under a fast hash, which is safe only if they are
 * random enough.
 */
export function faultOfKey(key: string): string | undefined {
  if (!/^[!-~]*$/.test(key) || key.includes(',')) return 'it must be visible ASCII with no comma, to fit in a header';
  if (isJwt(key)) return 'it is a JWT, which works as it is';
  if (key.length > MAX_LENGTH) return `it has over ${MAX_LENGTH} characters`;
  if (key.length < MIN_LENGTH) return `it is too weak: a key needs at least ${MIN_LENGTH} random characters`;
  if (estimateBits(key) < MIN_BITS) return 'it is too weak: its characters repeat, or run in sequence';
  return undefined;
}

/** A character counts for nothing if it goes on with a run such as `aaa` or `123`, or repeats an earlier stretch. */
function estimateBits(key: string): number {
  const step = (at: number): number => key.charCodeAt(at) - key.charCodeAt(at - 1);
  const foreseen = (at: number): boolean =>
    (Math.abs(step(at)) <= 1 && step(at) === step(at - 1)) || key.indexOf(key.slice(at - 2, at + 1)) < at - 2;
  const fresh = [...key].filter((_, at) => at < 2 || !foreseen(at));
  return fresh.length * Math.log2(new Set(key).size);
}
