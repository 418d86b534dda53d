// The client's timers and limits, on a fake clock and fake sockets. test/e2e/client.test.ts has real gateways.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ResumingStream } from '../../src/client/resuming-stream.js';
import { settingsOf } from '../../src/client/settings.js';
import { closed, lost, refused, type SocketHandlers } from '../../src/client/socket.js';
import type { ListenEvent, ListenOptions } from '../../src/client/types.js';

beforeEach(() => vi.useFakeTimers());
afterEach(() => {
  const timersLeft = vi.getTimerCount();
  vi.useRealTimers();
  expect(timersLeft).toBe(0);
});

const seconds = (count: number) => new Uint8Array(count * 32_000);
const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);

/**
 * Each socket opens at once, unless `onDial` does something else. Like a browser's, it has no ping. It answers the
 * Finalize that opens a new session, and keeps that out of `sent`.
 */
async function start(options: Partial<ListenOptions> = {}, onDial = (peer: SocketHandlers) => peer.opened()) {
  /** `sent` has control messages by name, and runs of audio in seconds. */
  const sockets: (Pick<SocketHandlers, 'message' | 'ended'> & { url: URL; sent: (string | number)[] })[] = [];
  const stream = new ResumingStream({ url: 'http://stt.test', token: 'a.b.c', ...options }, (url, _token, peer) => {
    const log: (string | number)[] = [];
    sockets.push({
      message: (text) => peer.message(text),
      ended: (failure) => peer.ended(failure),
      url,
      get sent() {
        return log.map((entry) => (typeof entry === 'number' ? entry / 32_000 : entry));
      },
    });
    queueMicrotask(() => onDial(peer));
    let opening = !url.searchParams.has('resume');
    const send = (data: string | Uint8Array) => {
      if (opening && data === '{"type":"Finalize"}') peer.message(final(0, 0, { fromFinalize: true }));
      else if (typeof data === 'string') log.push(JSON.parse(data).type);
      else log.push(data.length + (typeof log.at(-1) === 'number' ? (log.pop() as number) : 0));
      opening = false;
    };
    return { send, destroy() {} };
  });
  const events: ListenEvent[] = [];
  const outcome = (async () => {
    for await (const event of stream) events.push(event);
  })().catch((error) => error);
  await pass(0);
  return { stream, sockets, outcome, finals: () => events.filter((event) => event.type === 'final') };
}

const final = (start: number, end: number, { replayFrom = end, fromFinalize = false } = {}) =>
  JSON.stringify({
    type: 'Results',
    start,
    duration: end - start,
    is_final: true,
    speech_final: fromFinalize,
    from_finalize: fromFinalize,
    channel: { alternatives: [{ transcript: '', words: [] }] },
    metadata: { request_id: 'id', model_info: { name: 'model' } },
    belay: {
      latency_ms: 0,
      truncated: false,
      gaps: [],
      checkpoint: `at-${end}`,
      replay_from: replayFrom,
      source: 'stream',
    },
  });

test('G2: a replay starts at replay_from, with each unanswered Finalize in its place and the close last', async () => {
  const { stream, sockets } = await start();
  for (const length of [2, 3, 4]) {
    stream.send(seconds(length));
    stream.finalize();
  }
  stream.close();
  sockets[0].message(final(0, 2, { fromFinalize: true }));
  sockets[0].message(final(2, 4, { replayFrom: 2.5 }));
  sockets[0].ended(closed(1012, 'DRAINING: going away'));
  await pass(200);
  expect(sockets[1].url.searchParams.get('resume')).toBe('at-4');
  expect(sockets[1].sent).toEqual([2.5, 'Finalize', 4, 'Finalize', 'CloseStream']);
  stream.abort();
});

test('with no ping, a connection is given up only when an answer is due, and is not heard again', async () => {
  const { stream, sockets, finals } = await start();
  stream.send(seconds(1));
  await pass(30_000);
  expect(sockets.map(({ sent }) => sent)).toEqual([[1, ...Array(10).fill('KeepAlive')]]);

  stream.finalize();
  await pass(10_500);
  expect([sockets[1].url.searchParams.get('resume'), sockets[1].sent]).toEqual(['at-0', [1, 'Finalize']]);
  sockets[0].message(final(0, 1, { fromFinalize: true }));
  sockets[1].message(final(0, 1, { fromFinalize: true }));
  await pass(0);
  expect(finals()).toHaveLength(1);

  stream.send(seconds(13));
  await pass(10_500);
  expect(sockets[2].sent).toEqual([13]);
  stream.abort();
});

test('after a long mute, a new session takes over from an expiring checkpoint, on the same clock', async () => {
  const { stream, sockets, finals } = await start();
  stream.send(seconds(7));
  sockets[0].message(final(0, 5, { replayFrom: 4.5 }));
  await pass(11 * 60_000);
  sockets[0].ended(lost('reset'));
  await pass(200);
  expect([sockets[1].url.searchParams.has('resume'), sockets[1].sent]).toEqual([false, [2]]);

  sockets[1].message(final(0, 1.5));
  sockets[1].ended(lost('reset'));
  await pass(200);
  expect(finals()[1]).toMatchObject({ start: 5, end: 6.5 });
  expect(sockets[2].sent).toEqual([0.5]);
  stream.abort();
});

