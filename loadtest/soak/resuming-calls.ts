import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ListenStream, listen } from 'belay-stt/client';
import { within } from '../../src/store/deadline.js';
import { clip, SAMPLE_RATE, silence } from '../../test/support/speech.js';
import { log } from '../script.js';
import { compareWords, wordsOf } from '../words.js';
import type { Member, PoolName } from './fleet.js';
import { HANG_MS } from './uploads.js';

const PROBE = { everyMs: 250, withinMs: 3000 };
const FRAME_MS = 20;
const FRAME_BYTES = (2 * SAMPLE_RATE * FRAME_MS) / 1000;
/** With unbroken speech, so that most faults land in mid-word. A Finalize follows each. */
const SCRIPT = [clip('no-pause'), clip('three-turns'), clip('no-pause')].map(({ pcm, text }) => ({
  text,
  pcm: Buffer.concat([silence(0.5), pcm, silence(0.2)]),
}));
const CALL_MS = SCRIPT.reduce((bytes, { pcm }) => bytes + pcm.length, 0) * (FRAME_MS / FRAME_BYTES);

export interface ResumingReport {
  calls: { completed: number; dropped: number; hung: number };
  words: { said: number; lost: number; extra: number; wrong: number };
  reconnects: number;
  audioSeconds: number;
  gapSeconds: number;
  /** The most that may be billed for audio that was sent twice, because it was past a call's allowance. */
  billableRepeatSeconds: number;
}

interface Load {
  readonly gateways: readonly Member[];
  readonly token: string;
  /** The pool of each caller. */
  readonly callers: readonly PoolName[];
  /** No call starts after this. */
  readonly untilMs: number;
}

export async function makeResumingCalls({ gateways, token, callers, untilMs }: Load): Promise<ResumingReport> {
  const report: ResumingReport = {
    calls: { completed: 0, dropped: 0, hung: 0 },
    words: { said: 0, lost: 0, extra: 0, wrong: 0 },
    reconnects: 0,
    audioSeconds: 0,
    gapSeconds: 0,
    billableRepeatSeconds: 0,
  };
  const url = await startBalancer(gateways);
  await Promise.all(
    callers.map(async (model, caller) => {
      await sleep((caller / callers.length) * 10_000);
      while (Date.now() < untilMs) {
        const ended = call(listen({ url, token, query: { model } }), report).then(() => true);
        if (!(await within(CALL_MS + HANG_MS, ended))) report.calls.hung++;
      }
    }),
  );
  return report;
}

/**
 * Round robin among the gateways that passed their last readiness probe, as a Kubernetes Service does. A client still
 * meets one that has just died or frozen.
 */
async function startBalancer(gateways: readonly Member[]): Promise<string> {
  const unready = new Set<Member>();
  const probe = async (gateway: Member): Promise<void> => {
    if (await within(PROBE.withinMs, gateway.isReady())) unready.delete(gateway);
    else unready.add(gateway);
    setTimeout(probe, PROBE.everyMs, gateway).unref();
  };
  for (const gateway of gateways) void probe(gateway);
  let served = 0;
  const server = createServer({ noDelay: true }, (client) => {
    const ready = gateways.filter((gateway) => !unready.has(gateway));
    const chosen = ready[served++ % ready.length];
    if (!chosen) return void client.destroy();
    const { hostname, port } = new URL(chosen.url);
    const gateway = connect({ host: hostname, port: Number(port), noDelay: true });
    pipeline(client, gateway, client, () => {});
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/**
 * What one call may be billed beyond its length, if each of its connections decoded all that it was sent. The manual
 * says that repeats are free up to 15 s, or the session's length if less, plus a tenth of the session.
 */
class HighestBill {
  spokenMs = 0;
  confirmedMs = 0;
  extraMs = 0;
  #repeatedMs = 0;
  #connected = false;

  connected(): void {
    this.#connected = true;
  }

  disconnected(): void {
    if (!this.#connected) return;
    this.#connected = false;
    this.#repeatedMs += this.spokenMs - this.confirmedMs;
    const freeMs = Math.min(15_000, this.spokenMs) + this.confirmedMs / 10;
    this.extraMs = Math.max(this.extraMs, this.#repeatedMs - freeMs);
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
    report.billableRepeatSeconds += bill.extraMs / 1000;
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
