import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Backend } from '../../src/backend/servers/backend.js';
import { planCores, usableCores } from '../../src/engine/cores.js';
import { runJob, startPool } from '../backend/harness.js';
import { type Engine, startEngine } from '../support/engine.js';
import { belay, Process, until } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { connectOffline } from './offline-client.js';
import { folderOf, parakeet } from './stand-ins.js';

const PARAKEET = { concurrent: true, takesAll: true };
const WHISPER = { concurrent: false, takesAll: true };
const STREAMING = { concurrent: false, takesAll: false };

test.for([
  [{}, PARAKEET, { cores: 8, jobsAtOnce: 8, threads: 4 }],
  [{ cores: 2 }, PARAKEET, { cores: 2, jobsAtOnce: 2, threads: 2 }],
  [{ cores: 0.25 }, PARAKEET, { cores: 0.25, jobsAtOnce: 1, threads: 1 }],
  [{ cores: 1.5 }, PARAKEET, { cores: 1.5, jobsAtOnce: 2, threads: 2 }],
  [{ cores: 64 }, PARAKEET, { cores: 8, jobsAtOnce: 8, threads: 4 }],
  [{ threads: 1 }, PARAKEET, { cores: 1, jobsAtOnce: 1, threads: 1 }],
  [{ cores: 3, threads: 1 }, PARAKEET, { cores: 3, jobsAtOnce: 3, threads: 1 }],
  [{ cores: 2, threads: 2 }, PARAKEET, { cores: 2, jobsAtOnce: 2, threads: 2 }],
  [{}, WHISPER, { cores: 4, jobsAtOnce: 1, threads: 4 }],
  [{ threads: 6 }, WHISPER, { cores: 6, jobsAtOnce: 1, threads: 6 }],
  [{}, STREAMING, { cores: 1, jobsAtOnce: 1, threads: 1 }],
  [{ cores: 2 }, STREAMING, { cores: 2, jobsAtOnce: 1, threads: 2 }],
] as const)('of eight cores, %j gives a model that is %j the plan %j', ([flags, traits, plan]) => {
  expect(planCores(flags, traits, 8)).toEqual(plan);
});

