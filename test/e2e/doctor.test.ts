import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { parse } from 'yaml';
import { folderOf, nemotron } from '../engine/stand-ins.js';
import { loopbackCertificate } from '../support/certificate.js';
import { type Engine, startEngine, startOfflineEngine } from '../support/engine.js';
import { SECRET } from '../support/gateway.js';
import { belay, freePort } from '../support/processes.js';
import { clip } from '../support/speech.js';

const folder = mkdtempSync(join(tmpdir(), 'belay-doctor-'));
const oneTurn = clip('one-turn');
let engine: Engine;

beforeAll(async () => {
  engine = await startEngine({ encoder: 'encoder-1280.onnx', limit: 7 });
});

afterAll(async () => {
  await engine?.kill();
  rmSync(folder, { recursive: true });
});

async function doctor(args: string[], secret = SECRET) {
  const run = belay(['doctor', ...args], { BELAY_SECRET: secret, BELAY_REDIS_URL: '' });
  return { code: await run.exited, stdout: run.stdout, stderr: run.stderr };
}

function saved(name: string, text: string) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

describe.concurrent('belay doctor', () => {
  test('prints a pool block, which passes its own check as a config', async ({ expect }) => {
    const { stdout, code } = await doctor([engine.url, '--clip', oneTurn.path]);
    expect(code).toBe(0);
    const pool = parse(stdout).pools.default;
    expect(pool).toMatchObject({ chunkMs: 1280, windowMs: 1427.5, maxActiveConnections: 7 });
    expect(pool.canary).toEqual({ clip: oneTurn.path, text: oneTurn.text.toUpperCase() });
    expect(pool.tailMs).toBeGreaterThan(100);
    expect(pool.tailMs).toBeLessThan(700);

    const check = await doctor(['--config', saved('measured.yaml', stdout)]);
    expect(check).toMatchObject({ code: 0, stdout: expect.stringMatching(/ok .*7 slots.*hears the canary/) });
  });

  test("fails a key of another type than the certificate's, as a gateway does", async ({ expect, onTestFinished }) => {
    const certificate = loopbackCertificate();
    onTestFinished(certificate.remove);
    const checkWith = (name: string, key: string) => {
      const listen = { tls: { certFile: certificate.path, keyFile: saved(`${name}.pem`, key) } };
      const pools = { default: { backends: [engine.url] } };
      return doctor(['--config', saved(`${name}.json`, JSON.stringify({ listen, pools }))]);
    };
    const other = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
      type: 'pkcs8',
      format: 'pem',
    });
    expect((await checkWith('own', `${certificate.key}`)).stdout).toMatch(/ok +tls: the key fits/);
    expect((await checkWith('other', `${other}`)).stdout).toMatch(/FAIL +tls: .*not a pair/);
  });

  test('prints a block for an offline engine, and finds a second pass that is streaming', async ({
    expect,
    onTestFinished,
  }) => {
    const offline = await startOfflineEngine({ limit: 3 });
    onTestFinished(() => offline.kill());
    const { stdout } = await doctor([offline.url, '--clip', oneTurn.path]);
    const whole = parse(stdout).pools.default;
    expect(whole).toMatchObject({
      runtime: 'offline',
      maxActiveConnections: 3,
      canary: { text: oneTurn.text.toUpperCase() },
    });

    const backends = [engine.url];
    const pools = { live: { backends, fallback: 'whole', secondPass: 'other' }, whole, other: { backends } };
    const check = await doctor(['--config', saved('linked.json', JSON.stringify({ pools }))]);
    expect(check.code).toBe(1);
    expect(check.stdout).toMatch(/ok +pool whole.*3 slots.*offline job, and it hears the canary/);
    expect(check.stdout).toMatch(/FAIL +pools.live.secondPass: "other" is a streaming pool/);
  });

  test('fails a pool whose backends run two models', async ({ expect, onTestFinished }) => {
    const other = await startEngine({ model: folderOf(nemotron(), onTestFinished) });
    onTestFinished(() => other.kill());
    const pools = { mixed: { backends: [engine.url, other.url] } };
    const check = await doctor(['--config', saved('mixed.json', JSON.stringify({ pools }))]);
    expect(check).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/FAIL +pool mixed: its backends run .*callsign/),
    });
  });

  test('names everything that is wrong with a config, and fails', async ({ expect }) => {
    const nobody = `127.0.0.1:${await freePort()}`;
    const config = {
      redis: { url: `redis://:hunter2@${nobody}` },
      auth: { issuers: [{ issuer: 'idp', audience: 'belay', jwksUrl: `http://${nobody}/jwks` }] },
      pools: { main: { backends: [engine.url, `ws://${nobody}`] } },
    };
    const { code, stdout, stderr } = await doctor(['--config', saved('wrong.json', JSON.stringify(config))], 'short');
    expect(code).toBe(1);
    expect(stdout.trim().split('\n')).toEqual([
      expect.stringMatching(/^FAIL +secret: BELAY_SECRET has only 5 bytes/),
      expect.stringMatching(/^FAIL +redis: /),
      expect.stringMatching(/^FAIL +issuer idp: .*ECONNREFUSED/),
      expect.stringMatching(/^ok +pool main/),
      expect.stringMatching(/^FAIL +pool main.*ECONNREFUSED/),
    ]);
    expect(stdout + stderr).not.toContain('hunter2');
  });

  test('a mistake ends with one line', async ({ expect }) => {
    expect(await doctor([])).toMatchObject({ code: 1, stderr: expect.stringMatching(/^belay: give either .*\n$/) });
    const { stderr } = await doctor([`ws://127.0.0.1:${await freePort()}`]);
    expect(stderr).toMatch(/^belay: .*ECONNREFUSED.*check the address.*\n$/);
  });
});
