// Every way in which a recording can reach Belay. Each waits on events and never polls, since it is timed.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { WebSocket } from 'ws';
import { listen as clientStream } from '../../src/client/node.js';
import type * as deepgram from '../../src/protocol/deepgram.js';
import type * as flux from '../../src/protocol/flux.js';
import type * as realtime from '../../src/protocol/realtime.js';
import { DEEPGRAM_DOOR, listen, OPENAI_DOOR, transcriptions } from '../../test/support/files.js';
import type { Gateway } from '../../test/support/gateway.js';
import { belay } from '../../test/support/processes.js';
import { COMPLETED } from '../../test/support/realtime.js';
import { SAMPLE_RATE } from '../../test/support/speech.js';
import { type TenantSite, textOf } from '../../test/support/tenant-site.js';
import { FRAME_MS } from './scripts.js';

/** One recording, in each form that an interface takes. */
export interface Audio {
  readonly wav: Buffer;
  readonly pcm: Buffer;
  readonly pcm24k: Buffer;
}

export interface Request {
  readonly gateway: Gateway;
  readonly token: string;
  readonly site: TenantSite;
  /** For the command's files. */
  readonly folder: string;
  readonly audio: Audio;
  readonly options: [string, string][];
}

export interface Interface {
  /** The client is Belay's own, so its CPU counts. */
  readonly ownClient?: true;
  /** Transcribes the audio this many times, one after another, and yields each text as soon as its request has ended. */
  run(request: Request, times: number): AsyncIterable<string>;
}

const RAW: [string, string][] = [
  ['encoding', 'linear16'],
  ['sample_rate', `${SAMPLE_RATE}`],
];
const ENGLISH: [string, string] = ['language', 'en'];
const FLUX_OPTIONS = ['model', 'keyterm', 'numerals', 'profanity_filter'];
const CLOSE_STREAM = '{"type":"CloseStream"}';
const MAX_UNSENT_BYTES = 256 * 1024;

const repeated = (transcribe: (request: Request) => Promise<string>): Interface => ({
  async *run(request, times) {
    for (let time = 0; time < times; time++) yield await transcribe(request);
  },
});

function* framesOf(pcm: Buffer, sampleRate = SAMPLE_RATE): Generator<Buffer> {
  const bytes = (2 * sampleRate * FRAME_MS) / 1000;
  for (let at = 0; at < pcm.length; at += bytes) yield pcm.subarray(at, at + bytes);
}

/** Sends as fast as the gateway reads, and gives the texts that `read` finds once the socket has closed. */
async function overSocket<Message>(
  { gateway, token }: Request,
  path: string,
  query: [string, string][],
  messages: Iterable<Buffer | string>,
  read: (message: Message, socket: WebSocket) => string | false | undefined,
): Promise<string> {
  const url = `${gateway.url.replace('http', 'ws')}${path}?${new URLSearchParams(query)}`;
  const socket = new WebSocket(url, { headers: { authorization: `Bearer ${token}` } });
  const texts: ReturnType<typeof read>[] = [];
  socket.on('message', (data) => texts.push(read(JSON.parse(`${data}`), socket)));
  await once(socket, 'open');
  const closed = once(socket, 'close');
  for (const message of messages) {
    if (socket.bufferedAmount < MAX_UNSENT_BYTES) socket.send(message);
    else await new Promise((sent) => socket.send(message, sent));
  }
  const [code, reason] = await closed;
  if (code !== 1000) throw new Error(`${path} closed with ${code}: ${reason}`);
  return texts.filter(Boolean).join(' ');
}

function* realtimeEvents({ pcm24k }: Audio): Generator<string> {
  const input = { transcription: { language: 'en' } };
  yield JSON.stringify({ type: 'session.update', session: { type: 'transcription', audio: { input } } });
  for (const frame of framesOf(pcm24k, 24_000)) {
    yield JSON.stringify({ type: 'input_audio_buffer.append', audio: frame.toString('base64') });
  }
  yield '{"type":"input_audio_buffer.commit"}';
  // The protocol has no end, so the answer to this shows that every item has been committed.
  yield '{"type":"input_audio_buffer.clear"}';
}

