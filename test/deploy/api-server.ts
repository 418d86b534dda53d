// As much of Kubernetes' API as Helm reads to render an install or an upgrade. The cluster test has the real one.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { CHART, type Objects, objectsIn } from './chart.js';

const KINDS = {
  v1: { secrets: 'Secret', configmaps: 'ConfigMap', services: 'Service', pods: 'Pod' },
  'apps/v1': { deployments: 'Deployment', replicasets: 'ReplicaSet', statefulsets: 'StatefulSet' },
  'policy/v1': { poddisruptionbudgets: 'PodDisruptionBudget' },
  'autoscaling/v2': { horizontalpodautoscalers: 'HorizontalPodAutoscaler' },
  'networking.k8s.io/v1': { networkpolicies: 'NetworkPolicy' },
  'keda.sh/v1alpha1': { scaledobjects: 'ScaledObject' },
};

function discovery(path: string) {
  if (path === '/version') return { major: '1', minor: '34', gitVersion: 'v1.34.0' };
  if (path === '/api') return { versions: ['v1'] };
  if (path === '/apis') {
    const groups = Object.keys(KINDS).filter((groupVersion) => groupVersion.includes('/'));
    const versionOf = (groupVersion: string) => ({ groupVersion, version: groupVersion.split('/')[1] });
    return { groups: groups.map((each) => ({ name: each.split('/')[0], versions: [versionOf(each)] })) };
  }
  const groupVersion = path.replace(/^\/apis?\//, '');
  const resources = Object.entries(KINDS[groupVersion] ?? {}).map(([name, kind]) => ({ name, kind, namespaced: true }));
  return resources.length > 0 ? { groupVersion, resources } : undefined;
}

/** Installs a chart for the length of one test. `objects` is the cluster's state, which the test may change. */
export async function install(chart: string, ...flags: string[]) {
  const objects: Objects = [];
  const server = createServer((request, response) => {
    const { pathname: path, searchParams } = new URL(request.url ?? '', 'http://api');
    const [, apiVersion = '', plural = '', name] = /^\/apis?\/(.+)\/namespaces\/stt\/(\w+)\/?(.*)/.exec(path) ?? [];
    const kind = KINDS[apiVersion]?.[plural];
    const isRecord = ({ metadata }) => metadata.name.startsWith('sh.helm.');
    const items = objects.filter(
      (object) => object.kind === kind && (isRecord(object) || !searchParams.has('labelSelector')),
    );
    const named = items.find(({ metadata }) => metadata.name === name);
    const reply = name ? named : kind ? { apiVersion, kind: `${kind}List`, items } : discovery(path);
    response.writeHead(reply ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(reply ?? { apiVersion: 'v1', kind: 'Status', reason: 'NotFound', code: 404 }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());

  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = { ...process.env, KUBECONFIG: '/dev/null', HELM_KUBEAPISERVER: address, HELM_NAMESPACE: 'stt' };
  const dryRun = async (...args: string[]) => {
    const common = ['--dry-run=server', '--disable-openapi-validation', '--output=json'];
    const { stdout } = await promisify(execFile)('helm', [...args, ...common], { env, maxBuffer: 64 << 20 });
    return JSON.parse(stdout);
  };

  const release = await dryRun('install', 'belay', chart, ...flags);
  for (const object of objectsIn(release.manifest)) {
    const annotations = { ...object.metadata.annotations, 'meta.helm.sh/release-name': 'belay' };
    objects.push({ ...object, metadata: { ...object.metadata, annotations } });
  }
  // Helm's own record of the release, which --reuse-values reads.
  const record = gzipSync(JSON.stringify({ ...release, info: { status: 'deployed' } })).toString('base64');
  objects.push({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'sh.helm.release.v1.belay.v1' },
    data: { release: btoa(record) },
  });

  /** What an upgrade to this chart would apply. */
  const upgrade = async (...more: string[]) => objectsIn((await dryRun('upgrade', 'belay', CHART, ...more)).manifest);
  return { objects, upgrade };
}
