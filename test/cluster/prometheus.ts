import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { log } from '../../loadtest/script.js';
import { dashboardQueries, metricsIn, render } from '../deploy/chart.js';
import { eventually, type Namespace, TIMEOUT } from './namespace.js';

/** What the chart gives the Prometheus operator and KEDA. The test has neither, and reads these in their place. */
function monitoringOf(namespace: Namespace) {
  const values = {
    serviceMonitor: { enabled: true },
    prometheusRule: { enabled: true },
    networkPolicy: { enabled: false },
    poolDefaults: { autoscaling: { enabled: true, prometheusUrl: 'http://prometheus' } },
  };
  const objects = render(values, { namespace: namespace.name });
  const specOf = (kind: string) => objects.find((object) => object.kind === kind).spec;
  return { monitor: specOf('ServiceMonitor'), rules: specOf('PrometheusRule'), scaler: specOf('ScaledObject') };
}

export async function startPrometheus(namespace: Namespace, image: string): Promise<void> {
  const { monitor, rules } = monitoringOf(namespace);
  const keep = (label: string, regex: unknown): object => ({
    action: 'keep',
    source_labels: [`__meta_kubernetes_${label.replace(/\W/g, '_')}`],
    regex,
  });
  const copy = (from: string, to: string): object => ({
    source_labels: [`__meta_kubernetes_${from}`],
    target_label: to,
  });
  const scrape = {
    job_name: 'belay',
    kubernetes_sd_configs: [{ role: 'endpoints', namespaces: { names: [namespace.name] } }],
    relabel_configs: [
      ...Object.entries(monitor.selector.matchLabels).map(([label, value]) => keep(`service_label_${label}`, value)),
      keep('endpoint_port_name', monitor.endpoints.map(({ port }: { port: string }) => port).join('|')),
      copy('namespace', 'namespace'),
      copy('service_name', 'job'),
      copy('pod_name', 'pod'),
    ],
  };
  const config = {
    global: { scrape_interval: '5s', evaluation_interval: '15s' },
    rule_files: ['rules.json'],
    scrape_configs: [scrape],
  };
  const data = { 'prometheus.json': JSON.stringify(config), 'rules.json': JSON.stringify(rules) };
  await namespace.apply(
    JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'prometheus' }, data }),
  );
  const manifests = readFileSync(new URL('prometheus.yaml', import.meta.url), 'utf8');
  await namespace.apply(manifests.replace('PROMETHEUS_IMAGE', image));
  await namespace.kubectl('wait', 'pod/prometheus', '--for=condition=Ready', TIMEOUT);
}

export async function checkMonitoring(namespace: Namespace): Promise<void> {
  const get = async (path: string, query: Record<string, string> = {}) => {
    const proxy = `/api/v1/namespaces/${namespace.name}/pods/prometheus:9090/proxy`;
    const reply = await namespace.kubectl('get', '--raw', `${proxy}/api/v1/${path}?${new URLSearchParams(query)}`);
    return JSON.parse(reply).data;
  };
  const numbers = async (query: string): Promise<number[]> => {
    const { result } = await get('query', { query });
    return result.map(({ value }: { value: [number, string] }) => Number(value[1])).filter(Number.isFinite);
  };

  const pods = [...(await namespace.pods('gateway')), ...(await namespace.pods('pool-default'))];
  await eventually(async () =>
    assert.deepEqual(await numbers('up'), Array(pods.length).fill(1), 'a pod is not scraped'),
  );

  const { groups } = await get('rules');
  const alerts: { name: string; query: string; health: string }[] = groups.flatMap(({ rules }: { rules: [] }) => rules);
  assert(alerts.length > 0);
  for (const { name, health } of alerts) assert.equal(health, 'ok', `${name} does not evaluate`);

  const panels = dashboardQueries({ namespace: namespace.name, pool: '.*', __rate_interval: '30m' });
  const triggers: { metadata: { query: string } }[] = monitoringOf(namespace).scaler.triggers;
  const scaler = triggers.map(({ metadata }) => metadata.query);
  // That one has series only while a plan is missing. startup-probe.test.ts reads it from a real gateway.
  const known = new Set([...(await get('label/__name__/values')), 'belay_missing_plan']);
  const named = new Set([...panels, ...scaler, ...alerts.map(({ query }) => query)].flatMap(metricsIn));
  assert.deepEqual(
    [...named].filter((name) => !known.has(name)),
    [],
    'queries name metrics that do not exist',
  );
  for (const query of [...panels, ...scaler]) {
    await eventually(async () => assert((await numbers(query)).length > 0, `no data for ${query}`), 30);
  }
  log(`  ${pods.length} pods scraped, ${alerts.length} alerts evaluate, ${panels.length} panel queries give data`);
}
