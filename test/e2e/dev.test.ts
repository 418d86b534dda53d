import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { SECRET } from '../support/gateway.js';
import { BELAY, belay, freePort, installed, Process, ROOT, until } from '../support/processes.js';
import { clip } from '../support/speech.js';

const home = mkdtempSync(join(tmpdir(), 'belay-dev-'));
const state = join(home, 'belay');
const started: Process[] = [];
// Nothing listens at this hub, and nothing is in this cache.
const hub = `http://127.0.0.1:${await freePort()}`;
const env = { XDG_STATE_HOME: home, XDG_CACHE_HOME: join(home, 'cache'), HF_ENDPOINT: hub, BELAY_SECRET: '' };

afterAll(async () => {
  await Promise.all(started.map((dev) => dev.kill()));
  rmSync(home, { recursive: true });
});

async function startDev(...flags: string[]) {
  const dev = new Process(process.execPath, [BELAY, 'dev', ...flags], { env, cwd: ROOT });
  started.push(dev);
  await until('belay dev to start', () => dev.stdout.includes('token --tenant') || !dev.alive);
  return dev;
}

async function run(line: string) {
  const shell = new Process('sh', ['-c', line], { env, cwd: ROOT });
  await shell.exited;
  return shell.stdout.trim().replace(/\s+/g, ' ') || shell.stderr;
}

const engineOf = (dev: Process) => Number(execFileSync('pgrep', ['-P', String(dev.child.pid)]));
/** A process that nobody has reaped yet has ended all the same. */
const runs = async (pid: number) => /^[^Z]/.test(await run(`ps -o stat= -p ${pid}`));

test.skipIf(!installed('pgrep'))(
  'belay dev falls back on callsign, prints a line that works, restarts its engine and leaves no orphan',
  async () => {
    const [dev, second] = await Promise.all([startDev('--port', '0'), startDev('--port', '0', '--model', 'callsign')]);
    expect(dev.stderr).toMatch(/callsign instead of parakeet/);
    expect(dev.stdout).toMatch(/only these 42 words.*zero one.*goodbye/s);
    expect(dev.stdout).toMatch(/keys, revocations and usage are forgotten when it stops/);
    const line = String(dev.stdout.match(/^ +(.* transcribe .*)$/m)?.[1]);
    expect(await run(line)).toBe(clip('three-turns').text);
    for (const name of readdirSync(state)) expect(statSync(join(state, name)).mode & 0o077).toBe(0);

    const secondEngine = engineOf(second);
    await second.kill();
    await until('the orphaned engine to exit', async () => !(await runs(secondEngine)));

    process.kill(engineOf(dev), 'SIGKILL');
    await until('the notice', () => dev.stderr.includes('starting it again'));
    const bare = line.replace(/ --url.*/, '');
    await until('the new engine to serve', async () => (await run(bare)) === clip('three-turns').text);

    const engine = engineOf(dev);
    dev.signal('SIGINT');
    expect(await dev.exited).toBe(0);
    await until('the engine to exit', async () => !(await runs(engine)));
    expect(readdirSync(state)).not.toContain(`dev-${dev.child.pid}.json`);
  },
);

writeFileSync(join(home, 'typo.yaml'), 'pool: {}');
writeFileSync(join(home, 'good.yaml'), 'pools: { a: { backends: ["ws://127.0.0.1:1"] } }');

test.concurrent.for([
  [['dev', '--model', 'kroko-en'], {}, /kroko-en|127\.0\.0\.1/],
  [['dev', '--model', home], {}, /has no tokens\.txt/],
  [['gateway', '--config', join(home, 'typo.yaml')], { BELAY_SECRET: SECRET }, /typo\.yaml:1: pool: unknown key/],
  [['gateway', '--config', join(home, 'good.yaml')], {}, /BELAY_SECRET is not set/],
] as const)('a mistake ends with one line: %#', async ([args, extra, cause], { expect }) => {
  const command = belay([...args], { ...env, ...extra });
  expect(await command.exited).toBe(1);
  expect(command.stderr).toMatch(/^belay: .*\n$/);
  expect(command.stderr).toMatch(cause);
});
