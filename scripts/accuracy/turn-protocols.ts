// Where a gateway says that speech starts and turns end, in each live protocol. The audio goes all at once, and the times
// are those that the messages carry, so they leave out the wait for a decode.
import { once } from 'node:events';
import WebSocket from 'ws';
import type { ServerMessage as DeepgramMessage } from '../../src/protocol/deepgram.js';
import type { ServerMessage as FluxMessage } from '../../src/protocol/flux.js';
import type { ServerEvent } from '../../src/protocol/realtime.js';
import { encodeAs } from '../../test/support/realtime.js';

/** In seconds. */
export interface TurnTimes {
  readonly starts: number[];
  readonly ends: number[];
}

type Message = DeepgramMessage | FluxMessage | ServerEvent;

const RAW = 'encoding=linear16&sample_rate=16000';
const FRAME_BYTES = 9600;
const CLOSE = JSON.stringify({ type: 'CloseStream' });

const framesOf = (pcm: Buffer): Buffer[] =>
  Array.from({ length: Math.ceil(pcm.length / FRAME_BYTES) }, (_, at) =>
    pcm.subarray(at * FRAME_BYTES).subarray(0, FRAME_BYTES),
  );

/** It has no message that ends the audio, so the answer to a `clear` stands for one. */
function realtimeFrames(pcm: Buffer, type: string): string[] {
  const input = { turn_detection: { type }, transcription: { language: 'en' } };
  const appends = framesOf(encodeAs('audio/pcm', pcm)).map((frame) => frame.toString('base64'));
  return [
    { type: 'session.update', session: { type: 'transcription', audio: { input } } },
    ...appends.map((audio) => ({ type: 'input_audio_buffer.append', audio })),
    { type: 'input_audio_buffer.clear' },
  ].map((event) => JSON.stringify(event));
}

export const PROTOCOLS = {
  endpointing: (pcm) => [`/v1/listen?${RAW}&vad_events=true&endpointing=300`, [...framesOf(pcm), CLOSE]],
  flux: (pcm) => [`/v2/listen?${RAW}&model=flux-general-en`, [...framesOf(pcm), CLOSE]],
  server_vad: (pcm) => ['/v1/realtime', realtimeFrames(pcm, 'server_vad')],
  semantic_vad: (pcm) => ['/v1/realtime', realtimeFrames(pcm, 'semantic_vad')],
} satisfies Record<string, (pcm: Buffer) => [path: string, frames: (Buffer | string)[]]>;

export async function turnTimesFrom(
  { url, token }: { url: string; token: string },
  protocol: keyof typeof PROTOCOLS,
  pcm: Buffer,
): Promise<TurnTimes> {
  const [path, frames] = PROTOCOLS[protocol](pcm);
  const socket = new WebSocket(url.replace(/^http/, 'ws') + path, { headers: { authorization: `Bearer ${token}` } });
  const times: TurnTimes = { starts: [], ends: [] };
  socket.on('message', (data) => {
    const message: Message = JSON.parse(`${data}`);
    note(message, times);
    if (message.type === 'input_audio_buffer.cleared') socket.close(1000);
  });
  await once(socket, 'open');
  for (const frame of frames) socket.send(frame);
  const [code, reason] = await once(socket, 'close');
  // Flux closes with no code.
  if (code !== 1000 && code !== 1005) throw new Error(`${path} closed with ${code} ${reason}`);
  return times;
}

function note(message: Message, { starts, ends }: TurnTimes): void {
  if (message.type === 'SpeechStarted') starts.push(message.timestamp);
  if (message.type === 'Results' && message.speech_final) ends.push(message.start + message.duration);
  if (message.type === 'TurnInfo' && message.event === 'EndOfTurn') ends.push(message.audio_window_end);
  if (message.type === 'input_audio_buffer.speech_stopped') ends.push(message.audio_end_ms / 1000);
}
