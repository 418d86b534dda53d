import { setTimeout as sleep } from 'node:timers/promises';
import { clip, SAMPLE_RATE, silence } from '../../test/support/speech.js';
import { log } from '../script.js';
import { compareWords, wordsOf } from '../words.js';

const RETRY_MS = 1000;
/** Long enough that a file must give up its slot part way. */
const PARTS = Array.from({ length: 3 }, () => [clip('three-turns'), clip('no-pause')]).flat();
const RECORDING = Buffer.concat(PARTS.flatMap(({ pcm }) => [silence(0.7), pcm]));
const SAID = PARTS.flatMap(({ text }) => wordsOf(text));

export interface FailedUpload {
  readonly url: string;
  readonly atMs: number;
  readonly cause: string;
}

export interface UploadReport {
  completed: number;
  slowestMs: number;
  words: { said: number; lost: number; extra: number; wrong: number };
  failures: FailedUpload[];
}

interface Load {
  readonly gatewayUrls: readonly string[];
  readonly token: string;
  readonly uploaders: number;
  /** No upload starts after this. */
  readonly untilMs: number;
}

/** Each uploader sends the same recording again as soon as it has its text. */
export async function makeUploads({ gatewayUrls, token, uploaders, untilMs }: Load): Promise<UploadReport> {
  const words = { said: 0, lost: 0, extra: 0, wrong: 0 };
  const report: UploadReport = { completed: 0, slowestMs: 0, words, failures: [] };
  await Promise.all(
    Array.from({ length: uploaders }, async (_, uploader) => {
      for (let turn = uploader; Date.now() < untilMs; turn++) {
        const url = gatewayUrls[turn % gatewayUrls.length] as string;
        const startedMs = Date.now();
        try {
          score(await upload(url, token), report);
          report.slowestMs = Math.max(report.slowestMs, Date.now() - startedMs);
        } catch (error) {
          report.failures.push({ url, atMs: Date.now(), cause: String((error as Error).cause ?? error) });
          await sleep(RETRY_MS);
        }
      }
    }),
  );
  return report;
}

async function upload(gatewayUrl: string, token: string): Promise<string> {
  const url = `${gatewayUrl.replace('ws', 'http')}/v1/listen?encoding=linear16&sample_rate=${SAMPLE_RATE}`;
  // A frozen gateway's idle connections time out as it thaws, just when one might be used again.
  const headers = { authorization: `Bearer ${token}`, connection: 'close' };
  const response = await fetch(url, { method: 'POST', headers, body: RECORDING });
  const body = await response.text();
  if (!response.ok) throw new Error(`${response.status} ${body}`);
  return JSON.parse(body).results.channels[0].alternatives[0].transcript;
}

function score(transcript: string, report: UploadReport): void {
  const { lost, extra, wrong } = compareWords(SAID, wordsOf(transcript));
  if (lost + extra + wrong > 0) log(`an upload gave: ${transcript}`);
  report.completed++;
  report.words.said += SAID.length;
  report.words.lost += lost;
  report.words.extra += extra;
  report.words.wrong += wrong;
}
