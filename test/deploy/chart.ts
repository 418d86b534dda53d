import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { parse, parseAllDocuments } from 'yaml';
import { configSchema } from '../../src/config/schema.js';
import { ROOT } from '../support/processes.js';

export const CHART = `${ROOT}helm`;

export const objectsIn = (manifests: string) =>
  parseAllDocuments(manifests).flatMap((document) => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS() ?? [];
  });

/** The chart's objects, with no cluster and so with a Secret of the user's. Throws with Helm's message on a refusal. */
export function render(
  values: object = {},
  { release = 'belay', namespace = 'stt', chart = CHART, flags = [] as string[] } = {},
) {
  const args = ['template', release, chart, '--namespace', namespace, '--kube-version=1.30.0', '--values=-', ...flags];
  const input = JSON.stringify({ existingSecret: 'belay', ...values });
  return objectsIn(execFileSync('helm', args, { input, encoding: 'utf8', stdio: 'pipe' }));
}

export type Objects = ReturnType<typeof objectsIn>;

export const find = (objects: Objects, kind: string, name: string) =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

export const podOf = (objects: Objects, name: string) =>
  find(objects, 'Deployment', `belay-${name}`).spec.template.spec;

export const envOf = ({ env }: { env: { name: string; value: string }[] }) =>
  Object.fromEntries(env.map(({ name, value }) => [name, value]));

/** The ConfigMap that the gateways mount. */
export const configMapOf = (objects: Objects) =>
  find(objects, 'ConfigMap', podOf(objects, 'gateway').volumes[0].configMap.name);

export const configOf = (objects: Objects) => configSchema.parse(parse(configMapOf(objects).data['belay.yaml']));

export function dashboardQueries(variables: Record<string, string>): string[] {
  const panels: { targets?: { expr: string }[] }[] = JSON.parse(readFileSync(`${CHART}/dashboard.json`, 'utf8')).panels;
  return panels
    .flatMap(({ targets = [] }) => targets)
    .map(({ expr }) => expr.replace(/\$(\w+)/g, (whole, name) => variables[name] ?? whole));
}

export const metricsIn = (query: string): string[] => query.match(/\bbelay_\w+/g) ?? [];
