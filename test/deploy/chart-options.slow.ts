import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { installed } from '../support/processes.js';
import { configMapOf, configOf, envOf, find, metricsIn, podOf, render } from './chart.js';

describe.skipIf(!installed('helm'))('the chart', () => {
  test('runs Parakeet by default, on the cores that each pod requests', () => {
    const { initContainers, containers } = podOf(render(), 'pool-default');
    expect([...initContainers, ...containers].map((container) => envOf(container).MODEL)).toEqual([
      'parakeet',
      'parakeet',
    ]);
    expect(containers[0].args).toEqual([
      'engine',
      '--model=$(MODEL)',
      '--host=0.0.0.0',
      '--speaker-model=campplus',
      '--cores=2',
    ]);
    expect(containers[0].resources.requests).toMatchObject({ cpu: '2', memory: '1536Mi' });
  });

  test.each([
    [{ resources: { requests: { cpu: '3500m' } } }, ['--cores=3500m']],
    [{ resources: { limits: { cpu: 1.5 } } }, ['--cores=1.5']],
    [{ resources: { limits: { cpu: 8 } } }, ['--cores=2']],
    [{ model: 'kroko-en' }, ['--cores=1']],
    [{ threads: 1 }, ['--cores=2', '--threads=1']],
  ])('gives an engine with %j the flags %j', (pool, flags) => {
    expect(
      podOf(render({ pools: { default: { ...pool, speakerModel: '' } } }), 'pool-default').containers[0].args.slice(3),
    ).toEqual(flags);
  });

  test('takes Parakeet from its image, with no download and no disk, and other models from the hub', () => {
    const objects = render({
      image: { tag: 'next', pullPolicy: 'Always' },
      parakeetImage: { repository: 'belay-parakeet' },
      pools: { other: { model: 'whisper-base' }, gpu: { model: 'parakeet', image: { repository: 'belay-cuda' } } },
    });
    const { initContainers, containers } = podOf(objects, 'pool-default');
    expect(initContainers).toBeUndefined();
    expect(containers[0]).toMatchObject({ image: 'belay-parakeet:next', imagePullPolicy: 'Always' });
    expect(containers[0].resources.requests).toEqual({ cpu: '2', memory: '1536Mi' });
    const pullers = ['pool-other', 'pool-gpu'].map((name) => podOf(objects, name).initContainers[0].image);
    expect(pullers).toEqual(['belay:next', 'belay-cuda:next']);
  });

  test.each([
    ['gateway', {}, '8448Mi'],
    ['gateway', { config: { files: { maxSpoolMiB: '1000' } } }, '1256Mi'],
    ['gateway', { gateway: { resources: { requests: { 'ephemeral-storage': '1Gi' } } } }, '1Gi'],
    ['gateway', { gateway: { resources: { limits: { 'ephemeral-storage': '4G' } } } }, '4G'],
    ['pool-default', {}, '3328Mi'],
    ['pool-default', { pools: { default: { modelVolume: { nfs: { server: 'files', path: '/' } } } } }, undefined],
  ])('requests disk for a %s with %j', (name, values, disk) => {
    expect(podOf(render(values), name).containers[0].resources.requests['ephemeral-storage']).toBe(disk);
  });

  test.each([
    ['512Mi', 384 * 2 ** 20],
    ['1.5Gi', 1152 * 2 ** 20],
    ['2G', 1.5e9],
    [4e9, 3e9],
    [null, 0],
  ])('keeps Redis within a limit of %s, and lets it evict nothing', (memory, bytes) => {
    const { spec } = find(render({ redis: { resources: { limits: { memory } } } }), 'StatefulSet', 'belay-redis');
    expect(spec.template.spec.containers[0].command[2]).toContain(`--maxmemory ${bytes} --maxmemory-policy noeviction`);
  });

  test.each([
    [{}, 14_400],
    [
      { config: { limits: { plans: { radio: { maxSessionSeconds: 86_400 } }, tenants: { acme: { streams: 1 } } } } },
      86_400,
    ],
    [
      {
        config: { limits: { default: { maxSessionSeconds: 60 }, tenants: { acme: { maxSessionSeconds: '20000.5' } } } },
      },
      20_001,
    ],
    [{ gateway: { drainSeconds: 90 } }, 90],
    [{ gateway: { drainSeconds: 0 } }, 0],
  ])('with %j, drains for %i s, within the grace period', (values, seconds) => {
    const objects = render(values);
    const { session } = parse(configMapOf(objects).data['belay.yaml']);
    expect(session.drainTimeoutMs).toBe(seconds * 1000);
    expect(podOf(objects, 'gateway').terminationGracePeriodSeconds).toBe(seconds + 20);
  });

  test('opens the admin port to the kubelet, which the gateway alone would not', () => {
    expect(parse(configMapOf(render()).data['belay.yaml']).admin).toEqual({ host: '0.0.0.0' });
  });

  test('scales an offline pool on its load as well as its slots', () => {
    const autoscaling = { enabled: true, prometheusUrl: 'http://prometheus' };
    const objects = render({ poolDefaults: { autoscaling }, pools: { live: { model: 'kroko-en' } } });
    const triggersOf = (name: string) =>
      find(objects, 'ScaledObject', `belay-pool-${name}`).spec.triggers.map(({ metadata }) => [
        metricsIn(metadata.query)[0],
        metadata.threshold,
      ]);
    expect(triggersOf('live')).toEqual([['belay_slots', '70']]);
    expect(triggersOf('default')).toEqual([
      ['belay_slots', '70'],
      ['belay_engine_load', '50'],
    ]);
  });

  test('runs offline pools from a name, the hub or a folder, on engines and stock servers', () => {
    const objects = render({
      pools: {
        default: { model: 'kroko-en', config: { secondPass: 'named', fallback: 'stock', files: 'hub' } },
        named: { model: 'parakeet' },
        hub: {
          model: 'hf:Acme/whisper_tuned@v2',
          maxActiveConnections: 3,
          pullResources: { limits: { memory: '8Gi' } },
        },
        folder: { model: '/models/tuned', modelVolume: { emptyDir: {} }, resources: { requests: { memory: '1Gi' } } },
        stock: { type: 'sherpa', model: 'whisper-base' },
      },
    });
    expect(configOf(objects).pools).toMatchObject({
      default: { secondPass: 'named', fallback: 'stock', files: 'hub' },
      stock: { runtime: 'offline', maxActiveConnections: 2 },
    });
    const [named, hub, mounted, stock] = ['named', 'hub', 'folder', 'stock'].map((name) =>
      podOf(objects, `pool-${name}`),
    );
    const limits = ({ containers }) => containers[0].args.filter((flag) => flag.includes('max-active'));
    expect([named, hub].map(limits)).toEqual([[], ['--max-active-connections=3']]);
    const memory = ({ containers }) => containers[0].resources.requests.memory;
    expect([named, hub, mounted].map(memory)).toEqual(['1536Mi', '512Mi', '1Gi']);
    expect(hub.initContainers[0].resources).toEqual({ limits: { memory: '8Gi' } });
    for (const container of [...mounted.initContainers, ...mounted.containers]) {
      expect(envOf(container).XDG_CACHE_HOME).toBe('/tmp/cache');
      expect(container.volumeMounts).toContainEqual({ name: 'models', mountPath: '/models', readOnly: true });
    }
    expect(stock.containers[0].args.slice(0, 2)).toEqual(['--offline', '/tmp/model']);
  });

  test('gives a pool its own image, runtime class, account, volumes and variables', () => {
    const own = { runtimeClassName: 'nvidia', serviceAccountName: 'models' };
    const envFrom = [{ secretRef: { name: 'hub' } }];
    const [volume, mount] = [
      { name: 'ca', configMap: { name: 'ca' } },
      { name: 'ca', mountPath: '/ca' },
    ];
    const image = { repository: 'belay-cuda' };
    const objects = render({
      image: { tag: 'next' },
      proxy: { https: 'http://proxy:3128', noProxy: ['.corp'] },
      gateway: { envFrom },
      pools: { gpu: { model: 'parakeet', image, envFrom, volumes: [volume], volumeMounts: [mount], ...own } },
    });
    const [gpu, gateway] = [podOf(objects, 'pool-gpu'), podOf(objects, 'gateway')];
    expect(gpu).toMatchObject({ ...own, volumes: expect.arrayContaining([volume]) });
    for (const container of [...gpu.initContainers, ...gpu.containers]) {
      expect(container).toMatchObject({
        image: 'belay-cuda:next',
        envFrom,
        volumeMounts: expect.arrayContaining([mount]),
      });
    }
    expect(podOf(objects, 'pool-default').containers[0].image).toBe('belay:next');
    for (const container of [...gpu.initContainers, ...gateway.containers]) {
      expect(container.envFrom).toEqual(envFrom);
      expect(envOf(container)).toMatchObject({
        HTTPS_PROXY: 'http://proxy:3128',
        NO_PROXY: 'localhost,127.0.0.1,.svc,.cluster.local,.corp',
      });
    }
  });

  test('with watchConfig, replaces gateways only for a setting that they cannot reload', () => {
    const template = (watchConfig: boolean, values = {}) =>
      find(render({ gateway: { watchConfig }, ...values }), 'Deployment', 'belay-gateway').spec.template;
    const reloadable = { pools: { more: { model: 'parakeet' } }, config: { limits: { default: { streams: 5 } } } };
    const watching = template(true);
    expect(watching.spec.containers[0].args).toContain('--watch');
    expect(template(true, reloadable)).toEqual(watching);
    expect(template(true, { config: { redis: { whenDown: 'refuse' } } })).not.toEqual(watching);
    expect(template(false, reloadable)).not.toEqual(template(false));
  });

  test('serves TLS from a Secret', () => {
    const objects = render({ gateway: { tlsSecret: 'stt' } });
    const { containers, volumes } = podOf(objects, 'gateway');
    const { name } = volumes.find(({ secret }) => secret?.secretName === 'stt');
    const { mountPath } = containers[0].volumeMounts.find((mount) => mount.name === name);
    expect(configOf(objects).listen.tls).toEqual({ certFile: `${mountPath}/tls.crt`, keyFile: `${mountPath}/tls.key` });
    expect(envOf(find(objects, 'Pod', 'belay-test').spec.containers[0]).URL).toBe('https://belay:8080');
  });

  test("restricts gateways' outbound traffic only when asked", () => {
    const policyOf = (values: object) => find(render(values), 'NetworkPolicy', 'belay-gateway').spec;
    expect(policyOf({}).policyTypes).toEqual(['Ingress']);
    const rule = { to: [{ ipBlock: { cidr: '203.0.113.0/24' } }], ports: [{ port: 443 }] };
    const { policyTypes, egress } = policyOf({ networkPolicy: { restrictOutbound: true, outbound: [rule] } });
    expect(policyTypes).toEqual(['Ingress', 'Egress']);
    expect(egress.map(({ ports }) => ports.map(({ port }) => port))).toEqual([[53, 53], [6006, 6379, 9090], [443]]);
    expect(egress.at(-1)).toEqual(rule);
  });

  test('lets through values that the gateway takes, such as a number in quotes', () => {
    const objects = render({ config: { session: { stallMs: '900' } } });
    expect(configMapOf(objects).data['belay.yaml']).toContain('stallMs: "900"');
  });

  test.each([
    [{}, 'silero-vad'],
    [{ gateway: { voiceModel: '' } }, undefined],
    [{ config: { session: { voiceModel: '/vad/own.onnx' } } }, '/vad/own.onnx'],
  ])("with %j, gives every gateway the voice model %s, and keeps the image's cache", (values, voiceModel) => {
    const objects = render(values);
    const { initContainers, containers } = podOf(objects, 'gateway');
    expect(configOf(objects).session.voiceModel).toBe(voiceModel);
    expect([initContainers, envOf(containers[0]).XDG_CACHE_HOME]).toEqual([undefined, undefined]);
  });
});
