import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkRedis } from '../../src/store/open.js';
import { parseRedisUrl } from '../../src/store/redis-url.js';
import { installed, Process, ROOT } from '../support/processes.js';
import { startRedis } from '../support/redis.js';

const check = (url: string) => checkRedis({ url, keyPrefix: 'belay', whenDown: 'admit' });

test.each([
  ['redis://cache\n', { host: 'cache', port: 6379, db: 0 }],
  ['redis://me:p%40%2Fss@[::1]:7000/3', { host: '::1', port: 7000, db: 3, username: 'me', password: 'p@/ss' }],
  ['redis://:a+b=c:d@e@cache', { host: 'cache', password: 'a+b=c:d@e' }],
  [
    'rediss+cluster://me:pw@a,[::1]:7000',
    {
      username: 'me',
      nodes: [
        { host: 'a', port: 6379 },
        { host: '::1', port: 7000 },
      ],
    },
  ],
  ['rediss://:pw@cache.internal/', { password: 'pw', tls: { servername: 'cache.internal' } }],
  [
    'rediss+sentinel://:pw@s1,s2:5000/main/2?sentinelPassword=other',
    {
      name: 'main',
      db: 2,
      password: 'pw',
      sentinelPassword: 'other',
      enableTLSForSentinelMode: true,
      sentinels: [
        { host: 's1', port: 26_379 },
        { host: 's2', port: 5000 },
      ],
    },
  ],
])('reads %j', (url, address) => expect(parseRedisUrl(url)).toMatchObject(address));

test.each([
  'cache:6379',
  'http://:hunter2@cache',
  'redis://:hunter2/x@cache',
  'redis://:hunter2%@cache',
  'redis://a,b',
  'redis://cache/name',
  'redis://cache?timeout=1',
  'redis+sentinel://s1,s2',
  'redis+cluster://a,b/1',
  'redis://:hunter2@:6379',
])('refuses %j without quoting it', (url) => {
  expect(() => parseRedisUrl(url)).toThrow(/^the Redis URL is not valid(?!.*hunter2)/);
});

describe.skipIf(!installed('redis-server'))('a real server', () => {
  test('a password works, and a wrong one or a dead server is named', async () => {
    const server = await startRedis({ config: () => ['requirepass s@cret', 'maxmemory-policy volatile-lru'] });
    onTestFinished(() => server.stop());
    expect(await check(server.url.replace('//', '//:s%40cret@'))).toMatch(/^Redis \d/);
    await expect(check(server.url.replace('//', '//:wrong@'))).rejects.toThrow('WRONGPASS');
    await server.kill();
    await expect(check(server.url)).rejects.toThrow('ECONNREFUSED');
  });

  test.skipIf(!installed('openssl'))('TLS works with a trusted certificate, and only then', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'belay-tls-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test';
    execFileSync('openssl', `${request} -addext subjectAltName=IP:127.0.0.1`.split(' '), {
      cwd: folder,
      stdio: 'pipe',
    });
    const files = [`tls-cert-file ${folder}/cert`, `tls-key-file ${folder}/key`, 'tls-auth-clients no'];
    const server = await startRedis({ config: (port) => ['port 0', `tls-port ${port}`, ...files] });
    onTestFinished(() => server.stop());

    const url = server.url.replace('redis:', 'rediss:');
    await expect(check(url)).rejects.toThrow(/self.signed/);
    const script = `import('./dist/store/open.js').then((m) => m.checkRedis({ url: '${url}' })).then(console.log)`;
    const env = { NODE_EXTRA_CA_CERTS: join(folder, 'cert') };
    const trusting = new Process(process.execPath, ['-e', script], { cwd: ROOT, env });
    await trusting.exited;
    expect(trusting.stdout).toMatch(/^Redis \d/);
  });
});
