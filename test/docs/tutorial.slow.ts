import { copyFileSync, mkdirSync, symlinkSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Dev } from '../support/dev.js';
import { Process, ROOT } from '../support/processes.js';
import { blocksOf, read } from './manual.js';

const STEP_ENDS = '--- end of step ---';

/** The page shortens a long line with ellipses. */
const patternOf = (line: string) => new RegExp(`^${line.replace(/[^\w …]/g, '\\$&').replaceAll('…', '.*')}$`, 'm');

test("the tutorial's commands run in one shell, and print what it shows", async () => {
  const [start, ...blocks] = blocksOf('docs/tutorial.md');
  // `Dev` is that command with the test model, on a free port.
  expect(start?.code).toBe('npm ci && npm start\n');
  expect(JSON.parse(read('package.json')).scripts.start).toBe('node dist/cli/main.js dev');
  const dev = new Dev();
  onTestFinished(() => dev.remove());
  await dev.start();

  // The tutorial writes a file, so it runs in a stand-in for the clone.
  const clone = `${dev.folder}/clone`;
  mkdirSync(clone);
  copyFileSync(`${ROOT}package.json`, `${clone}/package.json`);
  for (const name of ['dist', 'samples']) symlinkSync(ROOT + name, `${clone}/${name}`);

  const steps = blocks.flatMap(({ language, code }, index) => {
    const next = blocks[index + 1];
    return language === 'sh' ? [{ code, shown: next?.language === 'text' ? next.code.trimEnd().split('\n') : [] }] : [];
  });
  const script = steps.map(({ code }) => `${code}printf '\\n%s\\n' '${STEP_ENDS}'\n`).join('');
  const shell = new Process('bash', ['-euc', script.replaceAll('127.0.0.1:8080', `127.0.0.1:${dev.port}`)], {
    cwd: clone,
    env: dev.env,
  });
  expect(await shell.exited, shell.stderr).toBe(0);

  const printed = shell.stdout.split(STEP_ENDS);
  expect(steps.flatMap(({ shown }) => shown)).not.toEqual([]);
  for (const [index, { shown }] of steps.entries()) {
    for (const line of shown) expect(printed[index]).toMatch(patternOf(line));
  }
});
