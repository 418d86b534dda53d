import { decodeJwt, errors, type JWSHeaderParameters, type JWTPayload, jwtVerify } from 'jose';
import type { IssuerConfig } from '../config/schema.js';
import { BelayError } from '../protocol/errors.js';
import { SCOPES, tenantId } from '../protocol/tenants.js';
import { OTHER } from '../store/usage.js';
import type { Logger } from '../telemetry/logger.js';
import { IssuerKeys } from './issuer-keys.js';
import { acceptedSecrets, type Secrets } from './secrets.js';
import { OWN_ISSUER, type Principal, type Scope } from './tokens.js';

/** For outside issuers alone: a grant may live only a few seconds, and gateways share their cluster's clock. */
const CLOCK_SKEW_SECONDS = 5;

/** Tenant names become labels of a metric, so only this many are told apart. */
const MAX_LAGGING_TENANTS = 200;
const MAX_SEEN = 10_000;
const REFRESH_KEYS_EVERY_MS = 5 * 60_000;

/** Turns a JWT into a principal. It does not check for revocation or suspension. */
export class Verifier {
  /** By tenant: how many tokens only the previous secret has verified. */
  readonly previousSecretUses = new Map<string, number>();
  readonly #secrets: Buffer[];
  readonly #logger: Logger;
  /** The tenants and ids of the latest tokens, oldest first. */
  readonly #seen = new Set<string>();
  #issuers: { config: IssuerConfig; keys: IssuerKeys }[] = [];
  readonly #timer = setInterval(() => {
    for (const { keys } of this.#issuers) keys.refreshInBackground();
  }, REFRESH_KEYS_EVERY_MS).unref();

  constructor(secrets: Secrets, issuers: readonly IssuerConfig[], logger: Logger) {
    this.#secrets = acceptedSecrets(secrets).map((secret) => Buffer.from(secret));
    this.#logger = logger;
    this.trust(issuers);
  }

  /** Replaces the outside issuers. One that stays keeps its keys, which matters if it is down just now. */
  trust(issuers: readonly IssuerConfig[]): void {
    const before = this.#issuers;
    this.#issuers = issuers.map((config) => {
      const same = before.find((old) => old.config.issuer === config.issuer && old.config.jwksUrl === config.jwksUrl);
      const keys = same?.keys ?? new IssuerKeys(config, this.#logger);
      if (!same) keys.refreshInBackground();
      return { config, keys };
    });
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async verify(token: string): Promise<Principal> {
    try {
      // Claims that are not yet verified only choose the keys, and each issuer has its own algorithms.
      const claimed = decodeJwt(token);
      const principal = await (claimed.iss === OWN_ISSUER
        ? this.#verifyOwn(token)
        : this.#verifyOutside(token, claimed));
      this.#see(`tenant:${principal.tenant}`);
      for (const id of principal.tokenIds) this.#see(`token:${id}`);
      return principal;
    } catch (error) {
      throw error instanceof BelayError ? error : new BelayError('INVALID_AUTH', describe(error));
    }
  }

  hasSeen(kind: 'tenant' | 'token', name: string): boolean {
    return this.#seen.has(`${kind}:${name}`);
  }

  #see(name: string): void {
    this.#seen.delete(name);
    const [oldest = ''] = this.#seen.add(name);
    if (this.#seen.size > MAX_SEEN) this.#seen.delete(oldest);
  }

  async #verifyOwn(token: string): Promise<Principal> {
    const options = { algorithms: ['HS256'], audience: OWN_ISSUER, requiredClaims: ['exp'] };
    for (const secret of this.#secrets) {
      try {
        const { payload } = await jwtVerify(token, secret, options);
        const principal = principalOf(payload, 'tenant', known(scopesIn(payload)), [payload.jti, payload.parent]);
        if (secret !== this.#secrets[0]) this.#countPreviousSecret(principal.tenant);
        return principal;
      } catch (error) {
        if (!(error instanceof errors.JWSSignatureVerificationFailed)) throw error;
      }
    }
    throw new errors.JWSSignatureVerificationFailed();
  }

  #countPreviousSecret(tenant: string): void {
    const uses = this.previousSecretUses;
    const name = uses.has(tenant) || uses.size < MAX_LAGGING_TENANTS ? tenant : OTHER;
    uses.set(name, (uses.get(name) ?? 0) + 1);
  }

  async #verifyOutside(token: string, { iss, aud }: JWTPayload): Promise<Principal> {
    const named = this.#issuers.filter(({ config }) => config.issuer === iss);
    const issuer = named.find(({ config }) => [aud].flat().includes(config.audience)) ?? named[0];
    if (!issuer) throw new BelayError('INVALID_AUTH', "the token's issuer is not one that this gateway trusts");
    const { audience, algorithms, tenantClaim } = issuer.config;
    const options = { algorithms, audience, requiredClaims: ['exp'], clockTolerance: CLOCK_SKEW_SECONDS };
    const { payload } = await jwtVerify(token, (header: JWSHeaderParameters) => issuer.keys.keyFor(header), options);

    const asked = scopesIn(payload).filter((scope) => scope.startsWith('stt:'));
    const scopes =
      asked.length === 0 ? (['stt:listen'] as const) : known(asked).filter((scope) => scope !== 'stt:admin');
    return principalOf(payload, tenantClaim, scopes, [payload.jti]);
  }
}

/** OAuth's `scope` is a string with spaces in it. Some providers send a list, or call it `scp`. */
function scopesIn({ scope, scp }: JWTPayload): string[] {
  return [scope, scp].flat().flatMap((value) => (typeof value === 'string' ? value.split(' ') : []));
}

const known = (scopes: readonly string[]): Scope[] => SCOPES.filter((scope) => scopes.includes(scope));

function principalOf(payload: JWTPayload, tenantClaim: string, scopes: readonly Scope[], ids: unknown[]): Principal {
  const claim = payload[tenantClaim];
  const tenant = tenantId.safeParse(Number.isSafeInteger(claim) ? String(claim) : claim).data;
  if (tenant === undefined) {
    throw new BelayError(
      'INVALID_AUTH',
      `the token's "${tenantClaim}" claim must name a tenant, in 1 to 256 characters`,
    );
  }
  const tokenIds = ids.filter((id) => typeof id === 'string');
  return { tenant, scopes, tokenIds, expiresAtSeconds: payload.exp ?? 0 };
}

/** jose's own messages can quote parts of a token, so none is passed on. */
function describe(error: unknown): string {
  if (error instanceof errors.JWTExpired) return 'the token has expired';
  if (error instanceof errors.JWTClaimValidationFailed) {
    return `the token's "${error.claim}" claim is ${error.reason === 'missing' ? 'missing' : 'not acceptable'}`;
  }
  if (error instanceof errors.JWSSignatureVerificationFailed) return "the token's signature does not match";
  if (error instanceof errors.JOSEAlgNotAllowed) return "the token's algorithm is not allowed for its issuer";
  if (error instanceof errors.JWKSNoMatchingKey) return "the token's key is not among those of its issuer";
  if (error instanceof errors.JWKSMultipleMatchingKeys) return 'the token needs a "kid": its issuer has several keys';
  return 'the token is not a valid JWT';
}
