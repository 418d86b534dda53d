// The sherpa-onnx door, the OpenAPI document and CORS.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import OpenAI from 'openai';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { configSchema } from '../../src/config/schema.js';
import { type Engine, startEngine } from '../support/engine.js';
import { authorized } from '../support/files.js';
import { admin } from '../support/fleet.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { clip } from '../support/speech.js';

const APP = 'https://app.example.com';
const speech = clip('three-turns');

let engine: Engine;
let gateway: Gateway;

beforeAll(async () => {
  engine = await startEngine();
  gateway = await startGateway({
    pools: { p: { backends: [engine.url] } },
    cors: { origins: [`${APP}/`] },
    demo: true,
  });
});

afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

/** Does what sherpa-onnx's example client does, with the path and the header added. */
async function sherpa(samples: Int16Array, query = '', ...texts: string[]) {
  const socket = new WebSocket(`ws://127.0.0.1:${gateway.port}/v1/sherpa${query}`, { headers: await authorized() });
  const messages: string[] = [];
  socket.on('message', (data) => messages.push(String(data)));
  await once(socket, 'open');
  const floats = Float32Array.from(samples, (sample) => sample / 32_768);
  for (let at = 0; at < floats.length; at += 8000) socket.send(floats.subarray(at, at + 8000));
  for (const text of [...texts, 'Done']) socket.send(text);
  const [code] = await once(socket, 'close');
  expect([messages.pop(), code]).toEqual(['Done!', 1000]);
  return messages.map((message) => JSON.parse(message));
}

describe('/v1/sherpa', () => {
  test('each turn is a segment, and the last result alone has is_eof', async () => {
    const results = await sherpa(speech.samples, '', 'a heartbeat');
    const finals = results.filter(({ is_final, text }) => is_final && text);
    expect(finals.map(({ segment, text }) => [segment, text])).toEqual(speech.phrases.map(({ text }, n) => [n, text]));
    expect(results.findIndex(({ is_eof }) => is_eof)).toBe(results.length - 1);
    for (const [index, { tokens, text, start_time, timestamps }] of finals.entries()) {
      expect(tokens.join('').trim()).toBe(text);
      expect(Math.abs(start_time + timestamps[0] - speech.phrases[index].start)).toBeLessThan(0.5);
    }
  });

  test('the last text of each segment is whole, across cuts in unbroken speech', async () => {
    const { samples, text } = clip('no-pause');
    const bySegment = new Map((await sherpa(samples)).map((result) => [result.segment, result.text]));
    expect([...bySegment.values()].join(' ').trim()).toBe(text);
  });

  test('with endpointing=false the last result holds everything', async () => {
    const results = await sherpa(speech.samples, '?endpointing=false');
    expect(results.at(-1)).toMatchObject({ text: speech.text, segment: 0, is_final: true, is_eof: true });
  });

  test('Done with no audio ends normally', async () => {
    expect(await sherpa(new Int16Array(0))).toMatchObject([{ text: '', is_eof: true }]);
  });

  test('it needs a token', async () => {
    const [error] = await once(new WebSocket(`ws://127.0.0.1:${gateway.port}/v1/sherpa`), 'error');
    expect(error.message).toContain('401');
  });
});

