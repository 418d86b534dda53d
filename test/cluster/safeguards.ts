// Upgrades that an operator could regret. None may cost a gateway, a token or a word.
import assert from 'node:assert/strict';
import { log } from '../../loadtest/script.js';
import { clip } from '../support/speech.js';
import { eventually, type Namespace, TIMEOUT } from './namespace.js';

const GATEWAYS = '--selector=app.kubernetes.io/component=gateway';

export async function testSafeguards(namespace: Namespace, chart: string[]): Promise<void> {
  const rollOut = (value: string): Promise<string> =>
    namespace.helm('upgrade', ...chart.filter((flag) => flag !== '--wait'), `--set=${value}`);
  const token = await namespace.token('safeguards');
  const stillServes = (): Promise<void> =>
    eventually(async () => {
      // A rollout may remove a pod that is ready, until it has been so for long enough to count as available.
      const available = await namespace.kubectl(
        'get',
        'deployment/belay-gateway',
        '-ojsonpath={.status.availableReplicas}',
      );
      assert.equal(available, '2');
      assert.equal(await namespace.transcribe(token), clip('three-turns').text);
    }, 60);
  const someGatewaySays = (pattern: RegExp): Promise<void> =>
    eventually(async () => assert.match(await namespace.kubectl('describe', 'pods', GATEWAYS), pattern));

  log('  a config that does not load, while every earlier gateway is replaced');
  const earlier = await namespace.pods('gateway');
  await rollOut('config.session.stallMs=-1');
  await someGatewaySays(/session\.stallMs/);
  await namespace.kubectl('delete', ...earlier, TIMEOUT);
  await stillServes();

  log('  a config that loads, and reaches no engine');
  await rollOut('clusterDomain=wrong.invalid');
  await someGatewaySays(/other gateways serve what this one cannot: pool default/);
  await stillServes();

  log('  autoscaling turned on');
  await rollOut('gateway.autoscaling.enabled=true,gateway.autoscaling.minReplicas=1');
  await namespace.settle('gateway', 2);

  log('  helm uninstall and install, with the old token');
  await namespace.helm('uninstall', 'belay', '--wait', TIMEOUT);
  await namespace.helm('install', ...chart);
  await stillServes();
}
