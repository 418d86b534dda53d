// The default model, from its image: how an upgrade comes to it, and calls on it while engines are killed.
import assert from 'node:assert/strict';
import type { LoadReport } from '../../loadtest/k6.js';
import { log } from '../../loadtest/script.js';
import { envOf } from '../deploy/chart.js';
import { releasedChart } from '../deploy/released-chart.js';
import { underLoad } from './load.js';
import { eventually, type Images, imageFlags, type Namespace, TIMEOUT } from './namespace.js';
import { CALL_SECONDS, callerSpeech } from './speech.js';

/** Two engines of this size fit a node of two cores. None is restarted in order, so none need wait for DNS. */
const SMALL = '--set=gateway.resources.requests.cpu=20m,redis.resources.requests.cpu=20m,dnsCacheSeconds=0';
const ENGINE_CPU = '800m';
/** Against the labels, with numbers and spellings not made alike. It only tells speech from nonsense. */
const MAX_WORD_ERROR_RATE = 0.2;
/** In its pod, the engine is the child of process 1. */
const KILL_ENGINE = "kill -KILL $(grep -l '^PPid:.1$' /proc/[0-9]*/status | cut -d/ -f3)";

type ParakeetImages = Images & { readonly releasedImage: string; readonly parakeetImage: string };

export async function testParakeet(
  namespace: Namespace,
  images: ParakeetImages,
  patience: number,
  folder?: string,
): Promise<void> {
  const { audio, turns } = callerSpeech(folder);
  const speech = { data: { turns: JSON.stringify(turns) }, binaryData: { audio: audio.toString('base64') } };
  await namespace.apply(
    JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'loadtest-speech' }, ...speech }),
  );
  await upgradeToParakeet(namespace, images);

  const token = await namespace.token('operators', '--scope=stt:admin');
  const backends = await healthyBackends(namespace, token);
  // One engine's are in reserve, and a caller who rings again may come before its last slot is free.
  const calls = Math.max(1, Math.min(...backends.map(({ slots }) => slots.capacity)) - 1);
  const settings = { CALLS: calls, CALL_SECONDS, MAX_WORD_ERROR_RATE };
  log(`  the engines announce ${backends.map(({ slots }) => slots.capacity).join(' and ')} calls: ${calls} callers`);
  const calm = await underLoad(namespace, images, { name: 'calm', pool: 'default', seconds: 20, settings });

  const disturb = async (): Promise<void> => {
    for (let kills = 0; kills < 2; kills++) await killBusiestEngine(namespace, token);
  };
  const killed = await underLoad(namespace, images, {
    name: 'killed',
    pool: 'default',
    seconds: 90 * patience,
    settings,
    disturb,
  });
  // The model makes errors of its own, so the calm calls are the measure.
  for (const kind of ['lost', 'extra', 'wrong'] as const) {
    const worst = ({ incidents }: LoadReport): number =>
      Math.max(0, ...incidents.map(({ words }) => words?.[kind] ?? 0));
    const calls = JSON.stringify({ calm: calm.incidents, killed: killed.incidents }, null, 1);
    assert(worst(killed) <= worst(calm), `killing an engine left more words ${kind}: ${calls}`);
  }
}

async function upgradeToParakeet(namespace: Namespace, images: ParakeetImages): Promise<void> {
  const { image, parakeetImage, releasedImage, redisImage } = images;
  const engines = async (what: string) =>
    JSON.parse(await namespace.kubectl('get', what, '--selector=app.kubernetes.io/component=pool-default', '-ojson'))
      .items;
  const common = [SMALL, ...imageFlags({ 'redis.image': redisImage })];
  const next = ['belay', 'helm', ...common, ...imageFlags({ image, parakeetImage })];

  log("parakeet: an upgrade from the release's default model keeps it");
  // Nothing waits for these engines, which would need the hub.
  const idle = '--set=poolDefaults.resources.requests.cpu=20m';
  await namespace.helm(
    'install',
    'belay',
    releasedChart().chart,
    ...common,
    idle,
    ...imageFlags({ image: releasedImage }),
  );
  await namespace.helm('upgrade', ...next, idle);
  const [{ spec }] = await engines('deployments');
  assert.equal(envOf(spec.template.spec.containers[0]).MODEL, 'kroko-en');

  log('  an upgrade that asks for Parakeet, and helm test');
  const asked = `--set=pools.default.model=parakeet,pools.default.resources.requests.cpu=${ENGINE_CPU}`;
  await namespace.helm('upgrade', ...next, asked, '--wait', TIMEOUT);
  await namespace.settle('pool-default', 2);
  await namespace.settle('gateway', 2);
  for (const { metadata, status } of await engines('pods')) {
    const { lastTransitionTime } = status.conditions.find(({ type }: { type: string }) => type === 'Ready');
    log(
      `  ${metadata.name} was ready in ${(Date.parse(lastTransitionTime) - Date.parse(metadata.creationTimestamp)) / 1000} s`,
    );
  }
  log(`  ${(await namespace.helm('test', 'belay', '--logs', TIMEOUT)).match(/^default: .*/m)}`);
}

interface Backend {
  readonly backend: string;
  readonly health: string;
  readonly slots: { readonly used: number; readonly capacity: number };
}

function healthyBackends(namespace: Namespace, token: string): Promise<Backend[]> {
  return eventually(async () => {
    const backends: Backend[] = JSON.parse(await namespace.get('http://127.0.0.1:9090/admin/backends', token)).backends;
    assert.deepEqual(
      backends.map(({ health }) => health),
      ['healthy', 'healthy'],
    );
    return backends;
  });
}

/** With SIGKILL, since even a forced deletion lets a pod stop in order. Returns once the engine is back. */
async function killBusiestEngine(namespace: Namespace, token: string): Promise<void> {
  const [busiest] = (await healthyBackends(namespace, token)).sort((a, b) => b.slots.used - a.slots.used);
  assert(busiest?.slots.used, 'no engine carries a call');
  const pod = await namespace.kubectl(
    'get',
    'pods',
    `--field-selector=status.podIP=${busiest.backend.match(/[\d.]{7,}/)}`,
    '-oname',
  );
  const restarts = () => namespace.kubectl('get', pod, '-ojsonpath={.status.containerStatuses[0].restartCount}');
  const before = await restarts();
  log(`  kill ${pod}, which carries ${busiest.slots.used} calls`);
  // The container's end may take this command along.
  await namespace.kubectl('exec', pod, '--', 'sh', '-c', KILL_ENGINE).catch(() => {});
  await eventually(async () => assert.notEqual(await restarts(), before), 60);
  await namespace.kubectl('wait', pod, '--for=condition=Ready', TIMEOUT);
}
