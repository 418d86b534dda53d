import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';

const KEEP_ALIVE_MS = 3000;
const RETRY_MS = 1000;

interface Load {
  readonly gatewayUrls: readonly string[];
  readonly token: string;
  readonly streams: number;
  readonly untilMs: number;
}

/** Keeps streams open that send only `KeepAlive`, and tries again for each that it loses. Gives the most at once. */
export async function holdIdleStreams({ gatewayUrls, token, streams, untilMs }: Load): Promise<number> {
  let open = 0;
  let most = 0;
  const hold = (url: string): Promise<void> =>
    new Promise((resolve) => {
      const socket = new WebSocket(`${url}/v1/listen?encoding=linear16&sample_rate=16000`, ['bearer', token]);
      const end = setTimeout(() => socket.terminate(), untilMs - Date.now());
      socket.on('open', () => {
        most = Math.max(most, ++open);
        const keepAlive = setInterval(() => socket.send('{"type":"KeepAlive"}'), KEEP_ALIVE_MS);
        socket.on('close', () => {
          open--;
          clearInterval(keepAlive);
        });
      });
      // A refusal is expected, and the socket closes after it.
      socket.on('error', () => {});
      socket.on('close', () => {
        clearTimeout(end);
        resolve();
      });
    });

  await Promise.all(
    Array.from({ length: streams }, async (_, n) => {
      while (Date.now() < untilMs) {
        await hold(gatewayUrls[n % gatewayUrls.length] as string);
        await sleep(RETRY_MS);
      }
    }),
  );
  return most;
}
