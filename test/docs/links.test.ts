import { existsSync, readdirSync } from 'node:fs';
import { posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/processes.js';
import { PAGES, proseOf, read } from './manual.js';

const MANUAL = ['README.md', ...PAGES];

const filesIn = (folder: string) =>
  readdirSync(ROOT + folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => posix.relative(ROOT, `${entry.parentPath}/${entry.name}`));
const OTHER_FILES = 'src helm k8s docker bench loadtest scripts examples test'.split(' ').flatMap(filesIn);

function linksOf(page: string) {
  return [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    file: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  }));
}

/** As GitHub makes them. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each([...MANUAL, ...OTHER_FILES.filter((file) => file.endsWith('.md'))])(
  'each link in %s leads to a file and a heading',
  (page) => {
    const broken = linksOf(page).filter(
      ({ file, anchor }) => !existsSync(ROOT + file) || (anchor && !anchorsOf(file).includes(anchor)),
    );
    expect(broken).toEqual([]);
  },
);

test('the package has every file that the manual links to', () => {
  const shipped: string[] = ['README.md', 'LICENSE', ...JSON.parse(read('package.json')).files];
  const isShipped = (file: string) =>
    shipped.some((entry) => entry === file || entry.replace('/*.*', '') === posix.dirname(file));
  expect(MANUAL.flatMap(linksOf).filter(({ file }) => !isShipped(file))).toEqual([]);
});

test('the README links to every page', () => {
  expect(linksOf('README.md').map(({ file }) => file)).toEqual(expect.arrayContaining(PAGES));
});

test('each source file that the manual names exists', () => {
  const PATH = /`((?:src|test|scripts|bench|helm|docker|k8s|examples)\/[\w./-]*)`/g;
  const named = MANUAL.flatMap((page) => [...proseOf(page).matchAll(PATH)].map(([, path]) => path));
  expect(named).not.toEqual([]);
  expect(named.filter((path) => !existsSync(ROOT + path))).toEqual([]);
});

test('each page that the source names exists', () => {
  const named = OTHER_FILES.flatMap((file) =>
    (read(file).match(/\bdocs\/[\w/-]+\.md/g) ?? []).map((page) => ({ file, page })),
  );
  expect(named).not.toEqual([]);
  expect(named.filter(({ page }) => !PAGES.includes(page))).toEqual([]);
});
