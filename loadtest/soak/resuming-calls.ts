import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ListenStream, listen } from 'belay-stt/client';
import { advance, type MeteredAudio } from '../../src/store/metering.js';
import { clip, SAMPLE_RATE, silence } from '../../test/support/speech.js';
import { log } from '../script.js';
import { compareWords, wordsOf } from '../words.js';

const FRAME_MS = 20;
const FRAME_BYTES = (2 * SAMPLE_RATE * FRAME_MS) / 1000;
/** With unbroken speech, so that most faults land in mid-word. A Finalize follows each. */
const SCRIPT = [clip('no-pause'), clip('three-turns'), clip('no-pause')].map(({ pcm, text }) => ({
  text,
  pcm: Buffer.concat([silence(0.5), pcm, silence(0.2)]),
}));
const CALL_MS = SCRIPT.reduce((bytes, { pcm }) => bytes + pcm.length, 0) * (FRAME_MS / FRAME_BYTES);

export interface ResumingReport {
  calls: { completed: number; dropped: number };
  words: { said: number; lost: number; extra: number; wrong: number };
  reconnects: number;
  audioSeconds: number;
  gapSeconds: number;
  /** The most that may be billed for audio that was sent twice, because it was past a call's allowance. */
  billableRepeatSeconds: number;
}

interface Load {
  readonly gatewayUrls: readonly string[];
  readonly token: string;
  readonly callers: number;
  /** No call starts after this. */
  readonly untilMs: number;
}

export async function makeResumingCalls({ gatewayUrls, token, callers, untilMs }: Load): Promise<ResumingReport> {
  const report: ResumingReport = {
    calls: { completed: 0, dropped: 0 },
    words: { said: 0, lost: 0, extra: 0, wrong: 0 },
    reconnects: 0,
    audioSeconds: 0,
    gapSeconds: 0,
    billableRepeatSeconds: 0,
  };
  const url = await startBalancer(gatewayUrls);
  await Promise.all(
    Array.from({ length: callers }, async (_, caller) => {
      await sleep((caller / callers) * 10_000);
      while (Date.now() < untilMs) await call(listen({ url, token }), report);
    }),
  );
  return report;
}

/** Round robin with no health checks, so a client also meets the gateway that is down. */
async function startBalancer(urls: readonly string[]): Promise<string> {
  let turn = 0;
  const server = createServer({ noDelay: true }, (client) => {
    const { hostname, port } = new URL(urls[turn++ % urls.length] as string);
    const gateway = connect({ host: hostname, port: Number(port), noDelay: true });
    pipeline(client, gateway, client, () => {});
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** The bill of one call, if each of its connections decoded all that it was sent. */
class HighestBill {
  spokenMs = 0;
  confirmedMs = 0;
  billedMs = 0;
  #meter: MeteredAudio = { furthestMs: 0, forgivenMs: 0 };
  #resumedFromMs: number | undefined;

  connected(): void {
    this.#resumedFromMs = this.confirmedMs;
  }

  disconnected(): void {
    if (this.#resumedFromMs === undefined) return;
    const { billedMs, ...meter } = advance(this.#meter, this.#resumedFromMs, this.spokenMs);
    this.billedMs += billedMs;
    this.#meter = meter;
    this.#resumedFromMs = undefined;
  }
}

async function speak(stream: ListenStream, bill: HighestBill): Promise<void> {
  let dueMs = performance.now();
  for (const { pcm } of SCRIPT) {
    for (let at = 0; at < pcm.length; at += FRAME_BYTES) {
      dueMs += FRAME_MS;
      if (dueMs > performance.now()) await sleep(dueMs - performance.now());
      const frame = pcm.subarray(at, at + FRAME_BYTES);
      stream.send(frame);
      bill.spokenMs += frame.length * (FRAME_MS / FRAME_BYTES);
    }
    stream.finalize();
  }
  stream.close();
}

async function call(stream: ListenStream, report: ResumingReport): Promise<void> {
  const bill = new HighestBill();
  const spoken = speak(stream, bill);
  const heard: string[] = [];
  try {
    let answers = 0;
    for await (const event of stream) {
      if (event.type === 'connected') bill.connected();
      if (event.type === 'reconnecting') {
        report.reconnects++;
        bill.disconnected();
      }
      if (event.type !== 'final') continue;
      bill.confirmedMs = event.end * 1000;
      heard.push(...wordsOf(event.text));
      if (event.fromFinalize) answers++;
      for (const { start, end } of event.gaps) report.gapSeconds += end - start;
    }
    if (answers !== SCRIPT.length) throw new Error(`${answers} answers to ${SCRIPT.length} Finalizes`);
    score(heard, report);
    bill.disconnected();
    report.billableRepeatSeconds += Math.max(0, bill.billedMs - CALL_MS) / 1000;
  } catch (error) {
    report.calls.dropped++;
    log(`a resuming call was dropped: ${error}`);
  }
  await spoken;
}

function score(heard: readonly string[], report: ResumingReport): void {
  const said = SCRIPT.flatMap(({ text }) => wordsOf(text));
  const { lost, extra, wrong } = compareWords(said, heard);
  if (lost + extra + wrong > 0) log(`a resuming call heard: ${heard.join(' ')}`);
  report.calls.completed++;
  report.words.said += said.length;
  report.words.lost += lost;
  report.words.extra += extra;
  report.words.wrong += wrong;
  report.audioSeconds += CALL_MS / 1000;
}
