// Sends a recording as a file, to `POST /v1/listen`.
import { createReadStream, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { Backoff } from '../../client/connection.js';
import { ListenError } from '../../client/node.js';
import { listenUrl } from '../../client/settings.js';
import { type Failure, refused, unreachable } from '../../client/socket.js';
import type { PrerecordedReply } from '../../protocol/files.js';
import type { Transcript } from '../transcribe/formats.js';
import type { GatewayAccess } from '../transcribe/gateway.js';
import { warn } from '../transcribe/output.js';

/** What a gateway made of one recording. */
interface Heard {
  readonly channels: Transcript[];
  /** From the request that was answered to its answer. */
  readonly elapsedSeconds: number;
}

const RETRY_FOR_MS = 60_000;

export async function upload(path: string, gateway: GatewayAccess, multichannel: boolean): Promise<Heard> {
  const url = new URL(listenUrl(gateway.url).href.replace(/^ws/, 'http'));
  for (const [name, values] of Object.entries({ ...gateway.query, ...(multichannel && { multichannel: 'true' }) })) {
    for (const value of [values].flat()) url.searchParams.append(name, value);
  }
  const backoff = new Backoff(RETRY_FOR_MS);
  for (;;) {
    const outcome = await post(path, url, gateway.token);
    if ('channels' in outcome) return outcome;
    const delayMs = backoff.delayMsAfter(outcome);
    if (delayMs === null) throw new ListenError(outcome.code, outcome.message.replace('the stream', 'the file'));
    await sleep(delayMs);
  }
}

async function post(path: string, url: URL, token: string): Promise<Heard | Failure> {
  const headers = { authorization: `Bearer ${token.trim()}`, 'content-length': String(statSync(path).size) };
  const startedAt = performance.now();
  let status = 0;
  try {
    // The answer's head comes only when the whole file is done.
    const reply = await request(url, { method: 'POST', headers, body: createReadStream(path), headersTimeout: 0 });
    const body = await reply.body.text();
    status = reply.statusCode;
    if (status !== 200) return refused(status, body, reply.headers['retry-after']?.toString());
    return { elapsedSeconds: (performance.now() - startedAt) / 1000, channels: heardIn(JSON.parse(body)) };
  } catch (error) {
    const { code, message, path: unreadable } = error as NodeJS.ErrnoException;
    if (unreadable) throw error;
    return status === 200 ? refused(status, '', undefined) : unreachable(url, code ?? message);
  }
}

function heardIn({ metadata, results }: PrerecordedReply): Transcript[] {
  for (const { message } of metadata.warnings ?? []) warn(message);
  const model = Object.values(metadata.model_info)[0]?.name ?? '';
  return results.channels.map(({ alternatives: [best] }) => {
    const words = (best?.words ?? []).map(({ word, punctuated_word: text = word, start, end, confidence, joined }) => {
      return { text, start, end, confidence, joined: joined ?? false };
    });
    return { words, gaps: [], end: metadata.duration, sessionId: metadata.request_id, model };
  });
}
