import { decodeJwt } from 'jose';
import { SCOPES, tenantId } from '../protocol/tenants.js';
import { readSecrets } from '../tenancy/secrets.js';
import { mintToken } from '../tenancy/tokens.js';
import { savedDevSecret } from './dev/state.js';

export async function printToken(flags: { tenant: string; scope?: string[]; ttl: number }): Promise<void> {
  const { tenant, scope: asked, ttl } = flags;
  if (!tenantId.safeParse(tenant).success) throw new Error('--tenant takes a name of 1 to 256 characters');
  const unknown = asked?.find((name) => !SCOPES.some((scope) => scope === name));
  if (unknown !== undefined) {
    throw new Error(`there is no scope ${JSON.stringify(unknown)}: choose from ${SCOPES.join(', ')}`);
  }
  const scopes = asked && SCOPES.filter((scope) => asked.includes(scope));
  const devSecret = process.env.BELAY_SECRET ? undefined : savedDevSecret();
  if (devSecret) console.error('BELAY_SECRET is not set, so this token is for `belay dev` alone.');
  const secrets = readSecrets(devSecret ? { BELAY_SECRET: devSecret } : process.env);
  const token = await mintToken(secrets, { tenant, scopes, ttlSeconds: ttl });
  const { jti, exp = 0 } = decodeJwt(token);
  const expires = new Date(exp * 1000).toISOString().replace('.000', '');
  console.error(`This token expires at ${expires}. Its id, by which it can be revoked, is ${jti}.`);
  console.log(token);
}
