// CI runs this before the tests, which then find every release built.
import { buildRelease, RELEASES } from './release.js';

for (const commit of Object.values(RELEASES)) console.log(buildRelease(commit));