test.for([
  ['a container', '0::/\n', { 'cpu.max': '50000 100000\n' }, 0.5],
  ['a slice above its service', '0::/a/b\n', { 'a/cpu.max': '25000 100000\n', 'a/b/cpu.max': 'max 100000\n' }, 0.25],
  [
    'a container under cgroup v1',
    '5:cpuset:/x\n4:cpu,cpuacct:/docker/1f\n',
    { 'cpu,cpuacct/cpu.cfs_quota_us': '75000\n', 'cpu,cpuacct/cpu.cfs_period_us': '100000\n' },
    0.75,
  ],
  ['nothing', '1:cpu:/\n', { 'cpu/cpu.cfs_quota_us': '-1\n', 'cpu/cpu.cfs_period_us': '100000\n' }, undefined],
] as const)('the cores that it may use follow the quota of %s', ([, groups, files, cores]) => {
  const root = folderOf({});
  const paths = Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${name}`, text]);
  for (const [path, text = ''] of [['proc/self/cgroup', groups], ...paths]) {
    mkdirSync(dirname(`${root}/${path}`), { recursive: true });
    writeFileSync(`${root}/${path}`, text);
  }
  expect(usableCores(root)).toBe(cores ?? availableParallelism());
});

test.for(['0', '-1', 'two', '1.5.2', '2Gi'])('--cores %s is refused', async (cores) => {
  const run = belay(['engine', '--model=callsign', `--cores=${cores}`]);
  expect(await run.exited).toBe(1);
  expect(run.stderr).toMatch(/such as 2, 1.5 or 500m/);
});

async function serve(args: string[], files = parakeet()) {
  const engine = await startEngine({ model: folderOf(files), args });
  onTestFinished(() => engine.kill());
  return engine;
}

test.runIf(usableCores() >= 2)('a job is answered on one core while another holds the other', async () => {
  const engine = await serve(['--cores=2'], parakeet({ hangs: true }));
  const [stuck, other] = [await connectOffline(engine.url), await connectOffline(engine.url)];
  expect(other.announcement).toMatchObject({ jobsAtOnce: 2, timed: { audioMs: 3820 } });
  void stuck.decode(clip('three-turns').samples);
  for (let turn = 0; turn < 3; turn++) expect((await other.decode(clip('one-turn').samples)).text).toMatch(/^Hello/);
});

test("an offline engine's limit follows its share of the machine", async () => {
  const limitOn = async (cores: string) => {
    const engine = await startEngine({ model: folderOf(parakeet()), limit: null, args: [`--cores=${cores}`] });
    onTestFinished(() => engine.kill());
    return engine.metric('belay_engine_max_streams');
  };
  const [least, whole] = await Promise.all([limitOn('1m'), limitOn('1')]);
  expect(least).toBe(2);
  expect(whole).toBeGreaterThan(least);
});

describe('engines on one host', () => {
  const all = usableCores();
  /** Engines find each other in the temporary folder, so one of their own is a host of their own. */
  function host() {
    const env = { TMPDIR: folderOf({}) };
    const model = folderOf(parakeet());
    return async (args: string[] = [], more: NodeJS.ProcessEnv = {}) => {
      const engine = await startEngine({ model, args, limit: null, env: { ...env, ...more } });
      onTestFinished(() => engine.kill());
      return engine;
    };
  }
  const hasCores = (engine: Engine, cores: number) =>
    until(`it to have ${cores} cores`, async () => (await engine.metric('belay_engine_cores')) === cores);

  test('divide its cores as they come and go, and a gateway follows without ejecting any', async () => {
    const start = host();
    const first = await start();
    const { pool, jobs, becomes } = await startPool({ backends: [first.url] });
    await becomes(first.url, 'healthy');
    const whole = pool.capacity;
    const failed = vi.spyOn(Backend.prototype, 'failed');
    onTestFinished(() => failed.mockRestore());
    const capacityAfterACall = async () => {
      const call = await jobs('call');
      expect(await runJob(call, clip('one-turn').samples).text()).toMatch(/^Hello/);
      await call.release();
      return pool.capacity;
    };

    const second = await start();
    await Promise.all([hasCores(first, all / 2), hasCores(second, all / 2)]);
    expect(await capacityAfterACall()).toBe(Math.floor(whole / 2));
    expect(await first.metric('belay_engine_max_streams')).toBe(Math.floor(whole / 2));

    await second.kill();
    await hasCores(first, all);
    expect(await capacityAfterACall()).toBe(whole);
    expect(failed.mock.calls.filter(([fault]) => fault.kind !== 'full')).toEqual([]);
  });

  test('keep the cores that they were given, and one that cannot write its mark still serves', async () => {
    const start = host();
    const [given, unasked, unmarked] = await Promise.all([
      start([`--cores=${all}`]),
      start(),
      start([], { TMPDIR: '/dev/null' }),
    ]);
    for (const engine of [given, unasked, unmarked]) expect(await engine.metric('belay_engine_cores')).toBe(all);
  });
});

describe.runIf(process.platform === 'linux')("the model's process", () => {
  const childOf = ({ process: { child } }: Engine) =>
    Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8'));

  test('takes the engine with it, so that gateways replay its work elsewhere', async () => {
    const engine = await serve([]);
    const client = await connectOffline(engine.url);
    process.kill(childOf(engine), 'SIGKILL');
    expect(await engine.process.exited).toBe(1);
    expect(engine.process.stderr).toMatch(/^belay: .*give the engine more memory\n$/);
    expect((await client.closed)[0]).toBe(1006);
  });

  test('ends with a killed engine, even in a hung decode', async () => {
    const engine = await serve(['--cores=1', '--max-decode-ms=3000'], parakeet({ hangs: true }));
    const child = childOf(engine);
    void (await connectOffline(engine.url)).decode(clip('three-turns').samples);
    await until('the decode to hang', async () => (await fetch(`${engine.httpUrl}/healthz`)).status === 503);
    await engine.kill();
    const running = () => new Process('grep', ['-q', 'State:.[^Z]', `/proc/${child}/status`]).exited;
    await until('it to end', async () => (await running()) !== 0, 10_000);
  });

  test('serves the drain when a signal goes to both processes', async () => {
    const engine = await serve([]);
    const client = await connectOffline(engine.url);
    process.kill(childOf(engine), 'SIGTERM');
    const exited = engine.drain();
    await until('the drain', () => client.pings.includes('draining'));
    expect((await client.decode(clip('one-turn').samples)).text).toMatch(/^Hello/);
    client.socket.close();
    expect(await exited).toBe(0);
  });
});
