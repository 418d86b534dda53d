// What an upgrade of an installed chart keeps.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { installed } from '../support/processes.js';
import { install } from './api-server.js';
import { CHART, configMapOf, configOf, envOf, find, type Objects, podOf, render } from './chart.js';
import { releasedChart } from './released-chart.js';

const released = releasedChart();
const modelOf = (objects: Objects) => envOf(podOf(objects, 'pool-default').containers[0]).MODEL;
const PARAKEET_IMAGE = '--set=parakeetImage.repository=belay-parakeet';

describe.skipIf(!installed('helm'))('an upgrade', () => {
  test("takes the release's values, and keeps its objects, selectors and configuration", () => {
    const values = parse(readFileSync(released.everyPart, 'utf8'));
    const [before, after] = [render(values, { chart: released.chart }), render(values)];
    const identities = (objects: Objects) =>
      objects
        .filter(({ kind }) => kind !== 'ConfigMap')
        .map(({ kind, metadata, spec }) => [kind, metadata.name, spec?.selector, spec?.volumeClaimTemplates]);
    expect(identities(after)).toEqual(identities(before));
    const { session, admin, ...others } = configOf(before);
    expect(configOf(after)).toMatchObject({ ...others, session });
  });

  test.each([[[]], [['--reuse-values']], [['--reset-then-reuse-values']], [['--set=poolDefaults.model=callsign']]])(
    "from the release's defaults with %j keeps the model, its core and the Secret",
    async (flags) => {
      const { objects, upgrade } = await install(released.chart);
      const after = await upgrade(PARAKEET_IMAGE, ...flags);
      expect([objects, after].map(modelOf)).toEqual(['kroko-en', 'kroko-en']);
      const [engine] = podOf(after, 'pool-default').containers;
      expect(engine).toMatchObject({ image: expect.stringMatching(/^belay:/), resources: { requests: { cpu: '1' } } });
      expect(find(after, 'Secret', 'belay').data).toEqual(find(objects, 'Secret', 'belay').data);
      expect(configOf(after).session.voiceModel).toBe('silero-vad');
    },
  );

  test.each([[[]], [['--reuse-values']]])('with %j changes the model when asked', async (flags) => {
    const { upgrade } = await install(released.chart);
    const after = await upgrade(PARAKEET_IMAGE, '--set=pools.default.model=parakeet', ...flags);
    expect(modelOf(after)).toBe('parakeet');
    expect(podOf(after, 'pool-default').containers[0].image).toMatch(/^belay-parakeet:/);
  });

  test('moves the default to a new pool of Parakeet, and then removes the old one', async () => {
    const poolsOf = (objects: Objects) => Object.keys(configOf(objects).pools);
    const { upgrade } = await install(released.chart);
    const move = '--set=pools.parakeet.model=parakeet,defaultPool=parakeet';
    const moved = await upgrade(move);
    expect([poolsOf(moved), modelOf(moved)]).toEqual([['parakeet', 'default'], 'kroko-en']);
    expect(poolsOf(await upgrade(move, '--set=pools.default=null'))).toEqual(['parakeet']);
  });

  test.each([
    [PARAKEET_IMAGE, 'parakeet'],
    ['--set=pools.default.model=whisper-base', 'whisper-base'],
  ])('that forgets the %s of the install keeps %s', async (flag, model) => {
    const { objects, upgrade } = await install(CHART, flag);
    expect([objects, await upgrade('--reset-values')].map(modelOf)).toEqual([model, model]);
  });

  test.each([
    ['helm template', '--is-upgrade'],
    ['Argo CD', '--api-versions=apps/v1/Deployment'],
  ])('by %s, which cannot see the installed model, must name it', (_, flag) => {
    expect(() => render({}, { flags: [flag] })).toThrow('set pools.default.model to kroko-en');
    expect(modelOf(render({ pools: { default: { model: 'kroko-en' } } }, { flags: [flag] }))).toBe('kroko-en');
    expect(() =>
      render({ defaultPool: 'a', pools: { default: null, a: { model: 'callsign' } } }, { flags: [flag] }),
    ).not.toThrow();
  });

  test('to existingSecret deletes no Secret, and nor does an uninstall', async () => {
    const ours = await install(CHART);
    expect(find(ours.objects, 'Secret', 'belay').metadata.annotations['helm.sh/resource-policy']).toBe('keep');
    await ours.upgrade('--set=existingSecret=belay');
    const theirs = await install(released.chart);
    await expect(theirs.upgrade('--set=existingSecret=belay')).rejects.toThrow('annotate secret belay');
  });

  test('that turns autoscaling on keeps every pod', async () => {
    const { objects, upgrade } = await install(CHART, '--set=gateway.replicas=5');
    find(objects, 'Deployment', 'belay-pool-default').spec.replicas = 7;
    const after = await upgrade(
      '--set=gateway.autoscaling.enabled=true',
      '--set=poolDefaults.autoscaling.enabled=true,poolDefaults.autoscaling.prometheusUrl=http://prometheus',
    );
    const replicas = (name: string) => find(after, 'Deployment', `belay-${name}`).spec.replicas;
    expect(['gateway', 'pool-default'].map(replicas)).toEqual([5, 7]);
  });

  test.each([
    ['the release', released.chart],
    ['this chart', CHART],
  ])('from %s leaves running gateways their configuration, until the last has gone', async (_, chart) => {
    const { objects, upgrade } = await install(chart);
    const { spec } = find(objects, 'Deployment', 'belay-gateway');
    const metadata = { name: 'belay-gateway-1', ownerReferences: [{ name: 'belay-gateway' }] };
    objects.push({ apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata, spec });
    const before = configMapOf(objects);

    const bad = await upgrade('--set=config.session.stallMs=-1');
    expect(() => configOf(bad)).toThrow('stallMs');
    expect(find(bad, 'ConfigMap', before.metadata.name).data).toEqual(before.data);
    spec.replicas = 0;
    expect(find(await upgrade('--set=config.demo=true'), 'ConfigMap', before.metadata.name)).toBeUndefined();
  });
});
