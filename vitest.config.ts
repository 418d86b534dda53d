import { defineConfig } from 'vitest/config';

/** These play audio at the pace of speech to programs that set their own deadlines, so they run one at a time. */
const REAL_TIME = ['test/clients/*.slow.ts', 'test/examples/*.slow.ts', 'test/deploy/loadtest.slow.ts'];

/** The timeouts are for a hung test on a busy machine. No test measures speed. */
const settings = (timeoutMs: number) => ({
  setupFiles: 'test/support/file-setup.ts',
  testTimeout: timeoutMs,
  hookTimeout: timeoutMs,
  expect: { poll: { timeout: 2500 } },
});

const quick = { ...settings(90_000), include: ['test/**/*.test.ts'] };

const slow = {
  projects: [
    { test: { ...settings(240_000), name: 'parallel', include: ['test/**/*.slow.ts'], exclude: REAL_TIME } },
    {
      test: { ...settings(240_000), name: 'real-time', include: REAL_TIME, maxWorkers: 1, sequence: { groupOrder: 1 } },
    },
  ],
};

export default defineConfig(({ mode }) => ({
  // Vitest keeps each file's duration here, and starts the longest first.
  cacheDir: process.env.BELAY_TEST_CACHE,
  test: {
    globalSetup: 'test/support/global-setup.ts',
    // Most files wait on real processes, so more of them run than there are cores.
    maxWorkers: 3,
    ...(mode === 'slow' ? slow : quick),
  },
}));
