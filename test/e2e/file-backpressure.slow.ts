import { once } from 'node:events';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { describe, test } from 'vitest';
import { startEngine } from '../support/engine.js';
import { authorized, DEEPGRAM_DOOR, DOORS, openUpload, repeatedWav } from '../support/files.js';
import { type ConfigInput, type Gateway, startGateway } from '../support/gateway.js';
import { until } from '../support/processes.js';
import { clip, silence } from '../support/speech.js';
import { head, parseReply } from '../support/strict-http.js';

const { pcm, text } = clip('three-turns');

async function start(onTestFinished, config: Partial<ConfigInput> = {}) {
  const engine = await startEngine();
  const session = { stallMs: 120_000, finalizeTimeoutMs: 120_000 };
  const gateway = await startGateway({ pools: { p: { backends: [engine.url] } }, session, ...config });
  onTestFinished(() => Promise.all([gateway.kill(), engine.kill()]));
  return { engine, gateway };
}

/** Resolves when the HTTP server's own timeout has dropped a silent connection, and so would have any older one. */
const serverTimeout = ({ port }: Gateway) => once(connect(port, '127.0.0.1').resume(), 'close');

describe.concurrent("past the HTTP server's own timeout", () => {
  test('G9: an upload that waits for its recognizer with no disk to spare is neither read ahead nor dropped', async ({
    expect,
    onTestFinished,
  }) => {
    const { engine, gateway } = await start(onTestFinished, { files: { maxUploadMiB: 50, maxSpoolMiB: 50 } });
    engine.freeze();
    const { body, reply } = await openUpload(gateway, DEEPGRAM_DOOR);
    // Far more than the network's buffers hold.
    body.end(repeatedWav(Buffer.concat([pcm, pcm, pcm, silence(1500), pcm]), 1));
    await until('its session', () => gateway.metric('belay_sessions'));
    await serverTimeout(gateway);
    expect({ dropped: body.destroyed, allRead: body.writableFinished }).toEqual({ dropped: false, allRead: false });
    engine.thaw();
    expect(DEEPGRAM_DOOR.textOf((await reply).body)).toBe(Array(4).fill(text).join(' '));
  });

  test('an upload that only trickles is served', async ({ expect, onTestFinished }) => {
    const { gateway } = await start(onTestFinished, { session: {} });
    const file = repeatedWav(pcm, 1);
    const { body, reply } = await openUpload(gateway, DEEPGRAM_DOOR);
    let sent = 0;
    const trickle = setInterval(() => body.write(file.subarray(sent, ++sent)), 100);
    await until('its first bytes', () => sent > 0);
    await serverTimeout(gateway);
    clearInterval(trickle);
    body.end(file.subarray(sent));
    expect(DEEPGRAM_DOOR.textOf((await reply).body)).toBe(text);
  });

  test('a long reply to a client that has stopped reading outlasts SIGTERM', async ({ expect, onTestFinished }) => {
    const { gateway } = await start(onTestFinished);
    // Each spoken word becomes 50 written ones, which makes megabytes of reply from minutes of audio.
    const longer = [...new Set(text.split(' '))].map((word) => `replace=${word}:${'x+'.repeat(49)}x`).join('&');
    const file = repeatedWav(pcm, 50);
    const socket = connect(gateway.port, '127.0.0.1');
    const headers = { ...(await authorized()), 'content-length': file.length, connection: 'close' };
    socket.write(head(`POST /v1/listen?utterances=true&${longer}`, headers));
    socket.write(file);
    await once(socket, 'readable');
    const exited = gateway.drain();
    await serverTimeout(gateway);
    expect(gateway.process.alive).toBe(true);
    const reply = JSON.parse(String(parseReply(await buffer(socket)).body));
    expect(reply.results.channels[0].alternatives[0].words).toHaveLength(50 * 50 * text.split(' ').length);
    expect(await exited).toBe(0);
  });
});

test('G9: 200 uploads of 40 s at once all get their text', async ({ expect, onTestFinished }) => {
  const { gateway } = await start(onTestFinished, { limits: { default: { streams: 200 } } });
  const word = clip('one-word');
  const file = repeatedWav(Buffer.concat([word.pcm], 40 * 32_000), 1);
  const texts = Array.from({ length: 200 }, async (_, index) => {
    const door = DOORS[index % 2];
    const reply = await door.post(gateway, file);
    return reply.ok ? door.textOf(await reply.json()) : reply.text();
  });
  expect(await Promise.all(texts)).toEqual(Array(200).fill(word.text));
});
