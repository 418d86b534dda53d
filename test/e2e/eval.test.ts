import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { admin } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { belay, freePort } from '../support/processes.js';
import { clip } from '../support/speech.js';

const [oneWord, oneTurn, threeTurns] = [clip('one-word'), clip('one-turn'), clip('three-turns')];
const yes = readFileSync(oneWord.path);
const root = mkdtempSync(join(tmpdir(), 'belay-eval-test-'));
const count = (text: string) => text.split(' ').length;
let engine: Engine;
let gateway: Gateway;

beforeAll(async () => {
  engine = await startEngine();
  gateway = await startGateway({ pools: { callsign: { backends: [engine.url] } } });
  await admin(gateway, 'PATCH tenants/small', { streams: 2 });
});
afterAll(async () => {
  await Promise.all([gateway?.kill(), engine?.kill()]);
  rmSync(root, { recursive: true });
});

function folderOf(files: Record<string, string | Uint8Array>) {
  const folder = mkdtempSync(join(root, 'set-'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

async function evaluate(args: string[], env: NodeJS.ProcessEnv = {}) {
  const run = belay(['eval', '--url', gateway.url, ...args], { BELAY_TOKEN: await token(), ...env });
  const code = await run.exited;
  const { stdout, stderr } = run;
  return { code, stdout, stderr, report: stdout.startsWith('{') ? JSON.parse(stdout) : undefined };
}

describe.concurrent('belay eval', () => {
  test('scores each recording, and shows the worst with their differences', async () => {
    const folder = folderOf({
      'a.wav': readFileSync(oneTurn.path),
      'a.txt': `${oneTurn.text.toUpperCase()}.`,
      'b.wav': yes,
      'b.txt': 'No.',
    });
    const words = count(oneTurn.text) + 1;
    const { code, report } = await evaluate([folder, '--json']);
    expect(code).toBe(0);
    expect(report).toMatchObject({ files: 2, words, errors: 1, wer: 1 / words, failed: [], skipped: [] });
    expect(report.audio_seconds).toBeCloseTo((oneTurn.pcm.length + oneWord.pcm.length) / 32_000, 2);
    expect(report.speed).toBeGreaterThan(0);
    const { stdout } = await evaluate([folder]);
    expect(stdout).toContain('b.wav: 1 in 1 word\n    [no → yes]\n');
    expect(stdout).not.toContain('a.wav');
  });

  test('reads texts as people save them, names what it leaves out, and takes an empty text for silence', async () => {
    const texts = {
      bom: '\ufeffYes\r\n',
      little: Buffer.from('\ufeffYes\r\n', 'utf16le'),
      big: Buffer.from('\ufeffYes\r\n', 'utf16le').swap16(),
      empty: '',
    };
    const pairs = Object.entries(texts).flatMap(([name, text]) => [
      [`${name}.wav`, yes],
      [`${name}.txt`, text],
    ]);
    const folder = folderOf({ ...Object.fromEntries(pairs), 'alone.wav': yes });
    const { report, stderr } = await evaluate([folder, '--json']);
    expect(report).toMatchObject({ files: 4, words: 3, errors: 1, insertions: 1, skipped: [`${folder}/alone.wav`] });
    expect(stderr).toMatch(/alone.wav is left out.*\n.*empty.txt is empty/);
  });

  test.each([
    ['Latin-1', { 'a.txt': Buffer.from('oui, café', 'latin1') }, [], 'a.txt is not UTF-8'],
    ['no text', {}, [], 'no recording has its words in a .txt'],
    ['a text too long', { 'a.txt': 'yes '.repeat(300_000) }, [], 'too long to score'],
    ['phrases with no channel', { 'a.json': '[{"text": "yes"}]' }, ['--multichannel'], '[0].channel'],
    ['a channel too many', { 'a.json': '[{"channel": 1, "text": "yes"}]' }, ['--multichannel'], 'the audio lacks'],
    ['a bad token', { 'a.txt': 'yes' }, ['--token', 'nope'], 'belay token --tenant'],
  ])('names the cause for %s', async (_, files, flags, cause) => {
    const { code, stderr } = await evaluate([folderOf({ 'a.wav': yes, ...files }), ...flags]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  });

  test.each([[[]], [['--live']]])('says when there is no gateway, with %j', async (flags) => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const { code, stderr } = await evaluate([folderOf({ 'a.wav': yes, 'a.txt': 'yes' }), '--url', url, ...flags]);
    expect([code, stderr]).toEqual([1, expect.stringContaining('cannot reach a gateway')]);
  });

  test.each([[[]], [['--live']]])('goes on past a file that is no audio, and then fails, with %j', async (flags) => {
    const folder = folderOf({ 'a.wav': 'this is not audio at all', 'a.txt': 'no', 'b.wav': yes, 'b.txt': 'yes' });
    const { code, report } = await evaluate([folder, '--json', ...flags]);
    expect(code).toBe(1);
    expect(report).toMatchObject({ files: 1, errors: 0, failed: [{ file: `${folder}/a.wav` }] });
  });

  test.each([[[]], [['--calls', '2']]])('scores each channel against its own phrases, with %j', async (flags) => {
    const phrases = [
      { channel: 1, start: 0, text: oneTurn.text },
      { channel: 0, start: 2, text: 'please' },
      { channel: 0, start: 1, text: 'yes' },
    ];
    const folder = folderOf({ 'a.json': JSON.stringify(phrases) });
    execFileSync('sox', ['-M', oneWord.path, oneTurn.path, join(folder, 'a.wav')]);
    const { report } = await evaluate([folder, '--json', '--multichannel', ...flags]);
    expect(report.results).toMatchObject([
      { channel: 0, errors: 1, differences: [{ after: 'yes', said: 'please', heard: '' }] },
      { channel: 1, errors: 0 },
    ]);
  });

  test('writes transcripts to --out, but never over the references', async () => {
    const folder = folderOf({ 'a.wav': yes, 'a.txt': 'no' });
    expect((await evaluate([folder, '--out', folder])).stderr).toContain('among the references');
    await evaluate([folder, '--out', join(folder, 'heard')]);
    const texts = ['a.txt', 'heard/a.txt'].map((name) => readFileSync(join(folder, name), 'utf8'));
    expect(texts).toEqual(['no', 'yes\n']);
  });

  test('plays a recording as a call, with a Finalize for each turn, and leaves no scratch files', async () => {
    const folder = folderOf({ 'a.wav': readFileSync(threeTurns.path), 'a.txt': threeTurns.text });
    const TMPDIR = join(folder, 'tmp');
    mkdirSync(TMPDIR);
    const { report } = await evaluate([folder, '--json', '--live'], { TMPDIR });
    expect(report).toMatchObject({ words: count(threeTurns.text), errors: 0, calls: 1, refused: 0, turns: 3 });
    expect(report.finalize_ms.p50).toBeGreaterThan(0);
    expect(report.finalize_ms.p95).toBeGreaterThanOrEqual(report.finalize_ms.p50);
    expect(readdirSync(TMPDIR)).toEqual([]);
  });

  test('holds as many calls as it is asked to, with too few recordings, and counts those refused', async () => {
    const folder = folderOf({ 'a.wav': readFileSync(threeTurns.path), 'a.txt': threeTurns.text });
    const { report, stderr } = await evaluate([folder, '--json', '--calls', '4', '--token', await token('small')]);
    expect(report).toMatchObject({ words: count(threeTurns.text), errors: 0, calls: 4, refused: 2, broken_calls: 0 });
    expect(report.turns).toBeGreaterThanOrEqual(6);
    expect(stderr).toContain('(429)');
  });
});
