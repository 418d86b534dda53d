import { expect, onTestFinished, test, vi } from 'vitest';

vi.mock('node:module', () => ({
  createRequire: () => () => {
    throw Object.assign(new Error('Cannot find module'), { code: 'MODULE_NOT_FOUND' });
  },
}));

test('an addon that npm skipped names allow-git as the cause', async () => {
  const versions = vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node: '24.1.0' });
  onTestFinished(() => versions.mockRestore());
  const { loadAddon } = await import('../../src/edge/addon.js');
  expect(loadAddon).toThrow(/npm 12 skips git dependencies.*--allow-git=all/);
});
