import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import OpenAI from 'openai';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { converted, listen, repeatedWav } from '../support/files.js';
import { admin, call, usageOf } from '../support/fleet.js';
import { type ConfigInput, type Gateway, startGateway, token } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { type RedisServer, startRedis } from '../support/redis.js';
import { clip } from '../support/speech.js';
import { LINK_SECRET, type Posted, TenantSite, textOf } from '../support/tenant-site.js';

const WAIT = { timeout: 60_000 };
const speech = clip('one-turn');
const wav = readFileSync(speech.path);
const site = new TenantSite();
let engine: Engine;

const start = (config: Partial<ConfigInput> = {}) =>
  startGateway({
    pools: { p: { backends: [engine.url], languages: ['en'] } },
    outbound: { allow: [site.origin], maxCallbacks: 3 },
    ...config,
  });

/** A link whose first download stops short of the file's end, and stays open. */
function stuckOnce(file: Buffer) {
  const stuck = {
    downloads: 0,
    link: site.link((_, response) => {
      if (++stuck.downloads === 1) response.write(file.subarray(0, -1000));
      else response.end(file);
    }),
  };
  return stuck;
}

beforeAll(async () => {
  [engine] = await Promise.all([startEngine(), site.start()]);
});

afterAll(() => Promise.all([engine?.kill(), site.stop()]));

