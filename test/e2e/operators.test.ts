// What an operator does for customers: keys, plans, records, usage and backups, on two gateways and Redis.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { decodeJwt } from 'jose';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { revocationsReply, tenantsReply } from '../../src/protocol/admin.js';
import { requestsReply } from '../../src/protocol/requests.js';
import { keysReply, newKeyReply } from '../../src/protocol/tenants.js';
import { mintToken } from '../../src/tenancy/tokens.js';
import { belayAdmin, runAdmin } from '../support/admin-command.js';
import { type Engine, startEngine } from '../support/engine.js';
import { admin, call, sessionId, usageOf } from '../support/fleet.js';
import { type ConfigInput, type Gateway, SECRET, startGateway, token } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { clip } from '../support/speech.js';

const word = clip('one-word');
const WAIT = { timeout: 30_000 };
const PREVIOUS = 'the-secret-before-this-one-0123456789';

describe.skipIf(!installed('redis-server'))('an operator', () => {
  const folder = mkdtempSync(join(tmpdir(), 'belay-operators-'));
  let redis: RedisServer;
  let engine: Engine;
  let config: ConfigInput;
  let one: Gateway;
  let two: Gateway;

  beforeAll(async () => {
    [redis, engine] = await Promise.all([startRedis(), startEngine()]);
    const english = { backends: [engine.url], maxActiveConnections: 8, reserveSlots: 0 };
    const plans = { gold: { streams: 200, maxSessionSeconds: 900 }, corner: { poolShare: 0.25 } };
    const limits = { plans, tenants: { small: { plan: 'corner' } } };
    config = { redis: { url: redis.url }, pools: { english }, limits };
    [one, two] = await Promise.all([startGateway(config), startGateway(config, { BELAY_SECRET_PREVIOUS: PREVIOUS })]);
  });
  afterAll(async () => {
    await Promise.all([one.kill(), two.kill(), redis.stop(), engine.kill()]);
    rmSync(folder, { recursive: true });
  });

  const makeKey = async (tenant: string, fields = {}) =>
    newKeyReply.parse((await admin(one, `POST tenants/${tenant}/keys`, { name: 'test', ...fields })).body);
  const say = async (gateway: Gateway, token: string, query = {}) =>
    (await gateway.connect(query, { token })).send(word.pcm).finish();
  const upload = (key: string, query: string, body = readFileSync(word.path)) =>
    fetch(`${one.url}/v1/listen?${query}`, { method: 'POST', headers: { authorization: `Token ${key}` }, body });
  const records = async (query: string) => requestsReply.parse((await admin(two, `GET requests?${query}`)).body);

  test('a new key works at once on another gateway, wherever a token does, and shows its last use', async () => {
    const { id, key } = await makeKey('fresh');
    expect(await say(two, key)).toBe(word.text);
    expect(await (await two.connect({}, { token: '', protocols: ['token', key] })).finish()).toBe('');
    expect((await call(`GET ${two.url}/v1/usage`, key)).body.tenant).toBe('fresh');
    expect((await call(`GET ${two.adminUrl}/admin/tenants`, key)).status).toBe(403);
    await expect
      .poll(async () => keysReply.parse((await admin(one, 'GET tenants/fresh/keys')).body).keys, WAIT)
      .toMatchObject([{ id, name: 'test', expires: null, last_used: expect.any(String) }]);
    expect(JSON.stringify(await redis.dump()) + one.process.stdout + two.process.stdout).not.toContain(key);
  });

  test('a key keeps to its scopes and its expiry', async () => {
    const reader = await makeKey('scoped', { scopes: ['stt:usage'] });
    expect((await two.refusal({}, { token: reader.key })).body.err_code).toBe('MISSING_SCOPE');
    const { key } = await makeKey('scoped', { expires: new Date(Date.now() + 3000).toISOString() });
    const refused = async () => (await call(`GET ${two.url}/v1/usage`, key)).body.err_msg;
    await expect.poll(refused, WAIT).toBe('the API key has expired');
    expect((await admin(one, 'POST tenants/scoped/keys', { name: 'old', expires: '2020-01-01' })).status).toBe(400);
  });

  test('deleting a key ends its streams and its grants, and a mistyped id is a 404', async () => {
    const { id, key } = await makeKey('leaky');
    const grant = (await call(`POST ${one.url}/v1/auth/grant`, key)).body.access_token;
    const doomed = [await two.connect({}, { token: key }), await two.connect({}, { token: grant })];
    for (const request of [`DELETE tenants/other/keys/${id}`, `PUT revocations/${id.slice(0, -1)}`]) {
      expect((await admin(one, request)).status).toBe(404);
    }
    expect((await admin(one, `PUT revocations/${key}`)).status).toBe(400);
    await belayAdmin(one, ['keys', 'delete', 'leaky', id]);
    for (const live of doomed) expect((await live.closed).reason).toMatch(/^REVOKED/);
    for (const token of [key, grant]) expect((await two.refusal({}, { token })).status).toBe(401);
    expect((await admin(one, `DELETE tenants/leaky/keys/${id}`)).status).toBe(404);
    expect((await admin(two, 'GET tenants/leaky/keys')).body).toEqual({ keys: [] });
  });

  test("a customer's own key is imported once, and a weak one never", async () => {
    const key = randomBytes(20).toString('hex');
    await belayAdmin(one, ['keys', 'create', 'mover', '--name', 'old', '--import', '--expires', '90d'], `${key}\r\n`);
    expect(await say(two, key)).toBe(word.text);
    expect((await admin(two, 'POST tenants/thief/keys', { name: 'copy', key })).status).toBe(409);
    const { body } = await admin(one, 'POST tenants/mover/keys', { name: 'weak', key: 'password'.repeat(5) });
    expect(body.err_msg).toContain('too weak');
  });

  test('a plan sets limits, and neither a suspension nor changes made at once on two gateways lose any', async () => {
    const changes = [{ plan: 'gold' }, { streamsPerMinute: 7 }, { audioSecondsPerMonth: 99 }, { poolShare: 0.5 }];
    await Promise.all(changes.map((change, n) => admin(n % 2 ? one : two, 'PATCH tenants/planned', change)));
    const effective = { streams: 200, maxSessionSeconds: 900, ...Object.assign({}, ...changes) };
    await belayAdmin(one, ['tenants', 'suspend', 'planned']);
    expect((await two.refusal({}, { token: await token('planned') })).status).toBe(403);
    const restored = JSON.parse(await belayAdmin(two, ['tenants', 'unsuspend', 'planned', '--json']));
    expect(restored).toMatchObject({ suspended: false, effective });
    expect(await belayAdmin(one, ['tenants', 'set', 'planned', 'plan=null', 'pools=english'])).toMatch(
      /^streams +100 /m,
    );
    expect((await admin(one, 'PATCH tenants/planned', { plan: 'golf' })).body.err_msg).toContain('gold, corner');
  });

  test('G5: a tenant holds no more of a pool than its share, on all gateways together', async () => {
    const options = { token: await token('small') };
    const held = [await one.connect({}, options), await two.connect({}, options)];
    expect((await one.refusal({}, options)).body.err_msg).toContain('whole share');
    expect(await say(two, await token('large'))).toBe(word.text);
    await Promise.all(held.map((live) => live.finish()));
  });

  test('tenants and revocations come in pages', async () => {
    for (const jti of ['c', 'a', 'b']) await admin(one, `PUT revocations/${jti}`);
    const first = revocationsReply.parse((await admin(two, 'GET revocations?limit=2')).body);
    const second = revocationsReply.parse((await admin(two, `GET revocations?limit=2&cursor=${first.next}`)).body);
    expect([...first.revocations, ...second.revocations].map(({ jti }) => jti)).toEqual(['a', 'b', 'c']);
    expect(second.next).toBeUndefined();
    await makeKey('keyed');
    await say(one, await token('speaker'));
    const names = async () => tenantsReply.parse((await admin(two, 'GET tenants')).body).tenants.map(({ id }) => id);
    await expect.poll(names).toEqual(expect.arrayContaining(['keyed', 'small', 'speaker']));
  });

  test('over HTTP too, a name or an id that has never been seen is pointed out, and still takes effect', async () => {
    const [streaming, unused] = [await token('streaming'), await token('unused')];
    const live = await two.connect({}, { token: streaming });
    expect((await admin(one, 'PATCH tenants/streaming', { streams: 5 })).body.warning).toBeUndefined();
    expect((await admin(one, `PUT revocations/${decodeJwt(streaming).jti}`)).status).toBe(204);
    await live.closed;
    const warning = expect.stringContaining('never been seen');
    expect(await admin(one, `PUT revocations/${decodeJwt(unused).jti}`)).toMatchObject({
      status: 200,
      body: { warning },
    });
    expect((await two.refusal({}, { token: unused })).status).toBe(401);
    const { body } = await admin(one, 'PUT tenants/streamign', { streams: 5 });
    expect(body).toMatchObject({ streams: 5, warning });
    expect((await admin(one, 'PUT tenants/streamign', body)).body.warning).toBeUndefined();
  });

  test("a forced redact is in the request's record, and a tag's terminal codes are never printed raw", async () => {
    await admin(one, 'PUT tenants/forced', { options: { redact: 'pci', replace: 'secret:word' } });
    await say(two, await token('forced'), { redact: 'ssn', tag: '\x1b[2J\r\x9b31m\u202e' });
    const [record] = await until('its record', async () => {
      const { requests } = await records('tenant=forced');
      return requests.length > 0 && requests;
    });
    expect(record?.options).toMatchObject({ redact: 'ssn,pci', replace: '...' });
    const commands = ['usage --csv --group-by tag', 'usage --json --group-by tag', 'requests --json', 'export'];
    for (const printed of await Promise.all(commands.map((command) => belayAdmin(one, command.split(' '))))) {
      expect(printed).toContain('\\u009b31m\\u202e');
      expect(printed.replaceAll(/\r?\n/g, '')).not.toMatch(/\p{Cc}/u);
    }
  });

  test('the admin port takes HTTP/1.0, and refuses a body that is too long by cause', async () => {
    const socket = connect(one.adminPort, '127.0.0.1');
    socket.write('GET /readyz HTTP/1.0\r\nx_probe: 1\r\n\r\n');
    expect(await text(socket)).toMatch(/^HTTP\/1.1 200 .*\r\n\r\nok\n$/s);
    expect((await admin(one, 'PUT tenants/long', { plan: 'x'.repeat(1_000_000) })).status).toBe(413);
    expect((await admin(one, 'PUT tenants/odd', { '租户\n': 1 })).status).toBe(400);
  });

  test('G10: clients that send bad credentials without end are slowed, and good ones are not', async () => {
    const url = `${two.url}/v1/models`;
    const [good, forged] = [await token(), `${await token()}x`];
    const stop = new AbortController();
    let refused = 0;
    const flood = Array.from({ length: 100 }, async (_, n) => {
      for (; !stop.signal.aborted; refused++)
        expect((await call(`GET ${url}`, n % 2 ? forged : `key${n}`)).status).toBe(401);
    });
    const startedAtMs = performance.now();
    for (let n = 0; n < 100; n++) expect((await call(`GET ${url}`, good)).status).toBe(200);
    const allowed = 150 * Math.ceil((performance.now() - startedAtMs) / 1000 + 1);
    expect(refused).toBeLessThan(allowed);
    stop.abort();
    await Promise.all(flood);
  });

  test('a revocation by id says who used the token, and a slip in an id or a name is pointed out', async () => {
    const leaked = await token('careless');
    const { jti = '' } = decodeJwt(leaked);
    await say(two, leaked);
    await until('its record', async () => (await records(`key=${jti}`)).requests.length > 0);
    const remark = async (...args: string[]) => (await runAdmin(one, args)).stderr;
    const [right, mistyped, stranger, known] = await Promise.all([
      remark('revocations', 'add', jti),
      remark('revocations', 'add', jti.slice(1)),
      remark('tenants', 'suspend', 'carless'),
      makeKey('careful').then(() => remark('tenants', 'suspend', 'careful')),
    ]);
    expect(right).toContain('The tenant careless last used it');
    expect(mistyped).toContain('No request on record used that id');
    expect([stranger, known]).toEqual([expect.stringContaining('check its name'), '']);
  });

  test('the command shows plans, backends and live sessions, and ends one', async () => {
    const live = await two.connect({}, { token: await token('talker') });
    const [plans, backends, sessions] = await Promise.all(
      ['plans', 'backends', 'sessions'].map((name) => belayAdmin(one, [name])),
    );
    expect(plans).toMatch(/^corner +poolShare=0.25$/m);
    expect(backends).toMatch(new RegExp(`^english +${engine.url} +healthy`, 'm'));
    expect(sessions).toMatch(new RegExp(`${sessionId(live)} +talker +english`));
    await belayAdmin(one, ['sessions', 'end', sessionId(live)]);
    expect((await live.closed).reason).toMatch(/^ENDED_BY_ADMIN/);
  });

  test('a call leaves a record of what it asked for, with no words in it, that only its tenant reads', async () => {
    const { id, key } = await makeKey('caller');
    const query = { tag: 'ticket 7', extra: 'user:a:b', language: 'en', diarize: true };
    const live = await one.connect(query, { token: key });
    await live.send(word.pcm).finish();
    expect(live.finals[0]?.metadata.extra).toEqual({ user: 'a:b' });
    expect(live.messages.at(-1)).toMatchObject({ type: 'Metadata', extra: { user: 'a:b' } });

    const own = async (bearer: string) => (await call(`GET ${two.url}/v1/requests?tag=ticket+7`, bearer)).body.requests;
    const [record] = await until('the record', async () => (await own(key)).length > 0 && own(key));
    expect(record).toMatchObject({ id: sessionId(live), key_id: id, tags: ['ticket 7'], outcome: 'closed', words: 1 });
    expect(record).toMatchObject({ options: { language: 'en', extra: '...' }, ignored: ['diarize'] });
    expect(JSON.stringify(record).toLowerCase()).not.toContain(word.text.toLowerCase());
    expect(await own(await token('stranger'))).toEqual([]);
    expect((await records(`tenant=caller&from=${record.started}&to=${record.started}`)).requests).toHaveLength(1);
    expect((await records('tenant=caller&to=2020-01-01T14:02+01:00')).requests).toEqual([]);
  });

  test('refusals are recorded and logged, but not without bound', async () => {
    await admin(one, 'PATCH tenants/barred', { suspended: true });
    const options = { token: await token('barred') };
    await Promise.all(Array.from({ length: 100 }, () => one.refusal({ tag: 'retry' }, options)));
    const { requests } = await records('tenant=barred');
    expect(requests[0]).toMatchObject({ refused: true, outcome: 'TENANT_SUSPENDED', tags: ['retry'] });
    expect(requests.length).toBeLessThanOrEqual(60);
    const lines = one.logs.filter(({ msg, tenant }) => msg === 'request refused' && tenant === 'barred');
    expect(lines.length).toSatisfy((count: number) => count > 0 && count <= 60);
  });

  test('usage is split by kind, key and tag, a tag stays inert, and a refused file costs nothing', async () => {
    const [phone, batch] = [await makeKey('billed'), await makeKey('billed')];
    await say(one, phone.key, { tag: '=cmd|x\u001b[2J' });
    const { metadata } = await (await upload(batch.key, 'tag=a&tag=b&extra=k:1&extra=k:2')).json();
    expect(metadata).toMatchObject({ tags: ['a', 'b'], extra: { k: '2' } });
    expect((await upload(batch.key, 'tag=a', readFileSync(clip('no-pause').path).subarray(0, 100_000))).status).toBe(
      400,
    );
    const seconds = expect.closeTo(word.seconds, 1);
    const usage = async (groups: string) => (await call(`GET ${two.url}/v1/usage?group_by=${groups}`, phone.key)).body;
    await expect
      .poll(async () => (await usage('key,kind')).days)
      .toMatchObject([
        { kind: 'file', key: batch.id, audio_seconds: seconds, sessions: 1 },
        { kind: 'live', key: phone.id, audio_seconds: seconds, sessions: 1 },
      ]);
    expect(await usage('tag')).toMatchObject({ sessions: 2, days: [{ sessions: 1 }, { tag: 'a' }, { tag: 'b' }] });
    expect(Object.keys((await usage('')).days[0])).toEqual(['day', 'pool', 'audio_seconds', 'sessions']);
    expect((await usage('colour')).err_msg).toContain('group_by');

    const byTag = ['usage', '--tenant', 'billed', '--group-by', 'tag'];
    expect(await belayAdmin(two, [...byTag, '--csv'])).toContain(',english,"\'=cmd|x');
    expect(await belayAdmin(two, byTag)).toContain('=cmd|x\\u001b[2J');
  });

  test('a metric names the tenants that still use the previous secret', async () => {
    await call(`GET ${two.url}/v1/models`, await mintToken({ current: PREVIOUS }, { tenant: 'late', ttlSeconds: 60 }));
    await call(`GET ${two.url}/v1/models`, await mintToken({ current: SECRET }, { tenant: 'prompt', ttlSeconds: 60 }));
    expect(await two.metric('belay_previous_secret_uses_total')).toBe(1);
    expect(await two.metric('belay_previous_secret_uses_total', { tenant: 'late' })).toBe(1);
  });

  test('an export restores a lost Redis under a new secret, however often it is imported', async () => {
    const [kept, deleted, revoked] = [await makeKey('saved'), await makeKey('saved'), await token('saved')];
    await admin(one, `DELETE tenants/saved/keys/${deleted.id}`);
    await admin(one, `PUT revocations/${decodeJwt(revoked).jti}`);
    await admin(one, 'PATCH tenants/saved', { plan: 'gold', streams: 3 });
    await say(one, kept.key, { tag: 'before' });
    const file = join(folder, 'belay.json');
    await belayAdmin(one, ['export', file]);
    expect(statSync(file).mode & 0o077).toBe(0);
    expect(readFileSync(file, 'utf8')).not.toContain(kept.key);
    await belayAdmin(one, ['import', file]);
    expect(await usageOf(two, 'saved')).toMatchObject({ sessions: 1 });

    const empty = await startRedis();
    const env = { BELAY_SECRET: 'a-new-secret-0123456789abcdefghijklm', BELAY_SECRET_PREVIOUS: SECRET };
    const successor = await startGateway({ ...config, redis: { url: empty.url } }, env);
    onTestFinished(async () => void (await Promise.all([successor.kill(), empty.stop()])));
    await say(successor, await token('saved'), { tag: 'after' });
    for (const name of [file, '-']) await belayAdmin(successor, ['import', name], `\uFEFF${readFileSync(file)}`);
    const { body: usage } = await call(`GET ${successor.url}/v1/usage?group_by=tag`, kept.key);
    expect(usage).toMatchObject({ sessions: 2, days: [{ tag: 'after' }, { tag: 'before' }] });
    expect((await usageOf(successor, 'saved')).audio_seconds).toBeCloseTo(2 * word.seconds, 1);
    expect((await admin(successor, 'GET tenants/saved')).body).toMatchObject({ plan: 'gold', streams: 3 });
    for (const token of [deleted.key, revoked]) expect((await successor.refusal({}, { token })).status).toBe(401);

    writeFileSync(file, readFileSync(file).subarray(0, -20));
    await expect(belayAdmin(successor, ['import', file])).rejects.toThrow('cut short');
  });

  test('G8: with Redis down a key works on a gateway that never saw it used, and its record is held', async () => {
    const { key } = await makeKey('steady');
    await admin(two, 'GET plans');
    redis.freeze();
    expect(await say(two, key, { tag: 'outage' })).toBe(word.text);
    const newcomer = await startGateway(config);
    onTestFinished(() => newcomer.kill());
    expect((await newcomer.refusal({}, { token: key })).body.err_code).toBe('STORE_UNAVAILABLE');
    redis.thaw();
    await until('its record', async () => (await records('tag=outage')).requests.length === 1);
  });
});
