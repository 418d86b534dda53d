import { expect, test } from 'vitest';
import { installed, Process, ROOT } from '../support/processes.js';

/** Between them they use every route and every kind of reply. BELAY_TEST_NGINX=1 does the same for any other. */
const FILES = ['doors', 'files', 'file-options', 'http', 'live'].map((name) => `test/e2e/${name}.test.ts`);

test.skipIf(!installed('nginx'))('the end-to-end tests pass through nginx', { timeout: 900_000 }, async () => {
  // This file has one worker's share of the machine, and no more.
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--maxWorkers=1', '--no-cache', ...FILES];
  const run = new Process(process.execPath, args, { cwd: ROOT, env: { BELAY_TEST_NGINX: '1' } });
  expect(await run.exited, run.stdout + run.stderr).toBe(0);
});
