import { randomUUID } from 'node:crypto';
import { SignJWT } from 'jose';
import { BelayError, type ErrorCode } from '../protocol/errors.js';
import type { SCOPES } from '../protocol/tenants.js';
import type { Secrets } from './secrets.js';

/** The issuer and the audience of Belay's own tokens. */
export const OWN_ISSUER = 'belay';
export type Scope = (typeof SCOPES)[number];
export const DEFAULT_SCOPES: readonly Scope[] = ['stt:listen', 'stt:grant', 'stt:usage'];

/** Who a valid token speaks for. */
export interface Principal {
  readonly tenant: string;
  readonly scopes: readonly Scope[];
  /** An API key's id, or a token's `jti` and its parent's if it is a grant. Revoking either ends it. */
  readonly tokenIds: readonly string[];
  readonly expiresAtSeconds: number;
}

/** A refusal of a token that is genuine, and so can be recorded for its tenant. */
export class Denial extends BelayError {
  readonly principal: Principal;

  constructor(principal: Principal, code: ErrorCode, message: string) {
    super(code, message);
    this.principal = principal;
  }
}

/** Anything else is taken for an API key. */
export const isJwt = (token: string): boolean => /^e[wy][\w-]+\.[\w-]*\.[\w-]*$/.test(token);

/** The API key or token that a request is attributed to. For a grant, that is its parent. */
export const keyIdOf = ({ tokenIds }: Principal): string | null => tokenIds.at(-1)?.slice(0, 128) ?? null;

interface TokenRequest {
  readonly tenant: string;
  readonly scopes?: readonly Scope[] | undefined;
  readonly ttlSeconds: number;
}

export function mintToken(secrets: Secrets, request: TokenRequest): Promise<string> {
  const { tenant, scopes = DEFAULT_SCOPES, ttlSeconds } = request;
  return sign(secrets, { tenant, scope: scopes.join(' ') }, nowSeconds(), ttlSeconds);
}

/** A token that can only listen, and that neither outlives its parent nor survives its revocation. */
export async function mintGrant(
  secrets: Secrets,
  parent: Principal,
  wantedSeconds: number,
  extraClaims: object = {},
): Promise<{ token: string; ttlSeconds: number }> {
  const issuedAt = nowSeconds();
  const ttlSeconds = Math.min(wantedSeconds, Math.floor(parent.expiresAtSeconds) - issuedAt);
  if (ttlSeconds <= 0) throw new BelayError('INVALID_AUTH', 'the token has expired');
  const claims = { ...extraClaims, tenant: parent.tenant, scope: 'stt:listen', parent: parent.tokenIds[0] };
  return { token: await sign(secrets, claims, issuedAt, ttlSeconds), ttlSeconds };
}

const nowSeconds = (): number => Math.floor(Date.now() / 1000);

function sign(secrets: Secrets, claims: object, issuedAt: number, ttlSeconds: number): Promise<string> {
  const registered = { iss: OWN_ISSUER, aud: OWN_ISSUER, jti: randomUUID(), iat: issuedAt, exp: issuedAt + ttlSeconds };
  return new SignJWT({ ...claims, ...registered })
    .setProtectedHeader({ alg: 'HS256', typ: 'JWT' })
    .sign(Buffer.from(secrets.current));
}
