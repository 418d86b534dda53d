import { setTimeout as sleep } from 'node:timers/promises';
import { clip } from '../../test/support/speech.js';
import { knock } from './overload.js';
import { HANG_MS, upload } from './uploads.js';

const EVERY_MS = 250;
const WORD = { channels: 1, pcm: clip('one-word').pcm };

/** One that a gateway answered. */
export interface Attempt {
  readonly url: string;
  readonly atMs: number;
  readonly served: boolean;
}

interface Load {
  readonly gatewayUrls: readonly string[];
  readonly token: string;
  /** It goes on until this settles. */
  readonly until: Promise<unknown>;
}

/** Keeps offering each gateway a token that has been revoked, for a call and for a file in turn. */
export async function tryRevokedToken({ gatewayUrls, token, until }: Load): Promise<Attempt[]> {
  const attempts: Attempt[] = [];
  const over = new AbortController();
  const stop = (): void => over.abort();
  void until.then(stop, stop);
  const call = async (url: string): Promise<boolean> => {
    const { status, socket } = await knock(url, token);
    socket.terminate();
    return status === 101;
  };
  const file = async (url: string): Promise<boolean> => {
    const response = await upload(url, token, 'offline', WORD, AbortSignal.timeout(HANG_MS));
    await response.body?.cancel();
    return response.ok;
  };
  await Promise.all(
    gatewayUrls.map(async (url) => {
      for (let turn = 0; !over.signal.aborted; turn++) {
        // A gateway that is down gives no answer.
        const served = await (turn % 2 === 0 ? call : file)(url).catch(() => undefined);
        if (served !== undefined) attempts.push({ url, atMs: Date.now(), served });
        await sleep(EVERY_MS);
      }
    }),
  );
  return attempts;
}
