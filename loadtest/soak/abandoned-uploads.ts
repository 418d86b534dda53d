import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/processes.js';
import type { Fleet } from './fleet.js';
import { HANG_MS, MONO, upload } from './uploads.js';

/** Far more than is decoded before its client leaves, and than the network holds. */
const LONG = { channels: 1, pcm: Buffer.concat(Array(Math.ceil(18e6 / MONO.pcm.length)).fill(MONO.pcm)) };
const PATIENCE_MS = 2000;
/** Usage is written every 3 s. */
const WATCH_BILL_MS = 10_000;

export interface AbandonedUpload {
  readonly leftAtMs: number;
  readonly endedAtMs: number;
  /** What its bill grew by after its session had ended. */
  readonly billedLaterSeconds: number;
}

interface Load {
  readonly gatewayUrl: string;
  readonly tenant: string;
  readonly token: string;
  readonly untilMs: number;
}

/** Uploads a long file to each pool in turn, hangs up soon after it is admitted, and watches its session and bill. */
export async function abandonUploads(fleet: Fleet, load: Load): Promise<AbandonedUpload[]> {
  const { gatewayUrl, tenant, token, untilMs } = load;
  const abandoned: AbandonedUpload[] = [];
  const bill = async (): Promise<number> =>
    (await until('the usage', async () => [await fleet.usageSeconds(tenant)] as const, HANG_MS))[0];
  while (Date.now() < untilMs) {
    const client = new AbortController();
    const pool = abandoned.length % 2 === 0 ? 'streaming' : 'offline';
    const sent = upload(gatewayUrl, token, pool, LONG, client.signal).catch(() => {});
    await until('an upload to be admitted', () => fleet.hasSession(tenant), HANG_MS);
    await sleep(PATIENCE_MS);
    client.abort();
    await sent;
    const leftAtMs = Date.now();
    await until('an abandoned upload to end', async () => !(await fleet.hasSession(tenant)), HANG_MS);
    const [endedAtMs, billed] = [Date.now(), await bill()];
    await sleep(WATCH_BILL_MS);
    abandoned.push({ leftAtMs, endedAtMs, billedLaterSeconds: (await bill()) - billed });
  }
  return abandoned;
}
