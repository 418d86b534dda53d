import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { configSchema } from '../../src/config/schema.js';

const folder = mkdtempSync(join(tmpdir(), 'belay-config-'));
afterAll(() => rmSync(folder, { recursive: true }));

function load(content: string | Buffer, name = 'belay.yaml', env = {}) {
  writeFileSync(join(folder, name), content);
  return loadConfig(join(folder, name), env);
}

const YAML = 'pools:\n  english:\n    backends: [ws://127.0.0.1:6006]\n';
const JSON_TEXT = '{\n\t"pools": {"english": {"backends": ["ws://127.0.0.1:6006"]}}\n}\n';

test('only pools is required', () => {
  expect(load(YAML)).toMatchObject({
    listen: { host: '0.0.0.0', port: 8080 },
    admin: { port: 9090 },
    pools: { english: { backends: ['ws://127.0.0.1:6006'], sampleRate: 16_000, reserveSlots: null } },
    session: { stallMs: 700, replayWindowMs: null },
    limits: { default: { streams: 100 } },
  });
});

test.for([
  ['a BOM and CRLF', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`, 'belay.yaml'],
  ['comments and a document marker', `# Ünïcode\n---\n${YAML}session:\n  # stallMs: 5\n`, 'belay.yml'],
  ['nulls for defaults', `${YAML}    reserveSlots: null\nsession: { replayWindowMs: null }\n`, 'belay.yaml'],
  ['JSON', JSON_TEXT, 'belay.json'],
  ['JSON with a BOM, CRLF and comments', `\uFEFF// a\r\n/* b */${JSON_TEXT.replaceAll('\n', '\r\n')}`, 'belay.json'],
  ['JSON with a trailing comma', JSON_TEXT.replace('}}', '}},'), 'belay.json'],
])('%s changes nothing', ([, content, name]) => {
  expect(load(content, name)).toEqual(load(YAML));
});

test.for([
  [`${YAML}sesion: {}\n`, /belay\.yaml:4: sesion: unknown key/],
  ['pools:\n  english:\n    backend: [ws://a:1]\n', /:3: pools\.english\.backend: unknown key/],
  [`${YAML}listen: { port: eighty }\n`, /:4: listen\.port: .*expected number/],
  ['pools:\n  english:\n    backends: [127.0.0.1:6006]\n', /:3: pools\.english\.backends\.0: expected an address/],
  ['pools:\n  english: { aliases: [a] }\n', /pools\.english: set either `backends` or `dns`/],
  ['pools:\n  9: { dns: a:1 }\n', /a pool name is a letter/],
  [`${YAML}pools: {}\n`, /:4: .*unique/],
  ['pools:\n\tenglish: {}\n', /:2: Tabs/],
  [`${YAML}session: *typo\n`, /belay\.yaml: .*alias/],
  [`${YAML}limits:\n  default: { pools: [englsh] }\n`, /:5: limits\.default\.pools\.0: .*"englsh".* english$/],
  [`${YAML}limits:\n  tenants:\n    a: { pools: [english, x] }\n`, /:6: limits\.tenants\.a\.pools\.1: no pool/],
  ['', /pools: is required/],
  [Buffer.from(`\uFEFF${YAML}`, 'utf16le'), /save it as UTF-8/],
] as const)('a mistake is one line that names it: %#', ([content, message]) => {
  expect(() => load(content)).toThrow(message);
  expect(() => load(content)).toThrow(/^[^\n]+$/);
});

test('a missing file, or a folder, is named', () => {
  expect(() => loadConfig(join(folder, 'absent.yaml'))).toThrow(/absent\.yaml does not exist/);
  expect(() => loadConfig(folder)).toThrow(/is a folder/);
});

test('paths are relative to the file, and BELAY_REDIS_URL wins', () => {
  const content = `${YAML}    canary: { clip: a.wav, text: a }\nlisten: { tls: { certFile: c, keyFile: /k } }\nredis: { url: "redis://a" }`;
  expect(load(content, 'belay.yaml', { BELAY_REDIS_URL: 'redis://b' })).toMatchObject({
    pools: { english: { canary: { clip: join(folder, 'a.wav') } } },
    listen: { tls: { certFile: join(folder, 'c'), keyFile: '/k' } },
    redis: { url: 'redis://b' },
  });
});

test('a tenant id that looks like a number stays as it was written', () => {
  expect(load(`${YAML}limits: { tenants: { 007: { streams: 1 } } }`).limits.tenants).toEqual({ '007': { streams: 1 } });
});

test('the admin port is on loopback unless the file says otherwise', () => {
  expect(configSchema.parse({ pools: { english: { backends: ['ws://a'] } } }).admin.host).toBe('127.0.0.1');
});
