import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { admin } from '../support/fleet.js';
import { type ConfigInput, Gateway, SECRET, token } from '../support/gateway.js';
import { Live } from '../support/live.js';
import { belay, freePort, installed, until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { TenantSite, textOf } from '../support/tenant-site.js';

const [turn, word] = [clip('one-turn'), clip('one-word')];
const MID_SENTENCE = 32_000;
const folder = mkdtempSync(join(tmpdir(), 'belay-reload-'));
const address = { host: '127.0.0.1', port: 0 };

let one: Engine;
let two: Engine;
let gateway: Reloadable;

/** A gateway whose file stays on disk. */
class Reloadable extends Gateway {
  readonly file = join(mkdtempSync(join(folder, 'gateway-')), 'belay.yaml');

  async start(...flags: string[]) {
    this.write(this.config);
    const env = { BELAY_SECRET: SECRET, BELAY_REDIS_URL: '', BELAY_LOG_LEVEL: 'info', ...this.env };
    this.process = belay(['gateway', '--config', this.file, ...flags], env);
    const { port, adminPort } = await this.logged('listening');
    Object.assign(this, { port, adminPort });
    return this;
  }

  write(config: ConfigInput | string) {
    const whole = (given: ConfigInput) => {
      const session = { stallMs: 30_000, finalizeTimeoutMs: 30_000, idleTimeoutMs: 60_000, ...given.session };
      return JSON.stringify({ listen: address, admin: address, redis: { forgetful: true }, ...given, session });
    };
    writeFileSync(this.file, typeof config === 'string' ? config : whole(config));
  }

  logged(start: string, from = 0) {
    return until(start, () => this.logs.slice(from).find(({ msg }) => new RegExp(`^(${start})`).test(String(msg))));
  }

  /** Gives the log line that tells the outcome. */
  hangUp(config: ConfigInput | string) {
    const from = this.logs.length;
    this.write(config);
    this.process.signal('SIGHUP');
    return this.logged('config reloaded|config not reloaded|SIGHUP ignored', from);
  }

  async reload(config: ConfigInput) {
    const { msg, reason } = await this.hangUp(config);
    expect(reason ?? msg).toBe('config reloaded');
  }
}

const on = (engine: Engine, settings = {}) => ({ backends: [engine.url], ...settings });
const base = () => ({ pools: { first: on(one) } });

/** A pong in mid-sentence would tell the gateway that the turn is over, and split a word. */
const STALLS = { autoPong: false };

/** Says half a sentence. `end` says the rest, and checks that all of it was heard. */
async function halfACall(opening = gateway.connect({}, STALLS)) {
  const live = await opening;
  // The pong shows that the audio has arrived.
  await new Promise((resolve) => live.send(turn.pcm.subarray(0, MID_SENTENCE)).socket.once('pong', resolve).ping());
  const end = async () => expect(await live.send(turn.pcm.subarray(MID_SENTENCE)).finish()).toBe(turn.text);
  return { live, end };
}

async function models() {
  const reply = await fetch(`${gateway.url}/v1/models`, { headers: { authorization: `Token ${await token()}` } });
  return ((await reply.json()) as { stt: { name: string }[] }).stt.map(({ name }) => name);
}

/** Makes a whole call, and gives its log line. */
async function call(query = {}) {
  const live = await gateway.connect(query);
  expect(await live.send(word.pcm).finish()).toBe(word.text);
  return gateway.sessionLog(live);
}

beforeAll(async () => {
  [one, two] = await Promise.all([startEngine(), startEngine()]);
  gateway = await new Reloadable(base(), {}).start();
});
afterAll(async () => {
  await Promise.all([gateway?.kill(), one?.kill(), two?.kill()]);
  rmSync(folder, { recursive: true });
});

test('an added pool serves at once, and a removed one finishes its calls and then stops', async () => {
  const before = await halfACall();
  await gateway.reload({ pools: { first: on(one), second: on(two) } });
  const onSecond = await halfACall(gateway.connect({ model: 'second' }, STALLS));
  expect(await models()).toEqual(['first', 'second']);
  expect(await gateway.metric('belay_backends', { pool: 'second', state: 'healthy' })).toBe(1);
  expect(await gateway.metrics()).toContain('belay_gap_seconds_total{pool="second"} 0');

  await gateway.reload(base());
  expect(await models()).toEqual(['first']);
  expect(await call({ model: 'second' })).toMatchObject({ pool: 'first' });
  expect(await gateway.metric('belay_sessions', { pool: 'second' })).toBe(1);
  await Promise.all([before.end(), onSecond.end()]);
  expect(await gateway.logged('retired pool has stopped')).toMatchObject({ pool: 'second' });
  // Left as they were, these would show a pool that is gone. At zero, they would raise the alert for one that is down.
  expect(await gateway.metrics()).not.toMatch(/^belay_(sessions|backends|slots)\{pool="second"/m);
});

test('a call moves off a backend that has left the file, and no call is refused meanwhile', async () => {
  await gateway.reload(base());
  const { live } = await halfACall();
  let reloading = true;
  const reloaded = gateway.reload({ pools: { first: on(two) } }).finally(() => {
    reloading = false;
  });
  while (reloading) await (await gateway.connect()).finish();
  await reloaded;

  await live.send(turn.pcm.subarray(MID_SENTENCE)).finalize();
  await until('the call to leave', async () => (await one.metric('belay_engine_streams')) === 0);
  expect(await live.send(word.pcm).finish()).toBe(`${turn.text} ${word.text}`);
  expect(await gateway.sessionLog(live)).toMatchObject({ backend: two.url, failovers: 0 });
});

test("a pool's new settings apply to new calls, and a running call keeps the old", async () => {
  await gateway.reload(base());
  const { end } = await halfACall();
  const canary = { clip: word.path, text: word.text };
  await gateway.reload({ pools: { first: on(one, { languages: ['en'], maxActiveConnections: 2, canary }) } });
  expect(await gateway.refusal({ language: 'fr' })).toMatchObject({ body: { err_code: 'UNSUPPORTED_LANGUAGE' } });
  // The running call still counts against the backend.
  const second = await halfACall();
  expect(await gateway.refusal()).toMatchObject({ body: { err_code: 'NO_CAPACITY' } });
  await Promise.all([end(), second.end()]);
});

test('limits, issuers, origins and upload sizes apply to new requests', async () => {
  const { publicKey, privateKey } = await generateKeyPair('ES256');
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const provider = createServer((_, response) => response.end(keys)).listen(0, address.host);
  onTestFinished(() => void provider.close());
  await once(provider, 'listening');
  const issuer = `http://${address.host}:${(provider.address() as AddressInfo).port}`;
  const outside = await new SignJWT({ iss: issuer, aud: 'belay', tenant: 'globex', scope: 'stt:listen' })
    .setProtectedHeader({ alg: 'ES256' })
    .setExpirationTime('1h')
    .sign(privateKey);

  await gateway.reload(base());
  const calls = [await halfACall(), await halfACall()];
  expect(await gateway.refusal({}, { token: outside })).toMatchObject({ status: 401 });
  const origin = 'https://app.example.com';
  await gateway.reload({
    ...base(),
    auth: { issuers: [{ issuer, audience: 'belay', jwksUrl: issuer }] },
    limits: { tenants: { acme: { streams: 1 } } },
    cors: { origins: [origin] },
    files: { maxUploadMiB: 0.001 },
  });
  expect(await gateway.refusal()).toMatchObject({ status: 429 });
  calls.push(await halfACall(gateway.connect({}, { ...STALLS, token: outside })));
  const headers = { origin, authorization: `Token ${outside}` };
  const upload = await fetch(`${gateway.url}/v1/listen`, { method: 'POST', headers, body: Buffer.alloc(4096, 1) });
  expect([upload.status, upload.headers.get('access-control-allow-origin')]).toEqual([413, origin]);

  await gateway.reload(base());
  expect(await gateway.refusal({}, { token: outside })).toMatchObject({ status: 401 });
  await Promise.all(calls.map(({ end }) => end()));
});

test('outbound.allow applies to new requests', async () => {
  const files = createServer((_, response) => response.end(readFileSync(word.path))).listen(0, address.host);
  onTestFinished(() => void files.close());
  await once(files, 'listening');
  const origin = `http://${address.host}:${(files.address() as AddressInfo).port}`;
  const headers = { authorization: `Token ${await token()}`, 'content-type': 'application/json' };
  const body = JSON.stringify({ url: `${origin}/word.wav` });
  const byUrl = async () => (await fetch(`${gateway.url}/v1/listen`, { method: 'POST', headers, body })).text();

  await gateway.reload({ ...base(), outbound: { allow: [origin] } });
  expect(await byUrl()).toContain(`"transcript":"${word.text}"`);
  await gateway.reload(base());
  expect(await byUrl()).toContain('outbound.allow');
});

test('a callback is held back while outbound.allow lacks its origin, and sent when that returns', async () => {
  const site = await new TenantSite().start();
  onTestFinished(() => site.stop());
  const allowing = { ...base(), outbound: { allow: [site.origin] } };
  await gateway.reload(allowing);
  site.answer = () => 503;
  const id = await site.submit(gateway, readFileSync(word.path));
  await gateway.logged('a callback failed');

  await gateway.reload(base());
  await until('a try to be refused', () =>
    gateway.logs.some(({ request, cause }) => request === id && /outbound\.allow/.test(String(cause))),
  );
  site.answer = () => 200;
  await gateway.reload(allowing);
  expect(textOf(await site.delivered(id))).toBe(word.text);
});

test('a bad file is logged and changes nothing', async () => {
  await gateway.reload(base());
  const { end } = await halfACall();
  const withGoodParts = (first: object, rest = {}) => ({
    pools: { first: on(one, first), second: on(two) },
    limits: { default: { streams: 1 } },
    ...rest,
  });
  const faults: [ConfigInput | string, RegExp][] = [
    ['pools: [', /belay\.yaml:1/],
    ['', /pools: is required/],
    [withGoodParts({ aliasses: [] }), /aliasses: unknown key/],
    [withGoodParts({ canary: { clip: 'absent.wav', text: 'yes' } }), /absent\.wav \(there is no such file\)/],
    [withGoodParts({ canary: { clip: word.path, text: 'not this' } }), /does not hear the canary's text/],
    [withGoodParts({ backends: [`ws://${address.host}:${await freePort()}`] }), /no backend would serve it/],
    [withGoodParts({ secondPass: 'second' }), /"second" is a streaming pool/],
    [withGoodParts({}, { listen: { ...address, tls: { certFile: 'no', keyFile: 'no' } } }), /listen\.tls needs/],
  ];
  for (const [config, reason] of faults) {
    expect(await gateway.hangUp(config)).toMatchObject({ reason: expect.stringMatching(reason) });
    expect(await gateway.metrics()).toMatch(/^belay_last_reload_ok 0$/m);
    expect(await models()).toEqual(['first']);
  }
  await call();
  await gateway.reload(base());
  expect(await gateway.metric('belay_last_reload_ok')).toBe(1);
  await end();
});

test('settings that need a restart are named, and the rest apply', async () => {
  const from = gateway.logs.length;
  await gateway.reload({
    pools: { renamed: on(one) },
    listen: { ...address, port: 1 },
    redis: { keyPrefix: 'other', forgetful: true },
  });
  expect(await gateway.logged('some settings', from)).toMatchObject({ settings: ['listen.port', 'redis.keyPrefix'] });
  expect(await call()).toMatchObject({ pool: 'renamed' });
});

test('a file of 10,000 tenants is parsed while calls are served', async () => {
  const tenants = Object.fromEntries(
    Array.from({ length: 10_000 }, (_, n) => [`t${n}`, { streams: n, pools: ['first'] }]),
  );
  const { socket } = await gateway.connect();
  let done = false;
  const startedAtMs = performance.now();
  const reloading = gateway.reload({ ...base(), limits: { tenants } }).finally(() => {
    done = true;
  });
  let longestMs = 0;
  while (!done) {
    const sentAtMs = performance.now();
    socket.ping();
    await once(socket, 'pong');
    longestMs = Math.max(longestMs, performance.now() - sentAtMs);
    await sleep(5);
  }
  await reloading;
  socket.close();
  // As a part of the reload's own time, so that it holds on a slow machine.
  expect(longestMs / (performance.now() - startedAtMs)).toBeLessThan(0.4);
  expect((await admin(gateway, 'GET tenants/t9999')).body.effective.streams).toBe(9999);
});

/** Runs in a gateway. At each SIGUSR2 it prints the most CPU time that its main thread has spent between two timers. */
const STALL_PROBE = `
  const cpuMs = () => parseInt(require('node:fs').readFileSync('/proc/thread-self/schedstat', 'utf8')) / 1e6;
  let [lastMs, longestMs] = [cpuMs(), 0];
  if (require('node:worker_threads').isMainThread) {
    setInterval(() => {
      const nowMs = cpuMs();
      [lastMs, longestMs] = [nowMs, Math.max(longestMs, nowMs - lastMs)];
    }, 2).unref();
    process.on('SIGUSR2', () => {
      console.error('longest', longestMs);
      longestMs = 0;
    });
  }`;

// CPU time, unlike the wall clock, does not depend on what else the machine is doing.
test.skipIf(!existsSync('/proc/thread-self/schedstat'))(
  'a reload of 10,000 tenants stalls no call for 50 ms',
  async () => {
    const probe = join(folder, 'probe.cjs');
    writeFileSync(probe, STALL_PROBE);
    const probed = await new Reloadable(base(), { NODE_OPTIONS: `--require ${probe}` }).start();
    onTestFinished(() => probed.kill());
    const longestMs = async () => {
      const from = probed.process.stderr.length;
      probed.process.signal('SIGUSR2');
      return Number(await until('the probe', () => /longest (\S+)\n/.exec(probed.process.stderr.slice(from))?.[1]));
    };
    const tenants = Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`t${n}`, { streams: n }]));
    await longestMs();
    await probed.reload({ ...base(), limits: { tenants } });
    expect(await longestMs()).toBeLessThan(50);
  },
);

