// `belay-stt/client` wherever the standard WebSocket exists.
import { ResumingStream } from './resuming-stream.js';
import { closed, type Failure, refused, type Socket, type SocketHandlers, unreachable } from './socket.js';
import type { ListenOptions, ListenStream } from './types.js';

export type * from './types.js';
export { ListenError } from './types.js';

const DIAGNOSIS_TIMEOUT_MS = 2000;
const SUBPROTOCOL = /^[\w!#$%&'*+.^`|~-]+$/;

/** Opens a transcription that survives the loss of its connection or its gateway. */
export function listen(options: ListenOptions): ListenStream {
  return new ResumingStream(options, dial);
}

function dial(url: URL, token: string, handlers: SocketHandlers): Socket {
  // The browser's own error would quote the key.
  if (!SUBPROTOCOL.test(token)) throw new Error('a browser cannot send this key: exchange it at /v1/auth/grant');
  const socket = new WebSocket(url, ['bearer', token]);
  socket.onclose = async (): Promise<void> => handlers.ended(await diagnose(url, token));
  socket.onopen = (): void => {
    socket.onclose = ({ code, reason }): void => handlers.ended(closed(code, reason));
    handlers.opened();
  };
  socket.onmessage = ({ data }): void => handlers.message(data);
  return { send: (data) => socket.send(data), destroy: () => socket.close() };
}

/** A browser hides why an upgrade failed. A plain request with the same token may show the cause. */
async function diagnose(url: URL, token: string): Promise<Failure> {
  try {
    const response = await fetch(new URL('models', url.href.replace(/^ws/, 'http')), {
      headers: { authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(DIAGNOSIS_TIMEOUT_MS),
    });
    if (!response.ok) return refused(response.status, await response.text(), response.headers.get('retry-after'));
    const { stt: pools } = (await response.json()) as { stt: { available?: boolean }[] };
    if (pools.length > 0 && pools.every(({ available }) => available === false)) {
      return { code: 'NO_BACKEND', message: 'the gateway refused the stream: no recognizer is up', transient: true };
    }
    const message = 'the gateway refused the stream: it is full, a limit is reached, or an option is wrong';
    return { code: 'UNREACHABLE', message, transient: true };
  } catch {
    return unreachable(url, 'no answer');
  }
}
