import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { parse, parseAllDocuments } from 'yaml';
import { configSchema } from '../../src/config/schema.js';
import { ROOT } from '../support/processes.js';

export const CHART = `${ROOT}helm`;

/** The chart's objects. Throws with Helm's message when the values are refused. */
export function render(values: object = {}, { release = 'belay', namespace = 'stt', chart = CHART } = {}) {
  const args = ['template', release, chart, '--namespace', namespace, '--kube-version=1.30.0', '--values=-'];
  const text = execFileSync('helm', args, { input: JSON.stringify(values), encoding: 'utf8', stdio: 'pipe' });
  return parseAllDocuments(text).flatMap((document) => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS() ?? [];
  });
}

export type Objects = ReturnType<typeof render>;

export const find = (objects: Objects, kind: string, name: string) =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);

export const configOf = (objects: Objects, file = 'belay.yaml') =>
  configSchema.parse(parse(find(objects, 'ConfigMap', 'belay-gateway').data[file]));

export function dashboardQueries(variables: Record<string, string>): string[] {
  const panels: { targets?: { expr: string }[] }[] = JSON.parse(readFileSync(`${CHART}/dashboard.json`, 'utf8')).panels;
  return panels
    .flatMap(({ targets = [] }) => targets)
    .map(({ expr }) => expr.replace(/\$(\w+)/g, (whole, name) => variables[name] ?? whole));
}

export const metricsIn = (query: string): string[] => query.match(/\bbelay_\w+/g) ?? [];
