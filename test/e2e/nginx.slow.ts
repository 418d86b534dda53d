import { expect, test } from 'vitest';
import { installed, Process, ROOT } from '../support/processes.js';

/** Between them they use every route and every kind of reply. BELAY_TEST_NGINX=1 does the same for any other. */
const FILES = ['doors', 'files', 'file-options', 'http', 'live'].map((name) => `test/e2e/${name}.test.ts`);

test.skipIf(!installed('nginx'))('the end-to-end tests pass through nginx', async () => {
  const env = { BELAY_TEST_NGINX: '1' };
  const run = new Process(process.execPath, ['node_modules/vitest/vitest.mjs', 'run', ...FILES], { cwd: ROOT, env });
  expect(await run.exited, run.stdout + run.stderr).toBe(0);
});
