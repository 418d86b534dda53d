// The parts of the manual that the source already knows. Each stands between `<!-- generated: NAME -->` and `<!-- end -->`.
import { readFileSync } from 'node:fs';
import { commandUsages } from './commands.js';
import { configurationKeys } from './configuration.js';

const read = (path: string): string => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

function chartValues(): string {
  const withoutHeading = read('helm/values.yaml').replace(/^#.*\n\n/, '');
  return `\`\`\`yaml\n${withoutHeading}\`\`\``;
}

function filled(path: string, parts: Record<string, string>): string {
  let page = read(path);
  for (const [name, content] of Object.entries(parts)) {
    const marker = `<!-- generated: ${name} -->`;
    const start = page.indexOf(marker);
    const end = page.indexOf('<!-- end -->', start);
    if (start < 0 || end < 0) throw new Error(`${path} needs the lines ${marker} and <!-- end -->`);
    page = `${page.slice(0, start)}${marker}\n\n${content}\n\n${page.slice(end)}`;
  }
  return page;
}

/** The content that each page with generated parts should have, by its path. */
export function generatedPages(): Record<string, string> {
  const parts = {
    'docs/commands.md': commandUsages(),
    'docs/configuration.md': { keys: configurationKeys() },
    'docs/chart.md': { values: chartValues() },
  };
  return Object.fromEntries(Object.entries(parts).map(([path, each]) => [path, filled(path, each)]));
}
