import assert from 'node:assert/strict';
import { log } from '../../loadtest/script.js';
import { releasedChart } from '../deploy/released-chart.js';
import { clip } from '../support/speech.js';
import { underLoad } from './load.js';
import { chartArguments, eventually, type Images, type Namespace, TIMEOUT } from './namespace.js';

/** The other stages have stock servers. Here they would only crowd the node. */
const NO_STOCK_POOL = '--set=pools.stock=null';
const ADDED_POOL = [
  '--set-json=pools.offline={"replicas":1,"args":["--cores=1"],"config":{"runtime":"offline"}}',
  '--set=pools.default.config.fallback=offline',
];

/** Installs the released chart and image, and upgrades both under load while adding an offline pool. */
export async function upgradeFromRelease(
  namespace: Namespace,
  images: Images,
  releasedImage: string,
  patience: number,
): Promise<void> {
  log('from-release: helm install of the released chart');
  await namespace.helm(
    'install',
    ...chartArguments(releasedChart().chart, { ...images, image: releasedImage }),
    NO_STOCK_POOL,
  );
  const oldToken = await namespace.token('before-upgrade');
  const { text } = clip('three-turns');
  assert.equal(await eventually(() => namespace.transcribe(oldToken)), text);
  const oldPods = [...(await namespace.pods('gateway')), ...(await namespace.pods('pool-default'))];

  const disturb = async (): Promise<void> => {
    log('  helm upgrade, with a pool added');
    await namespace.helm('upgrade', ...chartArguments('helm', images), NO_STOCK_POOL, ...ADDED_POOL);
    await namespace.settle('pool-default', 3);
    await namespace.settle('gateway', 2);
  };
  const load = { name: 'from-release', pool: 'default', seconds: 165 * patience, disturb };
  const { audioSeconds } = await underLoad(namespace, images, load);

  const pods = await namespace.kubectl('get', 'pods', '-oname');
  assert.deepEqual(
    oldPods.filter((pod) => pods.split('\n').includes(pod)),
    [],
    'every released pod must be replaced',
  );
  const billed = await namespace.usageSeconds(await namespace.token('loadtest'));
  assert(Math.abs(billed - audioSeconds) < 1, `${billed} s were billed for ${audioSeconds} s of audio`);
  assert.equal(await namespace.transcribe(oldToken), text);
  assert.match(await namespace.helm('test', 'belay', '--logs', TIMEOUT), /^offline: /m);
}
