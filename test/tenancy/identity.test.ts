import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { decodeJwt, exportJWK, generateKeyPair, type JWTPayload, SignJWT, UnsecuredJWT } from 'jose';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createLogger } from '../../src/telemetry/logger.js';
import { IssuerKeys } from '../../src/tenancy/issuer-keys.js';
import { readSecrets } from '../../src/tenancy/secrets.js';
import { mintGrant, mintToken } from '../../src/tenancy/tokens.js';
import { Verifier } from '../../src/tenancy/verifier.js';
import { belay } from '../support/processes.js';

const [OLD, NEW] = ['o'.repeat(32), 'n'.repeat(32)];
const logger = createLogger('test', 'silent');
const inSeconds = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;
const advance = (ms: number) => vi.setSystemTime(Date.now() + ms);
afterEach(() => vi.useRealTimers());

describe("Belay's own tokens", () => {
  const verifier = new Verifier({ current: NEW }, [], logger);
  const claims = { iss: 'belay', aud: 'belay', tenant: 'acme', scope: 'stt:listen', exp: inSeconds(3600) };
  const signed = (changes: JWTPayload, alg = 'HS256', secret = NEW) =>
    new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg }).sign(Buffer.from(secret));

  test.each([
    ['has expired', () => signed({ exp: inSeconds(-1) })],
    ['"exp" claim is missing', () => signed({ exp: undefined })],
    ['"aud" claim', () => signed({ aud: 'other' })],
    ['issuer', () => signed({ iss: 'other' })],
    ['"tenant" claim', () => signed({ tenant: '' })],
    ['"tenant" claim', () => signed({ tenant: 'x'.repeat(257) })],
    ['"tenant" claim', () => signed({ tenant: '\ud800' })],
    ['signature', () => signed({}, 'HS256', OLD)],
    ['algorithm', () => signed({}, 'HS512')],
    ['algorithm', () => new UnsecuredJWT(claims).encode()],
    ['not a valid JWT', () => 'a.b.c'],
  ])('a refusal says: %s', async (cause, make) => {
    const refusal = { code: 'INVALID_AUTH', message: expect.stringContaining(cause) };
    await expect(verifier.verify(await make())).rejects.toMatchObject(refusal);
  });

  test('the previous secret verifies during a rotation', async () => {
    const rotating = new Verifier({ current: NEW, previous: OLD }, [], logger);
    expect(await rotating.verify(await signed({}, 'HS256', OLD))).toMatchObject({ tenant: 'acme' });
  });

  test('a grant can only listen, names its parent, and does not outlive it', async () => {
    const parent = await verifier.verify(await mintToken({ current: NEW }, { tenant: 'acme', ttlSeconds: 600 }));
    const { token, ttlSeconds } = await mintGrant({ current: NEW }, parent, 3600);
    expect(ttlSeconds).toBeLessThanOrEqual(600);
    expect(await verifier.verify(token)).toEqual({
      ...parent,
      scopes: ['stt:listen'],
      tokenIds: [decodeJwt(token).jti, ...parent.tokenIds],
    });
  });

  test('a secret loses its line break, and a short one is named', () => {
    expect(readSecrets({ BELAY_SECRET: `${NEW}\r\n` }).current).toBe(NEW);
    expect(() => readSecrets({})).toThrow('BELAY_SECRET is not set');
    expect(() => readSecrets({ BELAY_SECRET: NEW, BELAY_SECRET_PREVIOUS: 'abc' })).toThrow('PREVIOUS has only 3 bytes');
  });

  test('`belay token` prints a token alone, and its id and expiry on stderr', async () => {
    const command = belay(['token', '--tenant', 'acme', '--scope', 'stt:admin', '--ttl', '2h'], { BELAY_SECRET: NEW });
    expect(await command.exited).toBe(0);
    expect(command.stdout).toMatch(/^[\w.-]+\n$/);
    expect(command.stderr).toMatch(new RegExp(`expires at 20.*${decodeJwt(command.stdout).jti}`));
    const { scopes, expiresAtSeconds } = await verifier.verify(command.stdout.trim());
    expect([scopes, expiresAtSeconds]).toEqual([['stt:admin'], Number(decodeJwt(command.stdout).iat) + 7200]);
  });

  test.each([
    ['--scope', 'listen', 'stt:listen'],
    ['--ttl', 'soon', '30d'],
  ])('`belay token %s %s` ends with one line that has the fix', async (flag, value, fix) => {
    const command = belay(['token', '--tenant', 'acme', flag, value], { BELAY_SECRET: NEW });
    expect(await command.exited).toBe(1);
    expect(command.stderr.trim().split('\n')).toEqual([expect.stringContaining(fix)]);
  });
});

