import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { chartFacts } from './chart-facts.js';

const files = chartFacts();
for (const [path, content] of Object.entries(files)) writeFileSync(path, JSON.stringify(content));
execFileSync('biome', ['format', '--write', ...Object.keys(files)], { stdio: 'inherit' });