test('a reload that takes a plan from a tenant is refused, until the tenant has been moved', async () => {
  await gateway.reload({ ...base(), limits: { plans: { gold: { streams: 7 }, unused: {} } } });
  await admin(gateway, 'PATCH tenants/loyal', { plan: 'gold' });
  expect((await gateway.hangUp(base())).reason).toMatch(/lacks "gold", the plan of "loyal":/);
  expect((await admin(gateway, 'GET tenants/loyal')).body.effective.streams).toBe(7);
  await admin(gateway, 'DELETE tenants/loyal');
  await gateway.reload(base());
});

test('a SIGHUP during a reload waits its turn', async () => {
  const silent = createServer()
    .on('upgrade', () => {})
    .listen(0, address.host);
  onTestFinished(() => void silent.close());
  await once(silent, 'listening');
  const from = gateway.logs.length;
  const canary = once(silent, 'upgrade');
  gateway.write({ pools: { slow: { backends: [`ws://${address.host}:${(silent.address() as AddressInfo).port}`] } } });
  gateway.process.signal('SIGHUP');
  const [, socket] = await canary;

  const first = gateway.hangUp(base());
  await models();
  socket.destroy();
  await first;
  const outcomes = () => gateway.logs.slice(from).filter(({ msg }) => msg === 'config reloaded');
  await until('both reloads', () => outcomes().length === 2);
  expect(outcomes().map(({ pools }) => pools)).toEqual([['slow'], ['first']]);
});

