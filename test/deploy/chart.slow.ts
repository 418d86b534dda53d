import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { chartFacts } from '../../scripts/chart-facts.js';
import { installed, ROOT } from '../support/processes.js';
import { CHART, configOf, dashboardQueries, find, type Objects, render } from './chart.js';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const EVERY_PART = parse(read('test/deploy/every-part.yaml'));
const folder = mkdtempSync(join(tmpdir(), 'belay-chart-'));
afterAll(() => rmSync(folder, { recursive: true }));

const podsOf = (objects: Objects) =>
  objects.flatMap((object) => (object.kind === 'Pod' ? object : (object.spec?.template ?? [])));

function succeeds(program: string, ...args: string[]) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: ROOT, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
}

describe.skipIf(!installed('helm'))('the chart', () => {
  test.each([[[]], [['--values=test/deploy/every-part.yaml']], [['--values=test/cluster/values.yaml']]])(
    'passes helm lint with %j',
    (flags) => succeeds('helm', 'lint', '--strict', '--kube-version=1.30.0', CHART, ...flags),
  );

  test('has the version of the package, as the load test does', () => {
    const { version } = JSON.parse(read('package.json'));
    expect(parse(read('helm/Chart.yaml'))).toMatchObject({ version, appVersion: version });
    expect(read('loadtest/job.yaml')).toContain(`image: belay:${version}`);
  });

  test('is what k8s/ was generated from: if not, run `npm run k8s`', () => {
    expect(execFileSync('sh', [`${ROOT}k8s/generate.sh`], { encoding: 'utf8' })).toBe(read('k8s/belay.yaml'));
  });

  test("renders configuration that passes the gateway's schema", () => {
    expect(configOf(render()).pools.default?.dns).toBe('belay-pool-default.stt.svc.cluster.local:6006');
    const { pools, session, limits } = configOf(render(EVERY_PART));
    expect(Object.keys(pools)).toEqual(['turkish', 'mounted', 'outside', 'stock']);
    expect(pools).toMatchObject({
      turkish: { dns: 'belay-pool-turkish.stt.svc.corp.internal:6006', finalize: 'flush' },
      stock: { maxActiveConnections: 16, chunkMs: 320 },
      outside: { backends: ['ws://gpu-1.example.com:6006'], maxActiveConnections: 200 },
    });
    expect(session).toMatchObject({ drainTimeoutMs: 3_600_000, maxBacklogMs: 1_200_000 });
    expect(limits.tenants.acme?.audioSecondsPerMonth).toBe(36_000_000);
  });

  test("knows the gateway's keys and the catalogue as they are now: if not, run `npm run k8s`", () => {
    for (const [path, content] of Object.entries(chartFacts())) expect(JSON.parse(read(path))).toEqual(content);
  });

  test('takes every example in docs/chart.md', () => {
    const examples = read('docs/chart.md').match(/(?<=```yaml\n)[^`]+/g) ?? [];
    expect(examples).not.toEqual([]);
    for (const example of examples) configOf(render(parse(example)));
  });

  test('renders the optional parts only when asked', () => {
    const optional = [
      'HTTPRoute',
      'Ingress',
      'HorizontalPodAutoscaler',
      'ScaledObject',
      'ServiceMonitor',
      'PrometheusRule',
    ];
    const kindsOf = (objects: Objects) => optional.filter((kind) => objects.some((object) => object.kind === kind));
    expect(kindsOf(render())).toEqual([]);
    const objects = render(EVERY_PART);
    expect(kindsOf(objects)).toEqual(optional);
    expect(JSON.parse(find(objects, 'ConfigMap', 'belay-dashboard').data['belay.json']).title).toBe('Belay');
  });

  test('leaves replicas to an autoscaler', () => {
    const objects = render(EVERY_PART);
    const replicas = (name: string) => find(objects, 'Deployment', `belay-${name}`).spec.replicas;
    expect(['gateway', 'pool-turkish', 'pool-stock'].map(replicas)).toEqual([undefined, undefined, 2]);
  });

  test('restricts every pod', () => {
    const pods = podsOf(render(EVERY_PART));
    expect(pods).toHaveLength(6);
    for (const { spec } of pods) {
      expect(spec).toMatchObject({
        automountServiceAccountToken: false,
        enableServiceLinks: false,
        securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      });
      for (const container of [...spec.containers, ...(spec.initContainers ?? [])]) {
        expect(container.resources.requests.cpu).toBeDefined();
        expect(container.securityContext).toEqual({
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL'] },
        });
      }
    }
  });

  test('lets only gateways reach the engines and Redis', () => {
    const objects = render();
    const gateways = { podSelector: find(objects, 'Deployment', 'belay-gateway').spec.selector };
    for (const [kind, name] of [
      ['Deployment', 'belay-pool-default'],
      ['StatefulSet', 'belay-redis'],
    ] as const) {
      const { podSelector, ingress } = find(objects, 'NetworkPolicy', name).spec;
      expect(podSelector).toEqual(find(objects, kind, name).spec.selector);
      expect(ingress.map(({ from }) => from)).toEqual([[gateways]]);
    }
  });

  test('derives the sleeps and grace periods from the drain and the DNS cache', () => {
    const objects = render({ ...EVERY_PART, dnsCacheSeconds: 20 });
    const timesOf = (name: string) => {
      const { spec } = find(objects, 'Deployment', `belay-${name}`).spec.template;
      return [spec.containers[0].lifecycle.preStop.sleep.seconds, spec.terminationGracePeriodSeconds];
    };
    expect(['gateway', 'pool-turkish', 'pool-stock'].flatMap(timesOf)).toEqual([5, 3620, 30, 60, 50, 55]);
  });

  test('makes no Secret and no Redis for those who bring their own', () => {
    const objects = render({ existingSecret: 'mine', redis: { enabled: false } });
    expect(objects.filter(({ kind, metadata }) => kind === 'Secret' || metadata.name.includes('redis'))).toEqual([]);
    expect(find(objects, 'Deployment', 'belay-gateway').spec.template.spec.containers[0].env).toContainEqual({
      name: 'BELAY_REDIS_URL',
      valueFrom: { secretKeyRef: { name: 'mine', key: 'BELAY_REDIS_URL' } },
    });
  });

  test('keeps names distinct and short under the longest release and pool names', () => {
    const pools = { [`${'p'.repeat(23)}1`]: { model: 'callsign' }, [`${'p'.repeat(23)}2`]: { model: 'callsign' } };
    const objects = ['a', 'b'].flatMap((last) => render({ pools }, { release: 'r'.repeat(52) + last }));
    expect(new Set(objects.map(({ kind, metadata }) => kind + metadata.name)).size).toBe(objects.length);
    expect(Math.max(...objects.map(({ metadata }) => metadata.name.length))).toBeLessThanOrEqual(63);
  });

  test("keeps a tag and a Secret's name that are all digits", () => {
    const objects = render({ image: { tag: 20261226 }, existingSecret: '2026' });
    const [{ image, env }] = find(objects, 'Deployment', 'belay-gateway').spec.template.spec.containers;
    expect([image, env[0].valueFrom.secretKeyRef.name]).toEqual(['belay:20261226', '2026']);
  });

  test('merges podSecurityContext into its own, with no key twice', () => {
    const seccompProfile = { type: 'Localhost', localhostProfile: 'belay.json' };
    const given = { runAsNonRoot: true, runAsUser: 1_000_680_000, seccompProfile };
    for (const { spec } of podsOf(render({ podSecurityContext: { ...given, fsGroup: null } }))) {
      expect(spec.securityContext).toEqual({ ...given, runAsGroup: 1000 });
    }
  });

  test("lets a pool's modelVolume replace the default one", () => {
    const nfs = { server: 'files', path: '/models' };
    const persistentVolumeClaim = { claimName: 'models' };
    const objects = render({
      poolDefaults: { model: 'callsign', modelVolume: { nfs } },
      pools: { own: { modelVolume: { persistentVolumeClaim } }, none: { modelVolume: {} } },
    });
    const volumeOf = (name: string) => find(objects, 'Deployment', `belay-pool-${name}`).spec.template.spec.volumes[0];
    expect(['default', 'own', 'none'].map(volumeOf)).toEqual(
      [{ nfs }, { persistentVolumeClaim }, { emptyDir: {} }].map((source) => ({ name: 'models', ...source })),
    );
  });

  test("lengthens a gateway's grace period with its finalize timeout", () => {
    const objects = render({ config: { session: { finalizeTimeoutMs: 5100 } } });
    expect(find(objects, 'Deployment', 'belay-gateway').spec.template.spec.terminationGracePeriodSeconds).toBe(14_435);
  });

  test('keeps pods apart on nodes with no zone, unless given an affinity', () => {
    const objects = render({ gateway: { affinity: { nodeAffinity: {} } } });
    expect(find(objects, 'Deployment', 'belay-gateway').spec.template.spec.affinity).toEqual({ nodeAffinity: {} });
    const { selector, template } = find(objects, 'Deployment', 'belay-pool-default').spec;
    expect(template.spec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution).toMatchObject([
      { podAffinityTerm: { topologyKey: 'kubernetes.io/hostname', labelSelector: selector } },
    ]);
  });

  test("names KEDA's autoscaler, whose default name could be too long", () => {
    const { advanced } = find(render(EVERY_PART), 'ScaledObject', 'belay-pool-turkish').spec;
    expect(advanced.horizontalPodAutoscalerConfig.name).toBe('belay-pool-turkish');
  });

  test.each(['stt.prod', '2nd'])('refuses the release name %s, which a Service cannot have', (release) => {
    expect(() => render({}, { release })).toThrow('start it with a letter');
  });

  test('works as a subchart', () => {
    const chart = join(folder, 'parent');
    cpSync(CHART, join(chart, 'charts/belay'), { recursive: true });
    const dependencies = [{ name: 'belay', version: '*', condition: 'belay.enabled' }];
    writeFileSync(
      join(chart, 'Chart.yaml'),
      JSON.stringify({ apiVersion: 'v2', name: 'app', version: '1.0.0', dependencies }),
    );
    const objects = render(
      { global: { team: 'voice' }, belay: { enabled: true, existingSecret: 'a' } },
      { chart, release: 'app' },
    );
    expect(find(objects, 'Service', 'app-belay')).toBeDefined();
  });

  const pool = (settings: object) => ({ pools: { default: settings } });
  const scaled = { enabled: true, prometheusUrl: 'http://prometheus' };
  test.each([
    [{ gateway: { replica: 3 } }, 'replica'],
    [{ gateway: { replicas: 0 } }, 'replicas'],
    [{ pools: { Big_Pool: { model: 'callsign' } } }, 'Big_Pool'],
    [{ config: { listen: { port: 80 } } }, 'listen'],
    [{ config: { redis: { url: 'redis://elsewhere' } } }, 'url'],
    [{ config: { session: { drainTimeoutMs: 1 } } }, 'set gateway.drainSeconds'],
    [{ config: { session: { endpointngMs: 400 } } }, 'endpointngMs'],
    [{ config: { limits: { tenants: { acme: { options: { redcat: 'pci' } } } } } }, 'redcat'],
    [{ config: { auth: { issuers: [{ jwksURL: 'https://id.example.com' }] } } }, 'jwksURL'],
    [pool({ config: { canary: { clips: 'a.wav' } } }), 'clips'],
    [pool({ config: { secondPass: 'missing' } }), 'name another of the pools'],
    [{ pools: { default: { config: { files: 'b' } }, b: { model: 'seda-tr' } } }, 'a streaming pool'],
    [{ pools: { a: { model: 'parakeet', config: { fallback: 'b' } }, b: { model: 'parakeet' } } }, 'is offline'],
    [{ networkPolicy: { outbound: [{}] } }, 'do nothing unless'],
    [{ networkPolicy: { restrictOutbound: true }, redis: { enabled: false }, existingSecret: 'a' }, 'your Redis'],
    [{ defaultPool: 'missing' }, 'not in pools'],
    [{ pools: { default: null } }, 'not in pools'],
    [{ pools: { second: { replicas: 1 } } }, 'pools.second has no model'],
    [pool({ model: '/models/mine' }), 'no modelVolume'],
    [pool({ model: '/etc/mine' }), 'model'],
    [pool({ type: 'external' }), 'has no backends'],
    [pool({ backends: ['ws://a:1'] }), 'set type: external'],
    [pool({ type: 'external', backends: ['ws://a:1'], autoscaling: scaled }), 'nothing to scale'],
    [pool({ type: 'sherpa' }), 'set config.chunkMs'],
    [pool({ autoscaling: { enabled: true } }), 'needs prometheusUrl'],
    [pool({ autoscaling: { ...scaled, minReplicas: 11 } }), 'above maxReplicas'],
    [{ gateway: { autoscaling: { enabled: true, minReplicas: 11 } } }, 'above maxReplicas'],
    [{ gateway: { autoscaling: { enabled: true }, resources: { requests: null } } }, 'requests.cpu'],
    [{ redis: { enabled: false }, existingSecret: '' }, 'BELAY_REDIS_URL'],
    [{ existingSecret: '' }, 'void every token: set existingSecret'],
    [{ httpRoute: { enabled: true } }, 'needs parentRefs'],
    [{ ingress: { enabled: true } }, 'needs a host'],
    [{ serviceMonitor: { enabled: true } }, 'networkPolicy.scrapers'],
  ])('refuses %j', (values, reason) => {
    expect(() => render(values)).toThrow(reason);
  });

  describe.skipIf(!installed('promtool'))('under promtool', () => {
    const rulesOf = (objects: Objects) => find(objects, 'PrometheusRule', 'belay-monitoring').spec;

    test('has alerts that fire when they should, and only then', () => {
      const pools = { ...EVERY_PART.pools, parakeet: { model: 'parakeet' } };
      const rules = rulesOf(render({ ...EVERY_PART, pools }));
      const tests = read('test/deploy/alerts.promtool.yaml');
      for (const { alert } of rules.groups[0].rules) expect(tests).toContain(`alertname="${alert}"`);
      writeFileSync(join(folder, 'rules.json'), JSON.stringify(rules));
      writeFileSync(join(folder, 'tests.yaml'), tests);
      succeeds('promtool', 'test', 'rules', join(folder, 'tests.yaml'));
    });

    test("has a dashboard's and an autoscaler's queries that parse", () => {
      const { triggers } = find(render(pool({ autoscaling: scaled })), 'ScaledObject', 'belay-pool-default').spec;
      const queries = [
        ...triggers.map(({ metadata }) => metadata.query),
        ...dashboardQueries({ namespace: 'stt', pool: '.*', __rate_interval: '1m' }),
      ];
      const rules = queries.map((expr, n) => ({ record: `query_${n}`, expr }));
      writeFileSync(join(folder, 'queries.json'), JSON.stringify({ groups: [{ name: 'queries', rules }] }));
      succeeds('promtool', 'check', 'rules', join(folder, 'queries.json'));
    });
  });
});