describe('callbacks from a gateway with no Redis', () => {
  let gateway: Gateway;
  beforeAll(async () => {
    const pool = { backends: [engine.url], languages: ['en'] };
    gateway = await start({ pools: { p: pool, premium: pool }, limits: { default: { pools: ['p'] } } });
  });
  afterAll(() => gateway?.kill());

  const secretOf = async (bearer: string) => call(`GET ${gateway.url}/v1/callbacks/secret`, bearer);
  /** OpenAI's SDK has a checker of Standard Webhooks. */
  const verify = async (tenant: string, { raw, headers }: Posted) =>
    new OpenAI({ apiKey: 'unused', baseURL: site.origin }).webhooks.verifySignature(
      raw,
      headers as Record<string, string>,
      (await secretOf(await token(tenant))).body.secret,
    );

  test("a link's reply is posted under its id, signed with its tenant's secret", async () => {
    const id = await site.submit(gateway, site.link(wav), 'signed', { extra: 'order:7' });
    const post = await site.delivered(id);
    expect([post.method, textOf(post)]).toEqual(['POST', speech.text]);
    expect(post.body.metadata).toMatchObject({ request_id: id, extra: { order: '7' } });
    await verify('signed', post);
    await expect(verify('other', post)).rejects.toThrow(/signature/);
    await expect(verify('signed', { ...post, raw: `${post.raw} ` })).rejects.toThrow(/signature/);
    expect((await secretOf(await token('signed', { scopes: ['stt:listen'] }))).status).toBe(403);
  });

  test('a long reply to an upload comes whole at each try, by PUT and with credentials, and is metered once', async () => {
    const times = 75;
    site.answer = (id) => (site.triesOf(id).length === 0 ? 503 : 200);
    onTestFinished(() => {
      site.answer = () => 200;
    });
    const callback = site.hook.replace('//', '//me:p%40ss@');
    const options = { callback, callback_method: 'put', utterances: 'true' };
    const id = await site.submit(gateway, repeatedWav(speech.pcm, times), 'retried', options);
    const post = await site.delivered(id);
    expect(post.raw.length).toBeGreaterThan(64 * 1024);
    expect(site.triesOf(id).map(({ raw }) => raw)).toEqual([post.raw, post.raw]);
    expect([post.method, post.headers.authorization]).toEqual(['PUT', `Basic ${btoa('me:p@ss')}`]);
    await verify('retried', post);
    const billed = { sessions: 1, audio_seconds: expect.closeTo(times * speech.seconds, 1) };
    expect(await usageOf(gateway, 'retried')).toMatchObject(billed);
    expect(await gateway.metric('belay_callbacks_total', { outcome: 'failed' })).toBe(1);
  });

  test.for([
    ['REMOTE_CONTENT_ERROR', () => site.link((_, response) => response.writeHead(403).end())],
    ['UNSUPPORTED_MEDIA', () => Buffer.from('this is not a recording of anything')],
  ] as const)('%s comes by callback, and leaves a record', async ([code, file]) => {
    const id = await site.submit(gateway, file());
    expect((await site.delivered(id)).body).toMatchObject({ err_code: code, request_id: id });
    for (const outcome of [code, code.toLowerCase()]) {
      const { body } = await admin(gateway, `GET requests?id=${id}&outcome=${outcome}`);
      expect(body.requests).toMatchObject([{ outcome: code }]);
    }
  });

  test.for([
    [{ callback: 'http://127.0.0.1:1/' }, /^callback: .*outbound\.allow/],
    [{ callback: 'example.com/hook' }, /^callback: must be a URL/],
    [{ callback_method: 'get' }, /^callback_method: must be POST or PUT/],
    [{ language: 'de' }, /language/],
  ] as const)('%o is refused at once', async ([options, message]) => {
    const reply = await listen(gateway, wav, { callback: site.hook, ...options });
    expect([reply.status, (await reply.json()).err_msg]).toEqual([400, expect.stringMatching(message)]);
  });

  test.for([
    ['an unknown encoding', wav, { encoding: 'g729' }],
    ['a raw encoding with no rate', wav, { encoding: 'mulaw' }],
    ['an empty file', '', {}],
    ['a pool that the tenant may not use', wav, { model: 'premium' }],
  ] as const)('%s is refused at once, as it is with no callback', async ([, file, options]) => {
    const refusal = async (more: Record<string, string>) => {
      const reply = await listen(gateway, file, { ...options, ...more });
      return { status: reply.status, ...(await reply.json()), request_id: null };
    };
    const plain = await refusal({});
    expect(plain.err_msg).toMatch(/encoding|empty|pool/);
    expect(await refusal({ callback: site.hook })).toEqual(plain);
  });

  test('a warning about an option whose name no header can hold does not stop the reply', async () => {
    const post = await site.delivered(await site.submit(gateway, wav, 'acme', { '语言\n': 'zh' }));
    expect([textOf(post), post.headers['belay-warnings']]).toEqual([speech.text, expect.stringMatching(/^\?{3} was/)]);
  });

  test('a link that waits is not fetched once its tenant is suspended', async () => {
    await admin(gateway, 'PATCH tenants/barred', { streams: 1 });
    const [running, waiting] = [stuckOnce(wav), stuckOnce(wav)];
    const ids = [
      await site.submit(gateway, running.link, 'barred'),
      await site.submit(gateway, waiting.link, 'barred'),
    ];
    await until('the first download', () => running.downloads > 0);
    await admin(gateway, 'PATCH tenants/barred', { suspended: true });
    for (const id of ids) expect((await site.delivered(id)).body.err_code).toBe('TENANT_SUSPENDED');
    expect(waiting.downloads).toBe(0);
  });

  test("G9: jobs wait while their tenant's calls hold its streams, up to a bound of its own", async () => {
    await admin(gateway, 'PATCH tenants/busy', { streams: 1 });
    const live = await gateway.connect({}, { token: await token('busy') });
    const ids = [];
    for (const file of [converted(speech.path, 'm4a'), site.link(wav), wav]) {
      ids.push(await site.submit(gateway, file, 'busy'));
    }
    await expect(site.submit(gateway, site.link(wav), 'busy')).rejects.toThrow('TOO_MANY_CALLBACKS');
    expect(textOf(await site.delivered(await site.submit(gateway, wav, 'other')))).toBe(speech.text);
    expect(ids.flatMap((id) => site.triesOf(id))).toEqual([]);
    await live.finish();
    for (const id of ids) expect(textOf(await site.delivered(id))).toBe(speech.text);
  });

  test('a drain that runs out of time answers the running job and the waiting one with an error', async () => {
    const leaving = await start({ session: { drainTimeoutMs: 0 }, limits: { default: { streams: 1 } } });
    const ids = [await site.submit(leaving, stuckOnce(wav).link), await site.submit(leaving, site.link(wav))];
    expect(await leaving.drain()).toBe(0);
    expect(ids.flatMap((id) => site.triesOf(id))).toMatchObject(
      ids.map(() => ({ body: { err_code: 'REQUEST_LOST' } })),
    );
  });
});