function overRealtime(request: Request): Promise<string> {
  let [openItems, cleared] = [0, false];
  const read = (event: realtime.ServerEvent, socket: WebSocket): string | false => {
    if (event.type === 'input_audio_buffer.committed') openItems++;
    if (event.type === COMPLETED) openItems--;
    cleared ||= event.type === 'input_audio_buffer.cleared';
    if (cleared && openItems === 0) socket.close(1000);
    return event.type === COMPLETED && event.transcript;
  };
  return overSocket(request, '/v1/realtime', request.options, realtimeEvents(request.audio), read);
}

async function replyTo(sent: Promise<Response>): Promise<unknown> {
  const reply = await sent;
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

const postToDeepgram = (
  { gateway, options }: Request,
  body: Buffer | string,
  ...more: typeof options
): Promise<unknown> => replyTo(listen(gateway, body, [ENGLISH, ...options, ...more]));
const linkTo = ({ site, audio }: Request): string => JSON.stringify({ url: site.link(audio.wav) });

async function byCallback(request: Request): Promise<string> {
  const { site } = request;
  const posted = new Promise<void>((resolve) => {
    site.answer = () => {
      resolve();
      return 200;
    };
  });
  await Promise.all([postToDeepgram(request, linkTo(request), ['callback', site.hook]), posted]);
  return site.posts.splice(0).map(textOf).join();
}

async function byClientLibrary({ gateway, token, audio, options }: Request): Promise<string> {
  const given = new URLSearchParams([ENGLISH, ...options]);
  const query = Object.fromEntries([...given.keys()].map((name) => [name, given.getAll(name)]));
  const stream = clientStream({ url: gateway.url, token, sampleRate: SAMPLE_RATE, query });
  void stream.sendFrom(framesOf(audio.pcm)).then(() => stream.close());
  const texts: string[] = [];
  for await (const event of stream) if (event.type === 'final' && event.text) texts.push(event.text);
  return texts.join(' ');
}

/** One process takes all the files, so that only the first waits for its start. */
async function* byCommand({ gateway, token, folder, audio, options }: Request, times: number): AsyncGenerator<string> {
  const files = mkdtempSync(join(folder, 'files-'));
  for (let time = 0; time < times; time++) writeFileSync(join(files, `${time}.wav`), audio.wav);
  const flags = [ENGLISH, ...options].map(([name, value]) =>
    name === 'model' || name === 'language' ? `--${name}=${value}` : `--option=${name}=${value}`,
  );
  const command = belay(['transcribe', '--format=json', `--url=${gateway.url}`, `--token=${token}`, ...flags, files]);
  for await (const line of createInterface(command.child.stdout as NodeJS.ReadableStream)) yield JSON.parse(line).text;
  rmSync(files, { recursive: true });
  if ((await command.exited) !== 0) throw new Error(command.stderr);
}

export const INTERFACES: Readonly<Record<string, Interface>> = {
  'Deepgram live': repeated((request) =>
    overSocket<deepgram.ServerMessage>(
      request,
      '/v1/listen',
      [...RAW, ENGLISH, ...request.options],
      [...framesOf(request.audio.pcm), CLOSE_STREAM],
      (message) => message.type === 'Results' && message.channel.alternatives[0].transcript,
    ),
  ),
  Flux: repeated((request) =>
    overSocket<flux.ServerMessage>(
      request,
      '/v2/listen',
      [...RAW, ...request.options.filter(([name]) => FLUX_OPTIONS.includes(name))],
      [...framesOf(request.audio.pcm), CLOSE_STREAM],
      (message) => message.type === 'TurnInfo' && message.event === 'EndOfTurn' && message.transcript,
    ),
  ),
  Realtime: repeated(overRealtime),
  'Deepgram file': repeated((request) => postToDeepgram(request, request.audio.wav).then(DEEPGRAM_DOOR.textOf)),
  'OpenAI file': repeated(({ gateway, audio, options }) =>
    replyTo(transcriptions(gateway, audio.wav, [ENGLISH, ...options])).then(OPENAI_DOOR.textOf),
  ),
  Link: repeated((request) => postToDeepgram(request, linkTo(request)).then(DEEPGRAM_DOOR.textOf)),
  'Link and callback': repeated(byCallback),
  'Client library': { ...repeated(byClientLibrary), ownClient: true },
  Command: { run: byCommand, ownClient: true },
};
