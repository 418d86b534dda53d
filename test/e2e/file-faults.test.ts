import { mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import {
  authorized,
  BOUNDARY,
  converted,
  DEEPGRAM_DOOR,
  DOORS,
  FORM_END,
  FORM_START,
  FORM_TYPE,
  listen,
  OPENAI_DOOR,
  openUpload,
  repeatedWav,
  transcriptions,
  wavHeader,
} from '../support/files.js';
import { type ConfigInput, type Gateway, startGateway, token } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { clip } from '../support/speech.js';

const MIB = 1024 * 1024;
const speech = clip('three-turns');
const wav = readFileSync(speech.path);
const hasFfmpeg = installed('ffmpeg');
const temporary = mkdtempSync(join(tmpdir(), 'belay-uploads-'));
/** Only Linux shows a process's children and open files as files. */
const hasProc = process.platform === 'linux';

let engines: Engine[];
let gateway: Gateway;

beforeAll(async () => {
  engines = await Promise.all([startEngine(), startEngine()]);
  const config: ConfigInput = {
    pools: { p: { backends: engines.map(({ url }) => url) } },
    files: { maxUploadMiB: 8, maxSpoolMiB: 12 },
    limits: { tenants: { alone: { streams: 1 }, spent: { audioSecondsPerMonth: 0 } } },
  };
  gateway = await startGateway(config, { TMPDIR: temporary });
});

afterAll(async () => {
  await Promise.all([gateway?.kill(), ...engines.map((engine) => engine.kill())]);
  rmSync(temporary, { recursive: true });
});

async function admin(path: string, method = 'GET') {
  const headers = { authorization: `Bearer ${await token('ops', { scopes: ['stt:admin'] })}` };
  return fetch(`${gateway.adminUrl}/admin/${path}`, { method, headers });
}

const sessions = async () => (await (await admin('sessions')).json()).sessions;

function heldByProcess() {
  if (!hasProc) return { children: '', files: [] };
  const proc = `/proc/${gateway.process.child.pid}`;
  const targets = readdirSync(`${proc}/fd`).map((fd) => readlinkSync(`${proc}/fd/${fd}`));
  const children = readFileSync(`${proc}/task/${gateway.process.child.pid}/children`, 'utf8');
  return { children, files: targets.filter((target) => target.startsWith(temporary)) };
}

async function held() {
  const { backends } = await (await admin('backends')).json();
  const slots = backends.reduce((sum, { slots }) => sum + slots.used, 0);
  return { slots, sessions: await sessions(), names: readdirSync(temporary), ...heldByProcess() };
}

afterEach(async () => {
  await expect.poll(held, { timeout: 60_000 }).toEqual({ slots: 0, sessions: [], names: [], children: '', files: [] });
  expect(gateway.logs.filter(({ msg }) => msg === 'internal error')).toEqual([]);
});

async function ownGateway(config: ConfigInput, env = {}) {
  const own = await startGateway(config, env);
  onTestFinished(() => own.kill());
  return own;
}

describe.for(DOORS)('$path leaves no slot, process or file behind', (door) => {
  async function refusalOf(file: Uint8Array | string, options = {}) {
    const reply = await door.post(gateway, file, options);
    return { status: reply.status, ...door.errorOf(await reply.json()) };
  }

  test.for([
    ['an empty file', '', 400, /empty/],
    ['a PDF', '%PDF-1.7\n1 0 obj\n<< /Type /Catalog >>\nendobj\n', 415, /not audio/],
    [
      'a playlist',
      `#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\n${speech.path}\n#EXT-X-ENDLIST\n`,
      415,
      /not audio/,
    ],
    ['a WAV file that breaks off', wav.subarray(0, 200_000), 400, /breaks off/],
    ['a file one byte past the limit', Buffer.concat([wav], 8 * MIB + 1), 413, /8 MiB/],
  ] as const)('%s', async ([, file, status, message]) => {
    expect(await refusalOf(file)).toMatchObject({ status, message: expect.stringMatching(message) });
  });

  test.skipIf(!hasFfmpeg).for(['mp3', 'm4a', 'flac', 'webm'])('%s that breaks off', async (extension) => {
    const file = converted(speech.path, extension);
    const refusal = await refusalOf(file.subarray(0, Math.floor(file.length * 0.6)));
    expect(refusal).toMatchObject({ status: 400, message: expect.stringMatching(/breaks off/) });
  });

  test.skipIf(!hasFfmpeg)('an M4A file behind an ID3 tag', async () => {
    const file = Buffer.concat([Buffer.from('ID3\x03\0\0\0\0\0\x0a'), Buffer.alloc(10), converted(speech.path, 'm4a')]);
    expect(door.textOf(await (await door.post(gateway, file)).json())).toBe(speech.text);
  });

  test('a length past the limit is refused before the file is sent', async () => {
    const { body, reply } = await openUpload(gateway, door, 'acme', { 'content-length': 900 * MIB });
    expect((await reply).status).toBe(413);
    body.destroy();
  });

  test('a file of no stated length that passes the limit', async () => {
    const { body, reply } = await openUpload(gateway, door);
    body.write(Buffer.concat([wavHeader(20 * MIB)], 10 * MIB));
    expect((await reply).status).toBe(413);
    body.destroy();
  });

  test.skipIf(!hasFfmpeg || !hasProc).for(['mp3', 'm4a'])(
    'a client that hangs up in mid-upload of %s',
    async (extension) => {
      const { body } = await openUpload(gateway, door);
      body.write(converted(speech.path, extension).subarray(0, 20_000));
      await until('the upload to be held', () => heldByProcess().children || heldByProcess().files.length > 0);
      body.destroy();
    },
  );

  test('a client that hangs up while its file waits for a recognizer', async () => {
    const ended = () => gateway.logs.filter(({ outcome }) => outcome === 'disconnected').length;
    const before = ended();
    for (const engine of engines) engine.freeze();
    try {
      const { body } = await openUpload(gateway, door);
      body.end(Buffer.concat([wav, Buffer.from(door.after)]));
      await until('its session', async () => (await sessions()).length > 0);
      body.destroy();
      await until('the session to end', () => ended() > before);
    } finally {
      for (const engine of engines) engine.thaw();
    }
  });

  test("G5: a file counts against its tenant's streams", async () => {
    const live = await gateway.connect({}, { token: await token('alone') });
    const refused = await door.post(gateway, wav, {}, 'alone');
    expect([refused.status, refused.headers.has('retry-after')]).toEqual([429, true]);
    await live.finish();
    expect(door.textOf(await (await door.post(gateway, wav, {}, 'alone')).json())).toBe(speech.text);
  });
});

describe('forms', () => {
  const field = `--${BOUNDARY}\r\nContent-Disposition: form-data; name="model"\r\n\r\nx\r\n`;

  test.for([
    ['JSON', 'application/json', ['{}'], /multipart/],
    ['URL-encoded fields', 'application/x-www-form-urlencoded', ['a=b&'.repeat(100)], /multipart/],
    ['no file', FORM_TYPE, [field, `--${BOUNDARY}--\r\n`], /no file/],
    ['no end', FORM_TYPE, [FORM_START, wav], /breaks off/],
    ['two files', FORM_TYPE, [FORM_START, wav, '\r\n', FORM_START, wav, FORM_END], /more than one file/],
    [
      'a broken header',
      FORM_TYPE,
      [`--${BOUNDARY}\r\n broken\r\n\r\nx\r\n`.repeat(3), FORM_START, wav, FORM_END],
      /malformed/,
    ],
    ['too many parts', FORM_TYPE, [field.repeat(600), FORM_START, wav, FORM_END], /parts/],
  ] as const)('%s', async ([, type, parts, message]) => {
    const headers = { ...(await authorized()), 'content-type': type };
    const reply = await fetch(gateway.url + OPENAI_DOOR.path, { method: 'POST', headers, body: new Blob([...parts]) });
    expect([reply.status, (await reply.json()).error.message]).toEqual([400, expect.stringMatching(message)]);
  });

  test.for([
    ['an unquoted boundary that holds "="', '----=_Part_0/1+a==', ''],
    ['a quoted boundary', '"a=b c"', ''],
    ['a field typed as a file', BOUNDARY, '\r\nContent-Type: application/octet-stream'],
    ['a field with a filename', BOUNDARY, '; filename="blob"'],
  ])('%s is read', async ([, declared, afterName]) => {
    const boundary = declared.replaceAll('"', '');
    const part = (name: string, value: string) =>
      `--${boundary}\r\nContent-Disposition: form-data; name="${name}"${afterName}\r\n\r\n${value}\r\n`;
    const file = FORM_START.replace(BOUNDARY, boundary);
    const body = new Blob([
      part('model', 'x'),
      file,
      wav,
      '\r\n',
      part('response_format', 'vtt'),
      `--${boundary}--\r\n`,
    ]);
    const headers = {
      ...(await authorized()),
      'content-type': `multipart/form-data; boundary=${declared}; charset=utf-8`,
    };
    const reply = await fetch(gateway.url + OPENAI_DOOR.path, { method: 'POST', headers, body });
    expect([reply.status, await reply.text()]).toEqual([200, expect.stringMatching(/^WEBVTT.*hello/is)]);
  });

  test("G9, G10: one tenant's uploads cannot take all the disk", async () => {
    const uploads = await Promise.all([openUpload(gateway, OPENAI_DOOR), openUpload(gateway, OPENAI_DOOR)]);
    for (const { body } of uploads) body.write(Buffer.alloc(5 * MIB));
    expect((await Promise.race(uploads.map(({ reply }) => reply))).status).toBe(503);
    expect((await transcriptions(gateway, wav, {}, 'neighbour')).status).toBe(200);
    for (const { body } of uploads) body.destroy();
  });
});

test('G10: a tenant that is refused never starts ffmpeg', async () => {
  const { body, reply } = await openUpload(gateway, DEEPGRAM_DOOR, 'spent');
  body.write(Buffer.concat([Buffer.from('fLaC')], 100));
  expect((await reply).status).toBe(402);
  body.destroy();
});

test("G9: M4A files count against their tenant's share of the disk", async () => {
  const uploads = await Promise.all([openUpload(gateway, DEEPGRAM_DOOR), openUpload(gateway, DEEPGRAM_DOOR)]);
  for (const { body } of uploads) body.write(Buffer.concat([Buffer.from('\0\0\0\x18ftypM4A ')], 5 * MIB));
  expect((await Promise.race(uploads.map(({ reply }) => reply))).status).toBe(503);
  for (const { body } of uploads) body.destroy();
});

test('an upload that stops is given up, and a missing ffmpeg is named', async () => {
  const config = { pools: gateway.config.pools, session: { idleTimeoutMs: 2000 } };
  const own = await ownGateway(config, { PATH: temporary });
  const stalled = DOORS.map(async (door) => {
    const { body, reply } = await openUpload(own, door);
    body.write(wav.subarray(0, 50_000));
    return (await reply.finally(() => body.destroy())).status;
  });
  expect(await Promise.all(stalled)).toEqual([408, 408]);
  const flac = await listen(own, Buffer.concat([Buffer.from('fLaC')], 100));
  expect([flac.status, (await flac.json()).err_msg]).toEqual([415, expect.stringContaining('needs ffmpeg')]);
});

test('a file that an admin ends gives no text', async () => {
  const { body, reply } = await openUpload(gateway, DEEPGRAM_DOOR);
  body.write(wav.subarray(0, 200_000));
  const { id } = await until('its session', async () => (await sessions())[0]);
  await admin(`sessions/${id}`, 'DELETE');
  expect(await reply).toMatchObject({ status: 409, body: { err_code: 'ENDED_BY_ADMIN' } });
  body.destroy();
});

test('G1: a file that the recognizer leaves unfinished never passes as whole', async () => {
  const own = await ownGateway({
    pools: { p: { backends: [engines[0].url] } },
    session: { stallMs: 1000, outageTimeoutMs: 1500 },
  });
  engines[0].freeze();
  const reply = await listen(own, wav).finally(() => engines[0].thaw());
  expect([reply.status, Object.keys(await reply.json())]).toEqual([503, ['err_code', 'err_msg', 'request_id']]);
});

test('G4: a backend killed in mid-file changes no word', async () => {
  const unbroken = clip('no-pause');
  const file = repeatedWav(unbroken.pcm, 3);
  const calm = DEEPGRAM_DOOR.textOf(await (await listen(gateway, file)).json());
  expect(calm.split(' ')).toHaveLength(unbroken.text.split(' ').length * 3);

  const decoded = () => Promise.all(engines.map((engine) => engine.metric('belay_engine_audio_seconds_total')));
  const before = await decoded();
  const { body, reply } = await openUpload(gateway, DEEPGRAM_DOOR);
  const half = Math.floor(file.length / 2);
  body.write(file.subarray(0, half));
  const busy = await until('an engine to be well into the file', async () => {
    const now = await decoded();
    return engines.find((_, index) => now[index] - before[index] > 12);
  });
  await busy.kill();
  body.end(file.subarray(half));
  expect(DEEPGRAM_DOOR.textOf((await reply).body)).toBe(calm);
  expect(await gateway.metric('belay_failovers_total')).toBe(1);
});
