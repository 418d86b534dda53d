import { fork } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { CALLSIGN } from '../../src/models/catalogue.js';
import { readModelFolder } from '../../src/models/folder.js';
import { BELAY, belay } from '../support/processes.js';

const scratch = mkdtempSync(`${tmpdir()}/belay-models-`);
afterAll(() => rmSync(scratch, { recursive: true }));

function folderWith(files: Record<string, string | Buffer>, base?: string) {
  const folder = mkdtempSync(`${scratch}/model-`);
  if (base) cpSync(base, folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(`${folder}/${name}`, content);
  return folder;
}
const callsignWith = (files: Record<string, string | Buffer>) => folderWith(files, CALLSIGN.folder);

describe('a model folder', () => {
  const exports = ['epoch-99-chunk-16-left-64', 'epoch-99-chunk-16-left-128'];
  const names = ['encoder', 'decoder', 'joiner'].flatMap((part) =>
    exports.flatMap((name) => [`${part}-${name}.onnx`, `${part}-${name}.int8.onnx`]),
  );
  const published = folderWith({ ...Object.fromEntries(names.map((name) => [name, 'x'])), 'tokens.txt': '▁The 0\n' });
  const chosen = (encoder?: string) => Object.values(readModelFolder(published, encoder).files).map((f) => basename(f));

  test('gives its int8 files, all from one export', () => {
    expect(chosen().slice(0, 3)).toEqual(['encoder', 'decoder', 'joiner'].map((p) => `${p}-${exports[0]}.int8.onnx`));
    expect(chosen(`encoder-${exports[1]}.onnx`)[2]).toBe(`joiner-${exports[1]}.int8.onnx`);
    expect(readModelFolder(published)).toMatchObject({ tailMs: 400, leadInMs: 320, capitalsOnly: false });
  });

  test('takes an encoder from elsewhere, and a model.json saved with a BOM', () => {
    const folder = callsignWith({ 'model.json': '\uFEFF{ "tailMs": 600 }\r\n' });
    const encoder = `${CALLSIGN.folder}/encoder-1280.onnx`;
    expect(readModelFolder(folder, encoder)).toMatchObject({ files: { encoder }, tailMs: 600, capitalsOnly: true });
  });

  test('reads a tokens.txt that was saved with a BOM as it would without', () => {
    const tokens = `\uFEFF${readFileSync(`${CALLSIGN.folder}/tokens.txt`, 'utf8')}`;
    expect(readModelFolder(callsignWith({ 'tokens.txt': tokens })).capitalsOnly).toBe(true);
  });

  test.for([
    [{ 'joiner.onnx': '' }, /joiner.onnx is empty/],
    [{ 'encoder.onnx': 'version https://git-lfs.github.com/spec/v1\n' }, /git lfs pull/],
    [{ 'model.json': '{ "tail": 1 }' }, /model.json is not valid .*"tail"/],
    [{ 'model.json': 'tailMs: 1' }, /not JSON/],
  ] as const)('names its fault: %o', ([files, message]) => {
    expect(() => readModelFolder(callsignWith(files))).toThrow(message);
  });

  test("callsign's listed words are those that its tokens spell", () => {
    const tokens = readFileSync(`${CALLSIGN.folder}/tokens.txt`, 'utf8').toLowerCase();
    const starts = [...tokens.matchAll(/^▁(\S+)/gm)].map((match) => match[1] as string);
    expect(CALLSIGN.words).toHaveLength(42);
    expect(starts.filter((start) => !CALLSIGN.words.some((word) => word.startsWith(start)))).toEqual([]);
  });
});

describe.concurrent('belay engine', () => {
  const cutOff = readFileSync(`${CALLSIGN.folder}/encoder.onnx`).subarray(0, 500_000);
  test.for([
    ['a cut-off encoder', ['--model', callsignWith({ 'encoder.onnx': cutOff })], /cannot run .*parsing failed/],
    ['the wrong kind of file', ['--model', 'callsign', '--encoder', 'joiner.onnx'], /cannot run the model/],
    ['an empty folder', ['--model', folderWith({})], /has no tokens.txt/],
    ['an unknown model', ['--model', 'nothing'], /neither a folder nor a model/],
    ['a missing provider', ['--model', 'callsign', '--provider', 'tpu'], /no "tpu" provider/],
  ] as const)('ends with one line for %s', async ([, args, cause]) => {
    const run = belay(['engine', '--port=0', ...args]);
    expect(await run.exited).toBe(1);
    expect(run.stderr).toMatch(/^belay: .*\n$/);
    expect(run.stderr).toMatch(cause);
  });

  test('tells its parent its port, and exits when the parent goes', async ({ onTestFinished }) => {
    const child = fork(BELAY, ['engine', '--model=callsign', '--port=0'], { silent: true, execArgv: [] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const [{ port }] = await once(child, 'message');
    const second = belay(['engine', '--model=callsign', `--port=${port}`]);
    expect(await second.exited).toBe(1);
    expect(second.stderr).toMatch(/^belay: cannot listen .* in use.*\n$/);
    child.disconnect();
    expect(await once(child, 'exit')).toEqual([0, null]);
  });
});
