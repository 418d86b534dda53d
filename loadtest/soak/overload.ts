import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { until } from '../../test/support/processes.js';
import { type LoadReport, runLoad } from '../k6.js';
import type { Fleet } from './fleet.js';

/** Each caller makes one call, and all of them are up from about the 5th second to the 29th. */
const ONE_CALL_EACH = { SCENARIO: 'steady', RUN_SECONDS: 10, CALL_SECONDS: 30 };
const KNOCK_SECONDS = 20;
const LAG_RESOLUTION_MS = 10;

export interface Knock {
  /** 101 if it was admitted. */
  readonly status: number;
  readonly tookMs: number;
  readonly socket: WebSocket;
}

export interface OverloadReport {
  readonly capacity: number;
  readonly full: LoadReport;
  readonly overloaded: LoadReport;
  readonly knocks: readonly Knock[];
  /** How late this process's own timers were meanwhile. It tells a busy machine from a slow gateway. */
  readonly machineLagMs: { readonly p95: number; readonly most: number };
}

export function knock(url: string, token: string): Promise<Knock> {
  const startedMs = performance.now();
  const socket = new WebSocket(`${url}/v1/listen?encoding=linear16&sample_rate=16000`, ['bearer', token]);
  return new Promise((resolve, reject) => {
    const answer = (status: number): void => resolve({ status, tookMs: performance.now() - startedMs, socket });
    socket.on('open', () => answer(101));
    socket.on('unexpected-response', (_request, response) => answer(response.resume().statusCode ?? 0));
    socket.on('error', reject);
  });
}

/** Fills the pool, and then does so again while as many callers again keep asking to be let in, once a second. */
export async function overload(fleet: Fleet): Promise<OverloadReport> {
  const token = fleet.token('overload');
  const urls = fleet.gateways.map(({ url }) => url);
  const urlOf = (caller: number): string => urls[caller % urls.length] as string;
  const sessionsAre = (count: number): Promise<unknown> =>
    until(`${count} sessions`, async () => (await fleet.leases()).sessions === count);

  const held: Knock[] = [];
  do held.push(await knock(urlOf(held.length), token));
  while (held.at(-1)?.status === 101);
  for (const { socket } of held) socket.terminate();
  const capacity = held.length - 1;

  const settings = { ...ONE_CALL_EACH, CALLS: capacity, BELAY_URL: urls.join(), BELAY_TOKEN: token };
  await sessionsAre(0);
  const full = await runLoad(settings);
  await sessionsAre(0);
  const overloaded = runLoad(settings);
  await sessionsAre(capacity);
  const lag = monitorEventLoopDelay({ resolution: LAG_RESOLUTION_MS });
  lag.enable();
  const knocks = await Promise.all(
    Array.from({ length: capacity * KNOCK_SECONDS }, async (_, n) => {
      await sleep((n / capacity) * 1000);
      const answer = await knock(urlOf(n), token);
      answer.socket.terminate();
      return answer;
    }),
  );
  lag.disable();
  const [p95 = 0, most = 0] = [lag.percentile(95), lag.max].map((ns) => Math.max(0, ns / 1e6 - LAG_RESOLUTION_MS));
  return { capacity, full, overloaded: await overloaded, knocks, machineLagMs: { p95, most } };
}
