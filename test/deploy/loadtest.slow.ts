import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { REPORT_SETTINGS, readReport } from '../../loadtest/k6.js';
import turns from '../../loadtest/three-turns.json' with { type: 'json' };
import { stereoWav } from '../support/files.js';
import { installed, Process, ROOT } from '../support/processes.js';
import { clip } from '../support/speech.js';

async function smoke(env: NodeJS.ProcessEnv = {}, ...flags: string[]) {
  const run = new Process('npm', ['run', '--silent', 'loadtest', '--', ...flags], {
    cwd: ROOT,
    env: { ...REPORT_SETTINGS, ...env },
  });
  const status = await run.exited;
  return { status, output: run.stdout + run.stderr, ...readReport(`${run.stdout}\n${run.stderr}`) };
}

describe.skipIf(!installed('k6'))('npm run loadtest', () => {
  test('passes its smoke scenario', async () => {
    const { status, output, calls, words, finalizeMs } = await smoke();
    expect(status, output).toBe(0);
    expect(words).toEqual({ said: 10 * calls.completed, lost: 0, extra: 0, wrong: 0 });
    expect(finalizeMs.count).toBe(3 * calls.completed);
  });

  test("plays each side of a folder's calls, with a Finalize after each turn", async ({ onTestFinished }) => {
    const folder = mkdtempSync(join(tmpdir(), 'belay-calls-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const sides = [clip('three-turns'), clip('one-turn')];
    writeFileSync(join(folder, 'call.wav'), stereoWav(sides[0].pcm, sides[1].pcm));
    writeFileSync(join(folder, 'call.json'), JSON.stringify(sides.map(({ text }, channel) => ({ channel, text }))));
    const run = await smoke({ RUN_SECONDS: '4' }, '--recordings', folder, '--model', 'callsign');
    expect(run.status, run.output).toBe(0);
    expect([run.calls.completed, run.finalizeMs.count, run.words.said]).toEqual([2, 3 + 1, 10 + 5]);
  });

  test('fails when a word is missing', async ({ onTestFinished }) => {
    const folder = mkdtempSync(join(tmpdir(), 'belay-turns-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const file = join(folder, 'turns.json');
    writeFileSync(file, JSON.stringify(turns.with(1, { ...turns[1], text: 'five five five five one' })));
    const { status, words } = await smoke({ TURNS: file, CALLS: '1', RUN_SECONDS: '1' });
    expect(status).toBe(1);
    expect(words).toEqual({ said: 11, lost: 1, extra: 0, wrong: 0 });
  });
});
