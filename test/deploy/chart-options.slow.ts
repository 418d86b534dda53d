import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { installed } from '../support/processes.js';
import { configOf, find, type Objects, render } from './chart.js';
import { unpackRelease } from './released-chart.js';

const folder = mkdtempSync(join(tmpdir(), 'belay-chart-'));
afterAll(() => rmSync(folder, { recursive: true }));

const podOf = (objects: Objects, name: string) => find(objects, 'Deployment', `belay-${name}`).spec.template.spec;
const envOf = ({ env }) => Object.fromEntries(env.map(({ name, value }) => [name, value]));

describe.skipIf(!installed('helm'))('the chart', () => {
  test("takes the release's values, and gives the same objects, selectors and configuration", () => {
    const { chart, everyPart } = unpackRelease(folder);
    const values = parse(readFileSync(everyPart, 'utf8'));
    const [before, after] = [render(values, { chart }), render(values)];
    const identities = (objects: Objects) =>
      objects.map(({ kind, metadata, spec }) => [kind, metadata.name, spec?.selector, spec?.volumeClaimTemplates]);
    expect(identities(after)).toEqual(identities(before));
    expect(configOf(after)).toEqual(configOf(before));
  });

  test('runs offline pools from a name, the hub or a folder, on engines and stock servers', () => {
    const objects = render({
      pools: {
        default: { config: { secondPass: 'named', fallback: 'stock', files: 'hub' } },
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
    expect([named, hub, mounted].map(memory)).toEqual(['1280Mi', '512Mi', '1Gi']);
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
    for (const container of [...gpu.initContainers, ...gateway.initContainers, ...gateway.containers]) {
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
    expect(egress.map(({ ports }) => ports.map(({ port }) => port))).toEqual([[53, 53], [6006, 6379], [443]]);
    expect(egress.at(-1)).toEqual(rule);
  });

  test('lets through values that the gateway takes, such as a number in quotes', () => {
    const objects = render({ config: { session: { stallMs: '900' } } });
    expect(find(objects, 'ConfigMap', 'belay-gateway').data['belay.yaml']).toContain('stallMs: "900"');
  });

  test.each([
    [0, 'silero-vad', /^$/],
    [1, undefined, /silero-vad could not be downloaded.*energy alone/],
  ])('when the download of Silero exits with %i, gives a gateway the voice model %s', (status, voiceModel, said) => {
    const objects = render();
    const [init] = podOf(objects, 'gateway').initContainers;
    writeFileSync(join(folder, 'belay'), `#!/bin/sh\nexit ${status}\n`, { mode: 0o755 });
    const script = init.command[2].replace(/\/(tmp|dev)\//g, `${folder}/`);
    const env = { ...envOf(init), PATH: `${folder}:${process.env.PATH}` };
    expect(execFileSync('sh', ['-ec', script], { env, encoding: 'utf8' })).toMatch(said);
    const file = readlinkSync(join(folder, 'belay.yaml')).replace('/etc/belay/', '');
    expect(configOf(objects, file).session.voiceModel).toBe(voiceModel);
  });

  test('tries no download when the voice model is turned off, or named in the configuration', () => {
    for (const values of [{ gateway: { voiceModel: '' } }, { config: { session: { voiceModel: '/vad/own.onnx' } } }]) {
      const { initContainers, containers } = podOf(render(values), 'gateway');
      expect([initContainers, containers[0].args.at(-1)]).toEqual([undefined, '/etc/belay/belay.yaml']);
    }
  });
});
