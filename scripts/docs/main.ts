import { writeFileSync } from 'node:fs';
import { generatedPages } from './pages.js';

for (const [path, content] of Object.entries(generatedPages())) writeFileSync(path, content);
