// `npm run test:cluster`: installs the chart on the cluster that kubectl points at, and disturbs it under load.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { loadavg } from 'node:os';
import { Argument, Command } from 'commander';
import { log, positive, requirePrograms, runScript } from '../../loadtest/script.js';
import { clip } from '../support/speech.js';
import { upgradeFromRelease } from './from-release.js';
import { underLoad } from './load.js';
import { chartArguments, eventually, type Images, Namespace, replaceImage, TIMEOUT } from './namespace.js';
import { testParakeet } from './parakeet.js';
import { checkMonitoring, startPrometheus } from './prometheus.js';
import { testSafeguards } from './safeguards.js';

const SAMPLE = clip('three-turns');
/** These share one install, with callsign. */
const SHARED_STAGES = ['safeguards', 'upgrade', 'calm', 'disturbed', 'stock', 'monitoring'] as const;
const STAGES = ['from-release', 'parakeet', ...SHARED_STAGES, 'kustomize'] as const;
type Stage = (typeof STAGES)[number];

const command = new Command('test:cluster')
  .description('Makes the namespaces belay-test and belay, which must not exist, and deletes them when it passes.')
  .addArgument(new Argument('[stages...]', 'default: all').choices(STAGES))
  .requiredOption('--image <ref>', 'built from Dockerfile')
  .requiredOption('--sherpa-image <ref>', 'built from docker/sherpa.Dockerfile')
  .option('--released-image <ref>', 'built from the last release, for the stages from-release and parakeet')
  .option('--parakeet-image <ref>', 'built from docker/parakeet.Dockerfile, for the stage parakeet')
  .option(
    '--speech <folder>',
    "English recordings with a .txt beside each, for that stage (default: Asterisk's prompts)",
  )
  .option('--redis-image <ref>', 'has redis-server and redis-cli', 'redis:7.2-alpine')
  .option('--k6-image <ref>', 'has k6 and sh', 'grafana/k6:1.2.3')
  .option('--prometheus-image <ref>', 'starts Prometheus', 'prom/prometheus:v3.5.0')
  .option('--patience <factor>', 'lengthens the load, for a cluster whose pods start slowly', positive, 1);

await runScript(command, async () => {
  requirePrograms('kubectl', 'helm');
  const options = command.opts<
    Images & { patience: number; releasedImage?: string; parakeetImage?: string; speech?: string }
  >();
  const wanted = (stage: Stage): boolean => command.args.length === 0 || command.args.includes(stage);
  const { patience, speech } = options;
  const needed = (image: string | undefined, flag: string): string =>
    image ?? assert.fail(`give ${flag}, or name the stages that do not need it`);
  if (wanted('from-release')) {
    const releasedImage = needed(options.releasedImage, '--released-image');
    await inNamespace('belay-test', (namespace) => upgradeFromRelease(namespace, options, releasedImage, patience));
  }
  if (wanted('parakeet')) {
    const releasedImage = needed(options.releasedImage, '--released-image');
    const images = { ...options, releasedImage, parakeetImage: needed(options.parakeetImage, '--parakeet-image') };
    await inNamespace('belay-test', (namespace) => testParakeet(namespace, images, patience, speech));
  }
  if (SHARED_STAGES.some(wanted)) {
    await inNamespace('belay-test', (namespace) => testChart(namespace, options, patience, wanted));
  }
  if (wanted('kustomize')) await inNamespace('belay', (namespace) => testManifests(namespace, options));
  log('passed');
  return true;
});

async function inNamespace(name: string, test: (namespace: Namespace) => Promise<void>): Promise<void> {
  const namespace = await Namespace.create(name);
  try {
    await test(namespace);
  } catch (error) {
    log(`${await namespace.kubectl('get', 'pods')}\nLeft for you to look at. Then: kubectl delete namespace ${name}`);
    throw error;
  }
  await namespace.delete();
}

