import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { generatedPages } from '../../scripts/docs/pages.js';
import { configSchema } from '../../src/config/schema.js';
import { CATALOGUE } from '../../src/models/catalogue.js';
import { ROOT } from '../support/processes.js';
import { blocksOf, PAGES, read } from './manual.js';

const SOURCE = readdirSync(`${ROOT}src`, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => read(`src/${file}`))
  .join('\n');

function missingFrom(page: string, names: string[] | null) {
  expect(names?.length).toBeGreaterThan(0);
  return names?.filter((name) => !read(page).includes(`\`${name}`));
}

test.each(Object.entries(generatedPages()))('%s is up to date: if not, run `npm run docs`', (path, content) => {
  expect(read(path)).toBe(content);
});

test('every error code is explained', () => {
  const codes = read('src/protocol/errors.ts').match(/[A-Z][A-Z\d_-]+(?='?: \{ status)/g);
  expect(missingFrom('docs/troubleshooting.md', codes)).toEqual([]);
});

test('every metric is explained', () => {
  expect(missingFrom('docs/operating.md', SOURCE.match(/(?<=')belay_\w+(?=')/g))).toEqual([]);
});

test('every model in the catalogue is described', () => {
  const names = CATALOGUE.map(({ name }) => name);
  expect(missingFrom('docs/models.md', names)).toEqual([]);
});

test('a gateway takes every example of a configuration', () => {
  const examples = PAGES.filter((page) => page !== 'docs/chart.md')
    .flatMap(blocksOf)
    .filter(({ language }) => language === 'yaml');
  expect(examples).not.toEqual([]);
  const pools = { english: { backends: ['ws://127.0.0.1:6006'] } };
  for (const { code } of examples)
    expect(configSchema.safeParse({ pools, ...parse(code) }).error, code).toBeUndefined();
});
