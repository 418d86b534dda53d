import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { belay, freePort, installed, type Process, until } from '../support/processes.js';
import { TcpProxy } from '../support/proxy.js';
import { clip, silence } from '../support/speech.js';

const [oneWord, threeTurns, noPause] = [clip('one-word'), clip('three-turns'), clip('no-pause')];
const folder = mkdtempSync(join(tmpdir(), 'belay-transcribe-'));
let engine: Engine;
let gateway: Gateway;
let jwt: string;

beforeAll(async () => {
  engine = await startEngine();
  gateway = await startGateway({ pools: { callsign: { backends: [engine.url] } } });
  jwt = await token();
});
afterAll(async () => {
  await Promise.all([gateway?.kill(), engine?.kill()]);
  rmSync(folder, { recursive: true });
});

/** A later `--url` or `--token` wins. */
const transcribe = (...args: string[]) =>
  belay(['transcribe', '--url', gateway.url, ...args], { BELAY_TOKEN: jwt, XDG_STATE_HOME: folder });
const outcome = async (run: Process) => ({ code: await run.exited, stdout: run.stdout, stderr: run.stderr });
const oneLine = (cause: string) => expect.stringMatching(new RegExp(`^belay: [^\n]*${cause}[^\n]*\n$`));

function save(name: string, bytes: Uint8Array | string) {
  writeFileSync(join(folder, name), bytes);
  return join(folder, name);
}

/** As a recorder writes to a pipe: with no length. */
const openHeader = () => Buffer.from(readFileSync(oneWord.path).subarray(0, 44)).fill(0xff, 4, 8).fill(0xff, 40, 44);

