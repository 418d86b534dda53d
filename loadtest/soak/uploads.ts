import { setTimeout as sleep } from 'node:timers/promises';
import { clip, SAMPLE_RATE, silence } from '../../test/support/speech.js';
import { log } from '../script.js';
import { compareWords, wordsOf } from '../words.js';
import type { PoolName } from './fleet.js';

/** A request that has no answer after this long has hung. */
export const HANG_MS = 280_000;
const RETRY_MS = 1000;
/** Long enough that a file must give up its slot part way. */
const PARTS = Array.from({ length: 3 }, () => [clip('three-turns'), clip('no-pause')]).flat();

export interface Recording {
  readonly channels: number;
  readonly pcm: Buffer;
  /** Of all its channels together. */
  readonly seconds: number;
  /** The words of each channel. */
  readonly said: readonly string[][];
}

/** The channels say the same in opposite orders, so that words which cross between them show. */
function recordingOf(channels: 1 | 2): Recording {
  const scripts = [PARTS, PARTS.toReversed()].slice(0, channels);
  const tracks = scripts.map((parts) => Buffer.concat(parts.flatMap(({ pcm }) => [silence(0.7), pcm])));
  const pcm = Buffer.concat(tracks);
  for (const [channel, track] of tracks.entries()) {
    for (let at = 0; at < track.length; at += 2) pcm.writeInt16LE(track.readInt16LE(at), at * channels + 2 * channel);
  }
  const said = scripts.map((parts) => parts.flatMap(({ text }) => wordsOf(text)));
  return { channels, pcm, seconds: pcm.length / 2 / SAMPLE_RATE, said };
}

export const MONO = recordingOf(1);
const STEREO = recordingOf(2);
/** Each uploader goes round these. Their number is odd, so that each meets every gateway. */
const ROUND: readonly (readonly [PoolName, Recording])[] = [
  ['streaming', STEREO],
  ['offline', STEREO],
  ['streaming', MONO],
  ['offline', MONO],
  ['streaming', MONO],
];

export interface UploadReport {
  completed: number;
  hung: number;
  slowestMs: number;
  /** Of the completed ones, and of those whose connection broke, which may be billed in part. */
  audioSeconds: number;
  cutShortSeconds: number;
  words: { said: number; lost: number; extra: number; wrong: number };
  failures: { readonly url: string; readonly atMs: number; readonly cause: string }[];
}

interface Load {
  readonly gatewayUrls: readonly string[];
  readonly token: string;
  readonly uploaders: number;
  /** No upload starts after this. */
  readonly untilMs: number;
}

class Refusal extends Error {}

/** Each uploader sends its next recording as soon as it has the text of the last. */
export async function makeUploads({ gatewayUrls, token, uploaders, untilMs }: Load): Promise<UploadReport> {
  const words = { said: 0, lost: 0, extra: 0, wrong: 0 };
  const counts = { completed: 0, hung: 0, slowestMs: 0, audioSeconds: 0, cutShortSeconds: 0 };
  const report: UploadReport = { ...counts, words, failures: [] };
  await Promise.all(
    Array.from({ length: uploaders }, async (_, uploader) => {
      for (let turn = uploader; Date.now() < untilMs; turn++) {
        const url = gatewayUrls[turn % gatewayUrls.length] as string;
        const [pool, recording] = ROUND[turn % ROUND.length] as (typeof ROUND)[number];
        const [startedMs, signal] = [Date.now(), AbortSignal.timeout(HANG_MS)];
        try {
          score(await transcriptsOf(await upload(url, token, pool, recording, signal)), recording, report);
          report.slowestMs = Math.max(report.slowestMs, Date.now() - startedMs);
        } catch (error) {
          const cause = String((error as Error).cause ?? error);
          if (signal.aborted) report.hung++;
          if (!(error instanceof Refusal || cause.includes('ECONNREFUSED')))
            report.cutShortSeconds += recording.seconds;
          report.failures.push({ url, atMs: Date.now(), cause });
          await sleep(RETRY_MS);
        }
      }
    }),
  );
  return report;
}

export function upload(
  gatewayUrl: string,
  token: string,
  model: PoolName,
  { channels, pcm }: Pick<Recording, 'channels' | 'pcm'>,
  signal: AbortSignal,
): Promise<Response> {
  const query = `model=${model}&encoding=linear16&sample_rate=${SAMPLE_RATE}&channels=${channels}&multichannel=true`;
  // A frozen gateway's idle connections time out as it thaws, just when one might be used again.
  const headers = { authorization: `Bearer ${token}`, connection: 'close' };
  return fetch(`${gatewayUrl.replace('ws', 'http')}/v1/listen?${query}`, {
    method: 'POST',
    headers,
    body: pcm,
    signal,
  });
}

async function transcriptsOf(response: Response): Promise<string[]> {
  const body = await response.text();
  if (!response.ok) throw new Refusal(`${response.status} ${body}`);
  const channels: { alternatives: [{ transcript: string }] }[] = JSON.parse(body).results.channels;
  return channels.map(({ alternatives }) => alternatives[0].transcript);
}

function score(transcripts: readonly string[], recording: Recording, report: UploadReport): void {
  report.completed++;
  report.audioSeconds += recording.seconds;
  for (const [channel, said] of recording.said.entries()) {
    const { lost, extra, wrong } = compareWords(said, wordsOf(transcripts[channel] ?? ''));
    if (lost + extra + wrong > 0) log(`an upload gave, for channel ${channel}: ${transcripts[channel]}`);
    report.words.said += said.length;
    report.words.lost += lost;
    report.words.extra += extra;
    report.words.wrong += wrong;
  }
}