describe.skipIf(!installed('redis-server'))('callbacks from gateways that share a Redis', () => {
  let redis: RedisServer;
  beforeAll(async () => {
    redis = await startRedis();
  });
  afterAll(() => redis?.stop());

  async function join(keyPrefix: string, config: Partial<ConfigInput> = {}) {
    const gateway = await start({ redis: { url: redis.url, keyPrefix }, ...config });
    onTestFinished(() => gateway.kill());
    return gateway;
  }

  test("G7, G11: a killed gateway's link is done again and metered once, and its upload is reported lost", async () => {
    const times = 20;
    const first = await join('killed');
    const stuck = stuckOnce(repeatedWav(speech.pcm, times));
    site.answer = () => 500;
    const [byLink, byUpload] = [
      await site.submit(first, stuck.link, 'links'),
      await site.submit(first, wav, 'uploads'),
    ];
    // More than a resume may repeat for free.
    await until('the link to be metered', async () => (await usageOf(first, 'links')).audio_seconds > 30);
    await until('the upload to be metered', async () => (await usageOf(first, 'uploads')).audio_seconds > 0);
    const held = JSON.stringify(await redis.dump());
    expect(held).toContain(`killed:v1:callback:${byLink}`);

    await first.kill();
    const second = await join('killed');
    site.answer = () => 200;
    expect(textOf(await site.delivered(byLink))).toBe(Array(times).fill(speech.text).join(' '));
    expect((await site.delivered(byUpload)).body.err_code).toBe('REQUEST_LOST');
    const billed = { sessions: 1, audio_seconds: expect.closeTo(times * speech.seconds, 1) };
    await expect.poll(() => usageOf(second, 'links'), WAIT).toMatchObject(billed);
    await expect.poll(() => usageOf(second, 'uploads'), WAIT).toMatchObject({ sessions: 0, audio_seconds: 0 });

    const dump = await redis.dump();
    const due = dump.find(({ key }) => key === 'killed:v1:expiry')?.value;
    for (const { key } of dump.filter(({ key }) => key.includes(':callback'))) {
      expect(due).toContain(key.replace('killed:v1:', ''));
    }
    const written = [held, JSON.stringify(dump), first.process.stdout, second.process.stdout, await second.metrics()];
    for (const secret of [LINK_SECRET, site.origin, speech.text]) expect(written.join()).not.toContain(secret);
  });

  test('a drain waits for an upload, and hands on a link whose receiver is down', async () => {
    const first = await join('drained');
    site.answer = () => 500;
    const [byLink, byUpload] = [await site.submit(first, site.link(wav)), await site.submit(first, wav)];
    await until('both to be tried', () => site.triesOf(byLink).length > 0 && site.triesOf(byUpload).length > 0);
    const drained = first.drain();
    await until('the drain to begin', () => first.logs.some(({ msg }) => msg === 'draining'));
    await expect(site.submit(first, wav)).rejects.toThrow('DRAINING');
    site.answer = (id) => (id === byUpload ? 200 : 500);
    expect(await drained).toBe(0);
    expect(textOf(await site.delivered(byUpload))).toBe(speech.text);

    site.answer = () => 200;
    const second = await join('drained');
    expect(textOf(await site.delivered(byLink))).toBe(speech.text);
    const billed = { sessions: 2, audio_seconds: expect.closeTo(2 * speech.seconds, 1) };
    await expect.poll(() => usageOf(second, 'acme'), WAIT).toMatchObject(billed);
  });

  test('a gateway that is slow to start takes no job until it has its pools', async () => {
    const first = await join('slow', { session: { drainTimeoutMs: 0 } });
    const stuck = stuckOnce(wav);
    const id = await site.submit(first, stuck.link);
    await until('the download', () => stuck.downloads > 0);
    expect(await first.drain()).toBe(0);

    // A start waits some seconds for a backend that never answers.
    const frozen = createServer((socket) => socket.resume().on('error', () => {}));
    await once(frozen.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void frozen.close());
    await join('slow', { pools: { p: { backends: [engine.url, `ws://127.0.0.1:${frozen.address().port}`] } } });
    expect(textOf(await site.delivered(id))).toBe(speech.text);
  });

  test('a job outlasts a Redis that loses its data, and none is accepted while Redis is down', async () => {
    const gateway = await join('emptied');
    site.answer = () => 500;
    const id = await site.submit(gateway, site.link(wav));
    await until('a try', () => site.triesOf(id).length > 0);
    await redis.kill();
    await expect(site.submit(gateway, site.link(wav))).rejects.toThrow('STORE_UNAVAILABLE');
    await redis.restart();
    await until('the job to be put back', () => redis.with((client) => client.exists(`emptied:v1:callback:${id}`)));
    site.answer = () => 200;
    expect(textOf(await site.delivered(id))).toBe(speech.text);
  });
});
