import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { type ServerEvent, serverEvent } from '../../src/protocol/realtime.js';
import { until } from './processes.js';

type Named<T extends ServerEvent['type']> = Extract<ServerEvent, { type: T }>;

export const COMPLETED = 'conversation.item.input_audio_transcription.completed';
export const DELTA = 'conversation.item.input_audio_transcription.delta';

/** Converts 16 kHz PCM16 to one of the protocol's formats. */
export function encodeAs(type: 'audio/pcm' | 'audio/pcmu' | 'audio/pcma', pcm: Uint8Array) {
  const [format, rate] = {
    'audio/pcm': ['s16le', 24_000],
    'audio/pcmu': ['mulaw', 8000],
    'audio/pcma': ['alaw', 8000],
  }[type];
  const args = `-v error -f s16le -ar 16000 -i - -f ${format} -ar ${rate} -`.split(' ');
  return execFileSync('ffmpeg', args, { input: pcm, maxBuffer: Infinity });
}

/** A plain client of `GET /v1/realtime`, which checks and keeps all that it is sent. */
export class Realtime {
  readonly events: ServerEvent[] = [];
  readonly closed: Promise<{ code: number; reason: string }>;

  private constructor(readonly socket: WebSocket) {
    socket.on('message', (data) => this.events.push(serverEvent.parse(JSON.parse(String(data)))));
    this.closed = new Promise((resolve) => socket.on('close', (code, why) => resolve({ code, reason: String(why) })));
  }

  static async connect(origin: string, key: string, { query = '', browser = false } = {}) {
    const url = `${origin.replace(/^http/, 'ws')}/v1/realtime?${query}`;
    const client = new Realtime(
      browser
        ? new WebSocket(url, ['realtime', `openai-insecure-api-key.${key}`])
        : new WebSocket(url, { headers: { authorization: `Bearer ${key}` } }),
    );
    await once(client.socket, 'open');
    return client;
  }

  all<T extends ServerEvent['type']>(type: T) {
    return this.events.filter((event): event is Named<T> => event.type === type);
  }

  /** Waits for this many events of a type, and gives all of that type. */
  async wait<T extends ServerEvent['type']>(type: T, count = 1) {
    await until(`${count} of ${type}`, () => this.all(type).length >= count);
    return this.all(type);
  }

  async transcripts(count: number) {
    return (await this.wait(COMPLETED, count)).map(({ transcript }) => transcript);
  }

  send(event: object) {
    this.socket.send(JSON.stringify(event));
    return this;
  }

  update(input: object) {
    return this.send({ type: 'session.update', session: { type: 'transcription', audio: { input } } });
  }

  append(audio: Buffer, frameBytes = 2400) {
    for (let at = 0; at < audio.length; at += frameBytes) {
      this.send({ type: 'input_audio_buffer.append', audio: audio.toString('base64', at, at + frameBytes) });
    }
    return this;
  }

  commit() {
    return this.send({ type: 'input_audio_buffer.commit' });
  }

  clear() {
    return this.send({ type: 'input_audio_buffer.clear' });
  }
}
