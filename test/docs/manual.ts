import { readdirSync, readFileSync } from 'node:fs';
import { ROOT } from '../support/processes.js';

export const read = (path: string) => readFileSync(ROOT + path, 'utf8');

export const PAGES = readdirSync(`${ROOT}docs`)
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

const FENCED = /^```(\w*)\n(.*?)^```$/gms;

/** A page's code blocks, in order. */
export const blocksOf = (path: string) =>
  [...read(path).matchAll(FENCED)].map(([, language = '', code = '']) => ({ language, code }));

export const proseOf = (path: string) => read(path).replace(FENCED, '');
