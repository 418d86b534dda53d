import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../../test/support/processes.js';
import { log } from '../script.js';
import type { Fleet, Member } from './fleet.js';

const EVERY_MS = 20_000;
/** What a round of the usual length leaves after its pause of Redis. */
const RECOVERY_MS = 1500;
const SHORTEST_MS = 2000;
/** Longer than a lease and than a client's patience, so that some freezes outlast both. */
const LONGEST_MS = 14_000;
/** Redis pauses for a fork or a failover. Most of these outlast a gateway's patience with it, and none a lease. */
const PAUSE = { afterMs: 16_000, shortestMs: 100, longestMs: 2500 };

export interface Fault {
  readonly member: Member;
  readonly kind: 'kill' | 'freeze' | 'pause' | 'startInOutage';
  readonly fromMs: number;
  readonly untilMs: number;
}

export interface FaultReport {
  readonly faults: Fault[];
  /** For each time that Redis was overfilled. */
  readonly evictedKeys: number[];
}

/** The first gateway and each pool's first engine are only ever frozen: a leak shows only in a process that lives long. */
export const isSpared = ({ name }: Member): boolean => name.endsWith('-1');

/**
 * Each round kills or freezes one process and, when that is back, pauses Redis. Every other round first overfills
 * Redis, and in every fourth the fault is that a gateway starts while Redis is down.
 */
export async function injectFaults(fleet: Fleet, seed: number, untilMs: number): Promise<FaultReport> {
  const { members, redis } = fleet;
  const report: FaultReport = { faults: [], evictedKeys: [] };
  for (let dueMs = Date.now(), round = 0; dueMs + EVERY_MS <= untilMs; dueMs += EVERY_MS, round++) {
    await sleep(Math.max(0, dueMs - Date.now()));
    const dice = createHash('sha256').update(`${seed} ${round}`).digest();
    const roll = (n: number): number => dice.readUInt32BE(4 * n) / 2 ** 32;
    const kind = roll(0) < 0.5 ? 'kill' : 'freeze';
    const targets = members.filter((member) => kind === 'freeze' || !isSpared(member));
    const member = targets[Math.floor(roll(1) * targets.length)] as Member;
    const lengthMs = SHORTEST_MS + roll(2) * (LONGEST_MS - SHORTEST_MS);

    if (round % 2 === 1) {
      report.evictedKeys.push(await fleet.overfillRedis());
      log(`redis evicted ${report.evictedKeys.at(-1)} keys`);
    }
    report.faults.push(...(await (round % 4 === 1 ? startInOutage(fleet, lengthMs) : stop(member, kind, lengthMs))));

    await sleep(Math.max(0, dueMs + PAUSE.afterMs - Date.now()));
    const pauseMs = Math.round(PAUSE.shortestMs + roll(3) * (PAUSE.longestMs - PAUSE.shortestMs));
    log(`pause redis for ${(pauseMs / 1000).toFixed(1)} s`);
    report.faults.push({ member: redis, kind: 'pause', fromMs: Date.now(), untilMs: Date.now() + pauseMs });
    await fleet.pauseRedis(pauseMs);
    await sleep(pauseMs);
    // A round that ran long must not bring the next fault before the fleet has got over this one.
    dueMs = Math.max(dueMs, Date.now() + RECOVERY_MS - EVERY_MS);
  }
  return report;
}

async function stop(member: Member, kind: 'kill' | 'freeze', lengthMs: number): Promise<Fault[]> {
  log(`${kind} ${member.name} for ${(lengthMs / 1000).toFixed(1)} s`);
  const fromMs = Date.now();
  member.process.signal(kind === 'kill' ? 'SIGKILL' : 'SIGSTOP');
  await sleep(lengthMs);
  if (kind === 'kill') await member.start();
  else member.process.signal('SIGCONT');
  return [{ member, kind, fromMs, untilMs: Date.now() }];
}

/** Redis stays down for `lengthMs` after the new gateway has begun to listen. */
async function startInOutage({ gateways, redis }: Fleet, lengthMs: number): Promise<Fault[]> {
  const gateway = gateways.find((member) => !isSpared(member)) as Member;
  log(`kill ${gateway.name} and redis, and start the gateway ${(lengthMs / 1000).toFixed(1)} s before Redis`);
  const fromMs = Date.now();
  await gateway.process.kill();
  await redis.process.kill();
  gateway.spawn();
  await until(`${gateway.name} to listen`, () => gateway.process.stdout.includes('"listening"'));
  const outage: Fault = { member: gateway, kind: 'startInOutage', fromMs: Date.now(), untilMs: Date.now() + lengthMs };
  await sleep(lengthMs);
  await redis.start();
  await gateway.ready();
  return [outage, ...[gateway, redis].map((member): Fault => ({ member, kind: 'kill', fromMs, untilMs: Date.now() }))];
}

/** Whether the process at this address had a fault of this kind at this time. */
export const during = (
  faults: readonly Fault[],
  kind: Fault['kind'],
  { url, atMs }: { url: string; atMs: number },
): boolean =>
  faults.some(
    (fault) => fault.kind === kind && fault.member.url === url && atMs >= fault.fromMs && atMs <= fault.untilMs,
  );