test('G9: a recording stays a minute ahead of the finals, and live audio past the bound is an error', async () => {
  const { stream, sockets, outcome } = await start({ maxBufferedSeconds: 100 });
  const sending = stream.sendFrom([seconds(200)]);
  await pass(0);
  expect(sockets[0].sent).toEqual([expect.toSatisfy((sent) => sent > 58 && sent <= 60)]);
  sockets[0].message(final(0, 30));
  await pass(0);
  expect(sockets[0].sent).toEqual([expect.toSatisfy((sent) => sent > 88 && sent <= 90)]);

  stream.send(seconds(50));
  expect(await outcome).toMatchObject({ name: 'ListenError', code: 'BUFFER_FULL' });
  await sending;
});

test('a gateway that accepts and then fails, again and again, is tried ever more slowly and not for ever', async () => {
  const { sockets, outcome } = await start({ reconnectTimeoutMs: 30_000 }, (peer) => {
    peer.opened();
    peer.ended(closed(1011, 'INTERNAL: Something broke.'));
  });
  await pass(30_000);
  expect(await outcome).toMatchObject({ code: 'INTERNAL', message: 'the gateway ended the stream: Something broke' });
  expect(sockets.length).toSatisfy((tries) => tries >= 9 && tries <= 17);
});

test('a first connection is tried four times, no sooner than Retry-After', async () => {
  const body = '{"err_code":"STREAM_LIMIT","err_msg":"too many"}';
  const { sockets, outcome } = await start({}, (peer) => peer.ended(refused(429, body, '5')));
  await pass(4999);
  expect(sockets).toHaveLength(1);
  await pass(20_000);
  expect([sockets.length, (await outcome).code]).toEqual([4, 'STREAM_LIMIT']);
});

test.each([
  ['a close that blames the client', (peer: SocketHandlers) => peer.ended(closed(1008, 'REVOKED: gone')), 'REVOKED'],
  ['a server that is no gateway', (peer: SocketHandlers) => peer.message('Done!'), 'UNREACHABLE'],
])('%s is not tried again', async (_name, fault, code) => {
  const { sockets, outcome } = await start();
  fault(sockets[0]);
  await pass(60_000);
  expect([sockets.length, (await outcome).code]).toEqual([1, code]);
});

test.each([
  ['throws', () => Promise.reject(new Error('signed out')), /could not get a token: signed out/],
  ['hangs', () => new Promise<string>(() => {}), /could not get a token: no answer/],
  ['gives a page', () => '<html>', /not a JWT/],
])('a token function that %s is explained', async (_name, token, message) => {
  const { outcome } = await start({ token });
  await pass(60_000);
  expect(await outcome).toMatchObject({ code: 'NO_TOKEN', message: expect.stringMatching(message) });
});

test.each([
  ['http://stt.test:8080', 'ws://stt.test:8080/v1/listen'],
  ['HTTPS://stt.test/v1/', 'wss://stt.test/v1/listen'],
  ['wss://stt.test/speech/v1/listen?model=a', 'wss://stt.test/speech/v1/listen'],
])('%s means %s', (url, expected) => {
  expect(settingsOf({ url, token: '' }).url.href.split('?')[0]).toBe(expected);
});

test('options that could never work are refused at once', () => {
  const options = { url: 'http://stt.test', token: '' };
  expect(() => settingsOf({ ...options, url: 'stt.test:8080' })).toThrow('http://');
  expect(() => settingsOf({ ...options, encoding: 'opus' as never })).toThrow('only raw audio');
  expect(() => settingsOf({ ...options, sampleRate: 0 })).toThrow('sampleRate');
});

test('repeats an option for each value of a list, in place of any in the URL', () => {
  const query = { keyterm: ['a & b', 'Zoë'], redact: ['pci', 'ssn'], replace: [], smart_format: true };
  const { searchParams } = settingsOf({ url: 'http://stt.test?redact=numbers&tag=x&tag=y', token: 'a', query }).url;
  expect(['keyterm', 'redact', 'replace', 'smart_format', 'tag'].map((name) => searchParams.getAll(name))).toEqual([
    ['a & b', 'Zoë'],
    ['pci', 'ssn'],
    [],
    ['true'],
    ['x', 'y'],
  ]);
});

test("gives each final's source", async () => {
  const { stream, sockets, finals } = await start({ token: 'an/imported+key==' });
  stream.send(seconds(2));
  sockets[0].message(final(0, 1));
  const second = JSON.parse(final(1, 2));
  sockets[0].message(JSON.stringify({ ...second, belay: { ...second.belay, source: 'second-pass' } }));
  await pass(0);
  expect(finals().map(({ source }) => source)).toEqual(['stream', 'second-pass']);
  stream.abort();
});