test('with --watch, a file whose link is swapped reloads with no signal', async () => {
  const watching = await new Reloadable(base(), {}).start('--watch');
  onTestFinished(() => watching.kill());
  const { end } = await halfACall(watching.connect({}, STALLS));
  const next = new Reloadable({}, {});
  next.write({ pools: { first: on(one), second: on(two) } });
  symlinkSync(next.file, `${watching.file}.new`);
  renameSync(`${watching.file}.new`, watching.file);
  expect(await watching.logged('config')).toMatchObject({ msg: 'config reloaded', pools: ['first', 'second'] });
  await end();
});

test('a SIGHUP during a drain is ignored, and the drain ends cleanly', async () => {
  await gateway.reload(base());
  const { end } = await halfACall();
  const exited = gateway.drain();
  await gateway.logged('draining');
  expect((await gateway.hangUp({ pools: { other: on(two) } })).msg).toMatch(/^SIGHUP ignored/);
  await end();
  expect(await exited).toBe(0);
});

test.runIf(installed('openssl'))(
  'a renewed certificate is served with and without SNI, while calls go on',
  async () => {
    const tls = { certFile: join(folder, 'cert.pem'), keyFile: join(folder, 'key.pem') };
    const issue = (name: string, keyFile = tls.keyFile) => {
      const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=${name}`.split(' ');
      execFileSync('openssl', [...request, '-out', tls.certFile, '-keyout', keyFile], { stdio: 'ignore' });
    };
    issue('original');
    const config = { ...base(), listen: { ...address, tls } };
    const secure = await new Reloadable(config, {}).start();
    onTestFinished(() => secure.kill());
    vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
    onTestFinished(() => void vi.unstubAllEnvs());

    const open = async () =>
      halfACall(Live.connect(`https://${address.host}:${secure.port}`, { ...STALLS, token: await token() }));
    const served = async (servername?: string) => {
      const socket = connect({ host: address.host, port: secure.port, servername });
      await once(socket, 'secureConnect');
      const name = socket.getPeerCertificate().subject.CN;
      socket.destroy();
      return name;
    };
    const calls = [await open()];
    const ways = {
      signalled: () => secure.reload(config),
      noticed: (from: number) => secure.logged('certificate renewed', from),
    };
    for (const [name, takeUp] of Object.entries(ways)) {
      const from = secure.logs.length;
      issue(name);
      await takeUp(from);
      expect([await served(), await served('stt.example.com')]).toEqual([name, name]);
      calls.push(await open());
    }

    issue('without-its-key', join(folder, 'elsewhere.pem'));
    expect((await secure.hangUp(config)).reason).toMatch(/listen\.tls needs/);
    expect(await served()).toBe('noticed');
    await Promise.all(calls.map(({ end }) => end()));
  },
);
