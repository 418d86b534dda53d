// `belay-stt/client` in Node, which has no WebSocket of its own before version 22.
import WebSocket from 'ws';
import { ResumingStream } from './resuming-stream.js';
import { closed, refused, type Socket, type SocketHandlers, unreachable } from './socket.js';
import type { ListenOptions, ListenStream } from './types.js';

export type * from './types.js';
export { ListenError } from './types.js';

const MAX_REFUSAL_CHARS = 4096;

/** Opens a transcription that survives the loss of its connection or its gateway. */
export function listen(options: ListenOptions): ListenStream {
  return new ResumingStream(options, dial);
}

function dial(url: URL, token: string, handlers: SocketHandlers): Socket {
  const socket = new WebSocket(url, { headers: { authorization: `Bearer ${token}` }, perMessageDeflate: false });
  let opened = false;
  socket.on('open', () => {
    opened = true;
    handlers.opened();
  });
  socket.on('message', (data) => handlers.message(data.toString()));
  socket.on('pong', () => handlers.heard());
  socket.on('unexpected-response', (_request, response) => {
    let body = '';
    response.setEncoding('utf8').on('data', (text: string) => {
      body = (body + text).slice(0, MAX_REFUSAL_CHARS);
    });
    response.on('close', () =>
      handlers.ended(refused(response.statusCode ?? 0, body, response.headers['retry-after'])),
    );
  });
  socket.on('error', (error: NodeJS.ErrnoException) => {
    // Once open, an error is followed by a close.
    if (!opened) handlers.ended(unreachable(url, error.code ?? error.message));
  });
  socket.on('close', (code, reason) => handlers.ended(closed(code, reason.toString())));
  return { send: (data) => socket.send(data), ping: () => socket.ping(), destroy: () => socket.terminate() };
}
