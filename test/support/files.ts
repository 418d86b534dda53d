import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { ErrorBody } from '../../src/protocol/deepgram.js';
import type { OpenAiErrorBody, PlainTranscription, PrerecordedReply } from '../../src/protocol/files.js';
import { type Gateway, token } from './gateway.js';
import { SAMPLE_RATE } from './speech.js';

export const BOUNDARY = 'belay-test-boundary';
export const FORM_TYPE = `multipart/form-data; boundary=${BOUNDARY}`;
export const FORM_START = `--${BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n`;
export const FORM_END = `\r\n--${BOUNDARY}--\r\n`;

type Options = Record<string, string> | [string, string][];

export const authorized = async (tenant = 'acme') => ({ authorization: `Bearer ${await token(tenant)}` });

/** `POST /v1/listen` */
export async function listen(gateway: Gateway, body: Uint8Array | string, options: Options = {}, tenant = 'acme') {
  const url = `${gateway.url}/v1/listen?${new URLSearchParams(options)}`;
  return fetch(url, { method: 'POST', headers: await authorized(tenant), body });
}

/** `POST /v1/audio/transcriptions`, with the file before the options, as OpenAI's clients send it. */
export async function transcriptions(
  gateway: Gateway,
  file: Uint8Array | string,
  options: Options = {},
  tenant = 'acme',
  path = '/v1/audio/transcriptions',
) {
  const body = new FormData();
  body.append('file', new Blob([file]), 'recording');
  for (const [name, value] of new URLSearchParams(options)) body.append(name, value);
  return fetch(gateway.url + path, { method: 'POST', headers: await authorized(tenant), body });
}

/** A file API: how to post to it, how to read its replies, and what goes around the file in its body. */
interface Door {
  path: string;
  post: typeof listen;
  textOf(reply: unknown): string;
  errorOf(reply: unknown): { code: string; message: string };
  type: string;
  before: string;
  after: string;
}

export const DEEPGRAM_DOOR: Door = {
  path: '/v1/listen',
  post: listen,
  textOf: (reply: PrerecordedReply) => reply.results.channels[0].alternatives[0].transcript,
  errorOf: (reply: ErrorBody) => ({ code: reply.err_code, message: reply.err_msg }),
  type: 'application/octet-stream',
  before: '',
  after: '',
};

export const OPENAI_DOOR: Door = {
  path: '/v1/audio/transcriptions',
  post: transcriptions,
  textOf: (reply: PlainTranscription) => reply.text,
  errorOf: ({ error }: OpenAiErrorBody) => ({ code: error.code, message: error.message }),
  type: FORM_TYPE,
  before: FORM_START,
  after: FORM_END,
};

export const DOORS = [DEEPGRAM_DOOR, OPENAI_DOOR];

/** An upload that the caller writes piece by piece, and may leave unfinished. */
export async function openUpload(gateway: Gateway, door: Door, tenant = 'acme', headers = {}) {
  const all = { ...(await authorized(tenant)), 'content-type': door.type, ...headers };
  const body = request(gateway.url + door.path, { method: 'POST', headers: all, agent: false });
  const reply = new Promise<{ status?: number; body: unknown }>((resolve) => {
    body.on('response', async (response) => resolve({ status: response.statusCode, body: await json(response) }));
  });
  body.on('error', () => {}).flushHeaders();
  if (door.before) body.write(door.before);
  return { body, reply };
}

/** The header of a 16 kHz mono PCM16 WAV file with this much audio. */
export function wavHeader(dataBytes: number) {
  const header = Buffer.from('RIFF....WAVEfmt \x10\0\0\0\x01\0\x01\0........\x02\0\x10\0data....', 'latin1');
  header.writeUInt32LE(36 + dataBytes, 4);
  header.writeUInt32LE(SAMPLE_RATE, 24);
  header.writeUInt32LE(SAMPLE_RATE * 2, 28);
  header.writeUInt32LE(dataBytes, 40);
  return header;
}

export const repeatedWav = (pcm: Buffer, times: number) =>
  Buffer.concat([wavHeader(pcm.length * times), ...Array(times).fill(pcm)]);

/** The shorter channel is filled up with silence. */
export function stereoWav(left: Buffer, right: Buffer) {
  const pcm = Buffer.alloc(2 * Math.max(left.length, right.length));
  for (const [channel, samples] of [left, right].entries()) {
    for (let at = 0; at < samples.length; at += 2) pcm.writeInt16LE(samples.readInt16LE(at), 2 * (at + channel));
  }
  const header = wavHeader(pcm.length);
  header.writeUInt16LE(2, 22);
  header.writeUInt32LE(SAMPLE_RATE * 4, 28);
  header.writeUInt16LE(4, 32);
  return Buffer.concat([header, pcm]);
}

/** The JSON of each server-sent event. */
export const eventsOf = (body: string) => (body.match(/(?<=^data: )\{.*/gm) ?? []).map((data) => JSON.parse(data));

/** Converts through a real file, so that the encoder can go back and finish its header. */
export function converted(path: string, extension: string, ...options: string[]) {
  const folder = mkdtempSync(join(tmpdir(), 'belay-converted-'));
  try {
    const output = join(folder, `audio.${extension}`);
    execFileSync('ffmpeg', ['-loglevel', 'error', '-i', path, ...options, output]);
    return readFileSync(output);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