describe.concurrent('belay transcribe', () => {
  test('prints the words alone, from standard input that holds more than a minute of silence', async () => {
    const run = transcribe('-', '--url', gateway.url.replace('http', 'ws'));
    run.child.stdin?.end(Buffer.concat([openHeader(), threeTurns.pcm, silence(70), oneWord.pcm]));
    expect(await outcome(run)).toEqual({ code: 0, stdout: `${threeTurns.text} yes\n`, stderr: '' });
  });

  test.skipIf(!installed('ffmpeg'))('makes a cue of each turn in an M4A', async () => {
    const path = join(folder, 'stereo call.m4a');
    execFileSync('ffmpeg', ['-v', 'error', '-i', threeTurns.path, '-ar', '44100', '-ac', '2', path]);
    const { code, stdout } = await outcome(transcribe(path, '--format', 'srt'));
    const cues = [...stdout.matchAll(/^00:00:(\d\d),(\d{3}) --> .*\n(.*)$/gm)];
    expect([code, cues.map((cue) => cue[3])]).toEqual([0, threeTurns.phrases.map((phrase) => phrase.text)]);
    for (const [index, [, whole, ms]] of cues.entries()) {
      expect(Number(`${whole}.${ms}`)).toBeCloseTo(threeTurns.phrases[index].start, 0);
    }
  });

  test('prints the text so far of a file that breaks off, and does not pass it as whole', async () => {
    const path = save('cut.wav', readFileSync(threeTurns.path).subarray(0, 80_000));
    const { stdout, ...rest } = await outcome(transcribe(path, '--format', 'json'));
    expect(rest).toEqual({ code: 1, stderr: oneLine('cut.wav: .*breaks off') });
    expect(JSON.parse(stdout)).toMatchObject({ text: threeTurns.phrases[0].text, complete: false });
  });

  test('with --realtime prints a turn as it ends, survives a cut, and finishes its sentence at Ctrl-C', async (context) => {
    const proxy = await TcpProxy.start(gateway.port);
    context.onTestFinished(() => proxy.stop());
    const run = transcribe('-', '--realtime', '--url', proxy.url);
    run.child.stdin?.write(Buffer.concat([openHeader(), oneWord.pcm, silence(1)]));
    await until('the first turn', () => run.stdout === 'yes');
    proxy.cut();
    run.child.stdin?.write(Buffer.concat([oneWord.pcm, silence(1)]));
    await until('the second turn', () => run.stdout === 'yes yes');
    run.signal('SIGINT');
    expect(await outcome(run)).toEqual({ code: 130, stdout: 'yes yes\n', stderr: '' });
  });

  test('writes a file for each recording in a folder, and goes on past one that is broken', async () => {
    mkdirSync(join(folder, 'calls/june'), { recursive: true });
    const wav = readFileSync(oneWord.path);
    for (const name of ['a.WAV', 'june/b c.wav', 'june/b c.mp3', '._a.wav', 'notes.txt']) save(`calls/${name}`, wav);
    save('calls/broken.wav', readFileSync(threeTurns.path).subarray(0, 80_000));
    const out = join(folder, 'out');
    const { code, stdout, stderr } = await outcome(transcribe(join(folder, 'calls'), '--out', out));
    expect([code, stdout, stderr]).toEqual([
      1,
      '',
      expect.stringMatching(/broken.wav: .*\n.*1 of 4 recordings failed/),
    ]);
    const whole = ['a.txt', 'june/b c.mp3.txt', 'june/b c.wav.txt'];
    expect(readdirSync(out, { recursive: true }).sort()).toEqual([...whole, 'broken.txt.partial', 'june'].sort());
    for (const name of whole) expect(readFileSync(join(out, name), 'utf8')).toBe('yes\n');
  });

  test('passes repeated options on, names each recording, and warns once of an option with no effect', async () => {
    const copy = save('copy.wav', readFileSync(oneWord.path));
    const options = ['replace=yes:a=b', 'replace=no:x', 'sentiment=true'].flatMap((option) => ['--option', option]);
    expect(await outcome(transcribe(oneWord.path, copy, ...options))).toEqual({
      code: 0,
      stdout: `==> ${oneWord.path} <==\na=b\n==> ${copy} <==\na=b\n`,
      stderr: oneLine('warning: sentiment was not applied'),
    });
  });

  test.skipIf(!installed('ffmpeg'))('with --multichannel gives each of two people who talk at once', async () => {
    const path = join(folder, 'both.wav');
    const merge = ['-filter_complex', '[1]apad[b];[0][b]amerge=inputs=2'];
    execFileSync('ffmpeg', ['-v', 'error', '-i', threeTurns.path, '-i', oneWord.path, ...merge, path]);
    const json = await outcome(transcribe(path, '--multichannel', '--format', 'json'));
    expect(JSON.parse(json.stdout)).toMatchObject({ channels: [{ text: threeTurns.text }, { text: 'yes' }] });
    const lines = (await outcome(transcribe(path, '--multichannel'))).stdout.trim().split('\n');
    expect(lines.toSorted()).toEqual(
      [...threeTurns.phrases.map(({ text }) => `Channel 0: ${text}`), 'Channel 1: yes'].sort(),
    );
  });

  test('ends quietly when its reader has gone', async () => {
    const run = transcribe(noPause.path);
    run.child.stdout?.destroy();
    expect(await outcome(run)).toMatchObject({ code: 0, stderr: '' });
  });

  test('names a gap, and fails', async (context) => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
    context.onTestFinished(() => server.close());
    await once(server, 'listening');
    const live = await gateway.connect();
    await live.send(oneWord.pcm).finish();
    Object.assign(live.finals[0].belay ?? {}, { gaps: [{ start: 0.2, end: 0.5 }] });
    server.on('connection', (socket) =>
      socket.on('message', (_data, binary) => {
        for (const message of binary ? [] : live.messages) socket.send(JSON.stringify(message));
      }),
    );
    const run = transcribe(oneWord.path, '--url', `ws://127.0.0.1:${(server.address() as AddressInfo).port}`);
    expect(await outcome(run)).toEqual({ code: 1, stdout: 'yes\n', stderr: oneLine('incomplete.*0.2 to 0.5 s') });
  });

  test.for<[string, () => Promise<string[]> | string[], string]>([
    ['a missing file', () => [join(folder, 'none.wav')], 'none.wav: there is no such file'],
    ['a file that is no audio', () => [save('notes.pdf', '%PDF-1.7 '.repeat(20))], 'notes.pdf: .*not audio'],
    ['an option with no value', () => [oneWord.path, '--option', 'numerals'], 'KEY=VALUE'],
    ['an option that is refused', () => [oneWord.path, noPause.path, '--option', 'redact=pii'], 'pii is not supported'],
    ['several subtitle files in one', () => [oneWord.path, noPause.path, '--format', 'srt'], '--out'],
    ['a bad token', () => [oneWord.path, '--token', `${jwt.slice(0, -4)}AAAA`], '\\(401\\).*belay token'],
    [
      'no gateway',
      async () => [oneWord.path, '--url', `http://127.0.0.1:${await freePort()}`],
      'ECONNREFUSED.*belay dev',
    ],
  ])('explains %s in one line', async ([, args, cause]) => {
    expect(await outcome(transcribe(...(await args())))).toEqual({ code: 1, stdout: '', stderr: oneLine(cause) });
  });
});