async function testChart(
  namespace: Namespace,
  images: Images,
  patience: number,
  wanted: (stage: Stage) => boolean,
): Promise<void> {
  const chart = chartArguments('helm', images);
  const stage = async (name: Stage, work: () => Promise<unknown>): Promise<void> => {
    if (!wanted(name)) return;
    log(name);
    await work();
    log(`  ok; this machine's load average is ${loadavg()[0]?.toFixed(1)}`);
  };

  log('helm install, helm test');
  await namespace.helm('install', ...chart);
  await namespace.helm('test', 'belay', '--logs', TIMEOUT);
  if (wanted('monitoring')) await startPrometheus(namespace, images.prometheusImage);

  await stage('safeguards', () => testSafeguards(namespace, chart));
  await stage('upgrade', () => upgrade(namespace, chart));
  await stage('calm', () => underLoad(namespace, images, { name: 'calm', pool: 'default', seconds: 110 }));
  await stage('disturbed', async () => {
    const token = await namespace.token('loadtest');
    const before = await namespace.usageSeconds(token);
    const load = { name: 'disturbed', pool: 'default', seconds: 340 * patience, disturb: () => disturb(namespace) };
    const { audioSeconds } = await underLoad(namespace, images, load);
    const billed = (await namespace.usageSeconds(token)) - before;
    assert(Math.abs(billed - audioSeconds) < 1, `${billed} s were billed for ${audioSeconds} s of audio`);
  });
  await stage('stock', () =>
    underLoad(namespace, images, {
      name: 'stock',
      pool: 'stock',
      seconds: 170 * patience,
      disturb: () => restart(namespace, 'pool-stock', 2),
    }),
  );
  await stage('monitoring', () => checkMonitoring(namespace));

  log('helm uninstall');
  await namespace.helm('uninstall', 'belay', '--wait', TIMEOUT);
  const ours = '--selector=app.kubernetes.io/instance=belay,app.kubernetes.io/component!=test';
  await eventually(async () =>
    assert.equal(await namespace.kubectl('get', 'all,secret,netpol,pdb', ours, '-oname'), 'secret/belay'),
  );
}

/** Replaces every gateway and Redis, and expects an old token and its usage to be there still. */
async function upgrade(namespace: Namespace, chart: string[]): Promise<void> {
  const token = await namespace.token('before-upgrade');
  assert.equal(await namespace.transcribe(token), SAMPLE.text);
  const usageIs = (seconds: number): Promise<void> =>
    eventually(async () => assert.equal((await namespace.usageSeconds(token)).toFixed(1), seconds.toFixed(1)), 30);
  await usageIs(SAMPLE.seconds);

  const before = await namespace.pods('gateway');
  const changes = ['--set=config.limits.default.streams=200', '--set-string=redis.podAnnotations.upgraded=yes'];
  await namespace.helm('upgrade', ...chart, ...changes);
  await namespace.settle('gateway', 2);
  await namespace.kubectl('rollout', 'status', 'statefulset/belay-redis', TIMEOUT);
  const kept = (await namespace.pods('gateway')).filter((pod) => before.includes(pod));
  assert.deepEqual(kept, [], 'a change of configuration must replace the gateways');

  await usageIs(SAMPLE.seconds);
  assert.equal(await namespace.transcribe(token), SAMPLE.text);
  await usageIs(2 * SAMPLE.seconds);
}

async function restart(namespace: Namespace, component: string, replicas: number): Promise<void> {
  log(`  restart ${component}`);
  await namespace.kubectl('rollout', 'restart', `deployment/belay-${component}`);
  await namespace.settle(component, replicas);
}

async function disturb(namespace: Namespace): Promise<void> {
  await restart(namespace, 'pool-default', 3);
  const survivors: string[] = [];
  for (const replicas of [2, 4]) {
    log(`  scale the engines to ${replicas}`);
    await namespace.kubectl('scale', 'deployment/belay-pool-default', `--replicas=${replicas}`);
    await namespace.settle('pool-default', replicas);
    if (replicas === 2) survivors.push(...(await namespace.pods('pool-default')));
  }
  log('  force-delete an engine that carries calls');
  await namespace.kubectl('delete', survivors[0] as string, '--force', '--grace-period=0');
  await namespace.settle('pool-default', 4);
  log('  delete the Redis pod');
  await namespace.kubectl('delete', 'pod/belay-redis-0', TIMEOUT);
  await eventually(() => namespace.kubectl('wait', 'pod/belay-redis-0', '--for=condition=Ready', TIMEOUT));
  await restart(namespace, 'gateway', 2);
  log('  all done');
}

async function testManifests(namespace: Namespace, images: Images): Promise<void> {
  log('kubectl apply -k');
  const secrets = ['BELAY_SECRET', 'REDIS_PASSWORD'].map(
    (key) => `--from-literal=${key}=${randomBytes(32).toString('hex')}`,
  );
  await namespace.kubectl('create', 'secret', 'generic', 'belay', ...secrets);
  const small = { env: [{ name: 'MODEL', value: 'callsign' }], resources: { requests: { cpu: '20m' } } };
  const spec = { initContainers: [{ name: 'pull-model', ...small }], containers: [{ name: 'engine', ...small }] };
  const engines = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'belay-pool-default', namespace: 'belay' },
  };
  await namespace.applyOverlay('k8s', {
    images: [replaceImage('belay', images.image), replaceImage('redis', images.redisImage)],
    patches: [{ patch: JSON.stringify({ ...engines, spec: { template: { spec } } }) }],
  });
  await namespace.settle('pool-default', 2);
  await namespace.settle('gateway', 2);
  const token = await namespace.token('kustomize');
  assert.equal(await eventually(() => namespace.transcribe(token)), SAMPLE.text);
  await eventually(async () => assert((await namespace.usageSeconds(token)) > 0), 30);
}