describe('/openapi.json', () => {
  const fetchDocument = async () => (await fetch(`${gateway.url}/openapi.json`)).json();
  const ajv = addFormats(new Ajv2020());

  test('is valid OpenAPI', async () => {
    expect(await new Validator().validate(await fetchDocument())).toEqual({ valid: true });
  });

  test("every route's real replies conform to it", async () => {
    const { paths } = await fetchDocument();
    const scopes = ['stt:listen', 'stt:grant', 'stt:usage', 'stt:admin'] as const;
    const headers = { authorization: `Bearer ${await token('acme', { scopes: [...scopes] })}` };
    const wav = readFileSync(clip('one-turn').path);
    const live = await gateway.connect({ interim_results: true, vad_events: true });
    const doomed = await gateway.connect();
    const spare = (await admin(gateway, 'POST tenants/other/keys', { name: 'spare' })).body;

    function form(fields: Record<string, string>) {
      const body = new FormData();
      for (const [name, value] of Object.entries({ file: new Blob([wav]), ...fields })) body.append(name, value);
      return { body };
    }
    // A route that is not listed is called once, with nothing.
    const requests: Record<string, { query?: string; body?: RequestInit['body']; id?: unknown }[]> = {
      'post /v1/listen': [{ body: wav }, { body: wav, query: '?utterances=true&paragraphs=true&diarize=true' }],
      'post /v1/audio/transcriptions': [
        ...['json', 'text', 'verbose_json', 'diarized_json', 'srt', 'vtt'].map((format) =>
          form({ response_format: format }),
        ),
        form({ response_format: 'verbose_json', 'timestamp_granularities[]': 'word' }),
        form({ stream: 'true' }),
      ],
      'get /demo/{folder}/{file}': [{ id: 'web/icon.svg' }],
      'get /v1/models/{model}': [{ id: 'p' }],
      'get /admin/usage': [{}, { query: '?format=csv' }],
      'delete /admin/sessions/{id}': [{ id: doomed.headers['dg-request-id'] }],
      'post /admin/tenants/{id}/keys': [{ body: '{"name": "app"}' }],
      'delete /admin/tenants/{id}/keys/{key}': [{ id: `other/keys/${spare.id}` }],
      'post /admin/import': [{ body: '{"items": []}' }],
      'put /admin/tenants/{id}': [{ body: '{"streams": 3}' }],
    };

    function check(name: string, schema: object, value: unknown) {
      const validate = ajv.compile(schema);
      validate(value);
      expect(validate.errors, name).toBeNull();
    }
    async function conform(
      name: string,
      reply: Response,
      described?: { content?: Record<string, { schema: object }> },
    ) {
      expect(described, `${name} gave ${reply.status}`).toBeDefined();
      const [type = ''] = reply.headers.get('content-type')?.split(';') ?? [];
      const body = await reply.text();
      if (!described?.content) return;
      expect(Object.keys(described.content), name).toContain(type);
      check(name, described.content[type].schema, type === 'application/json' ? JSON.parse(body) : body);
    }

    // Usage is read last, once there is some.
    const ordered = Object.keys(paths).sort((a, b) => Number(a.endsWith('usage')) - Number(b.endsWith('usage')));
    for (const path of ordered) {
      for (const [method, { responses, servers, security }] of Object.entries(paths[path])) {
        const name = `${method} ${path}`;
        const url = (id = 'other') => (servers ? gateway.adminUrl : gateway.url) + path.replace(/\{.+\}/, id);
        if (security.length > 0) {
          const refusal = await fetch(url(), { method: method.toUpperCase() });
          expect(refusal.status, name).toBe(401);
          await conform(name, refusal, responses.default);
        }
        // No pool here can translate, and its replies are those of a transcription.
        if (responses[101] || path === '/v1/audio/translations') continue;
        for (const { query = '', body, id } of requests[name] ?? [{}]) {
          const reply = await fetch(url(id) + query, { method: method.toUpperCase(), headers, body });
          await conform(name, reply, responses[reply.status]);
        }
        delete requests[name];
      }
    }
    expect(requests).toEqual({});

    await live.send(speech.pcm).finish();
    const messageSchema = (path: string) => paths[path].get.responses[101].content['application/json'].schema;
    for (const message of live.messages) check('/v1/listen', messageSchema('/v1/listen'), message);
    for (const message of await sherpa(speech.samples)) check('/v1/sherpa', messageSchema('/v1/sherpa'), message);
  });
});

describe("OpenAI's SDK", () => {
  const client = async () => new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: await token() });

  test("gets a request's id, which is that of its record", async () => {
    const file = new File([readFileSync(speech.path)], 'a.wav');
    const { request_id, response } = await (await client()).audio.transcriptions
      .create({ file, model: 'p' })
      .withResponse();
    expect([request_id, request_id?.length]).toEqual([response.headers.get('dg-request-id'), 36]);
  });

  test.for(['p', 'whisper-1'])('retrieves the model %s', async (id) => {
    expect(await (await client()).models.retrieve(id)).toMatchObject({ id, object: 'model' });
  });

  test('is told of a model that there is not, with an id', async () => {
    const refusal = { status: 404, code: 'NOT_FOUND', requestID: expect.any(String) };
    await expect((await client()).models.retrieve('wisper')).rejects.toMatchObject(refusal);
  });
});

describe('CORS', () => {
  const asks = { 'access-control-request-method': 'POST', 'access-control-request-headers': 'authorization,x-sdk' };
  const from = (origin: string, url: string, method = 'GET') => fetch(url, { method, headers: { origin, ...asks } });
  const allowed = (reply: Response) => reply.headers.get('access-control-allow-origin');

  test('a listed origin passes the preflight, and can read a refusal', async () => {
    const preflight = await from(APP, `${gateway.url}/v1/audio/transcriptions`, 'OPTIONS');
    expect([preflight.status, allowed(preflight)]).toEqual([204, APP]);
    expect(preflight.headers.get('access-control-allow-headers')).toBe('authorization,x-sdk');
    const refusal = await from(APP, `${gateway.url}/v1/models`);
    expect([refusal.status, allowed(refusal), refusal.headers.get('vary')]).toEqual([401, APP, 'origin']);
    expect(refusal.headers.get('access-control-expose-headers')).toContain('retry-after');
  });

  test.for(['GET', 'POST', 'OPTIONS'])(
    'no %s is shared with others, or from the demo or the admin port',
    async (method) => {
      expect(allowed(await from(`${APP}.example.net`, `${gateway.url}/v1/models`, method))).toBeNull();
      expect(allowed(await from(APP, `${gateway.url}/demo/token`, method))).toBeNull();
      expect(allowed(await from(APP, `${gateway.adminUrl}/admin/sessions`, method))).toBeNull();
    },
  );

  test('origins are read as people write them, and one that could never match is refused', () => {
    const read = (...origins: string[]) => configSchema.shape.cors.safeParse({ origins }).data?.origins;
    expect(read('HTTPS://App.Example.com:443/', 'http://[::1]:443', 'tauri://localhost', '*')).toEqual([
      APP,
      'http://[::1]:443',
      'tauri://localhost',
      '*',
    ]);
    for (const origin of ['app.example.com', `${APP}/page`, 'https://*.example.com'])
      expect(read(origin)).toBeUndefined();
  });
});