describe('an outside issuer', () => {
  async function startIssuer(up = true) {
    const provider = { up, fetches: 0, keys: [] as object[] };
    const server = createServer((_, response) => {
      provider.fetches++;
      response.writeHead(provider.up ? 200 : 500).end(JSON.stringify({ keys: provider.keys }));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const claims = { iss: 'https://id.test/', aud: 'belay', org_id: 'acme', exp: inSeconds(7 * 86_400) };
    const newKey = async (kid: string, published = true) => {
      const { publicKey, privateKey } = await generateKeyPair('ES256');
      if (published) provider.keys.push({ ...(await exportJWK(publicKey)), kid });
      return (changes: JWTPayload = {}) =>
        new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg: 'ES256', kid }).sign(privateKey);
    };
    const sign = await newKey('first');
    const jwksUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/jwks`;
    const issuer = { issuer: claims.iss, audience: 'belay', jwksUrl, tenantClaim: 'org_id' };
    const verifier = new Verifier({ current: NEW }, [{ ...issuer, algorithms: ['ES256'] }], logger);
    onTestFinished(() => {
      verifier.close();
      server.close().closeAllConnections();
    });
    const outcome = async (token: Promise<string>) =>
      verifier.verify(await token).then(
        ({ tenant, scopes }) => `${tenant} ${scopes.join(' ')}`,
        ({ code }) => code,
      );
    const eventually = (token: Promise<string>) => expect.poll(() => outcome(token), { timeout: 30_000 });
    return { provider, verifier, issuer, claims, sign, newKey, outcome, eventually };
  }

  test('its tokens listen by default, never administer, and keep to its audience and algorithms', async () => {
    const { sign, outcome, eventually, claims } = await startIssuer();
    await eventually(sign({ scope: 'openid email' })).toBe('acme stt:listen');
    expect(await outcome(sign({ scope: 'stt:usage stt:admin' }))).toBe('acme stt:usage');
    expect(await outcome(sign({ scp: ['stt:grant'], org_id: 42 }))).toBe('42 stt:grant');
    expect(await outcome(sign({ aud: 'other' }))).toBe('INVALID_AUTH');
    expect(await outcome(sign({ exp: undefined }))).toBe('INVALID_AUTH');
    expect(await outcome(sign({ iss: 'belay', tenant: 'acme' }))).toBe('INVALID_AUTH');
    const symmetric = new SignJWT(claims).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.from(NEW));
    expect(await outcome(symmetric)).toBe('INVALID_AUTH');
  });

  test('a new key is fetched when it is first seen, and unknown keys do not flood the issuer', async () => {
    const { provider, sign, newKey, outcome, eventually } = await startIssuer();
    await eventually(sign()).toBe('acme stt:listen');
    advance(60_000);
    await eventually((await newKey('second'))()).toBe('acme stt:listen');
    const unknown = await newKey('unknown', false);
    const before = provider.fetches;
    for (let n = 0; n < 10; n++) expect(await outcome(unknown())).toBe('INVALID_AUTH');
    expect(provider.fetches).toBe(before);
  });

  test('its keys serve through an outage, for a day', async () => {
    const { provider, sign, newKey, outcome, eventually } = await startIssuer();
    await eventually(sign()).toBe('acme stt:listen');
    provider.up = false;
    advance(23 * 3_600_000);
    expect(await outcome((await newKey('second'))())).toBe('KEYS_UNAVAILABLE');
    expect(await outcome(sign())).toBe('acme stt:listen');
    advance(2 * 3_600_000);
    expect(await outcome(sign())).toBe('KEYS_UNAVAILABLE');
  });

  test('an empty key set does not replace the keys in use', async () => {
    const { provider, sign, newKey, outcome, eventually } = await startIssuer();
    await eventually(sign()).toBe('acme stt:listen');
    provider.keys = [];
    advance(60_000);
    expect(await outcome((await newKey('unknown', false))())).toBe('KEYS_UNAVAILABLE');
    expect(await outcome(sign())).toBe('acme stt:listen');
  });

  test('an error page is not read, however long it goes on', async () => {
    const server = createServer((_request, response) => response.writeHead(503).write('<html>')).listen(0, '127.0.0.1');
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, 'listening');
    const jwksUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/keys`;
    const issuer = { issuer: 'down', audience: 'belay', jwksUrl, tenantClaim: 'org_id' };
    const keys = new IssuerKeys({ ...issuer, algorithms: ['ES256'] }, logger);
    const startedAtMs = performance.now();
    await expect(keys.refresh()).rejects.toThrow('Expected 200 OK');
    // jose gives up on a fetch after 5 s.
    expect(performance.now() - startedAtMs).toBeLessThan(4000);
  });

  test('a new list of issuers keeps the keys of one that stays, and drops one that goes', async () => {
    const { provider, verifier, issuer, sign, outcome, eventually } = await startIssuer();
    await eventually(sign()).toBe('acme stt:listen');
    provider.up = false;
    verifier.trust([{ ...issuer, audience: 'other', algorithms: ['ES256'] }]);
    expect([await outcome(sign()), await outcome(sign({ aud: 'other' }))]).toEqual(['INVALID_AUTH', 'acme stt:listen']);
    verifier.trust([]);
    expect(await outcome(sign({ aud: 'other' }))).toBe('INVALID_AUTH');
  });

  test('with no keys yet the answer is 503, until the issuer is back', async () => {
    const { provider, sign, outcome, eventually } = await startIssuer(false);
    expect(await outcome(sign())).toBe('KEYS_UNAVAILABLE');
    provider.up = true;
    await eventually(sign()).toBe('acme stt:listen');
  });
});
