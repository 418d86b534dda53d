import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '../script.js';
import type { Fleet, Member } from './fleet.js';

const EVERY_MS = 20_000;
const SHORTEST_MS = 2000;
/** Longer than a lease and than a client's patience, so that some freezes outlast both. */
const LONGEST_MS = 14_000;
/** Redis pauses for a fork or a failover. Most of these outlast a gateway's patience with it, and none a lease. */
const PAUSE = { afterMs: 16_000, shortestMs: 100, longestMs: 2500 };

export interface Fault {
  readonly member: Member;
  readonly kind: 'kill' | 'freeze' | 'pause';
  readonly fromMs: number;
  readonly untilMs: number;
}

/** The first gateway and the first engine are only ever frozen: a leak shows only in a process that lives long. */
export const isSpared = ({ name }: Member): boolean => name.endsWith('-1');

/** Each round kills or freezes one process and, when that is back, pauses Redis. */
export async function injectFaults(
  { members, redis, pauseRedis }: Fleet,
  seed: number,
  untilMs: number,
): Promise<Fault[]> {
  const faults: Fault[] = [];
  for (let dueMs = Date.now(), round = 0; dueMs + EVERY_MS <= untilMs; dueMs += EVERY_MS, round++) {
    await sleep(Math.max(0, dueMs - Date.now()));
    const dice = createHash('sha256').update(`${seed} ${round}`).digest();
    const roll = (n: number): number => dice.readUInt32BE(4 * n) / 2 ** 32;
    const kind = roll(0) < 0.5 ? 'kill' : 'freeze';
    const targets = members.filter((member) => kind === 'freeze' || !isSpared(member));
    const member = targets[Math.floor(roll(1) * targets.length)] as Member;
    const lengthMs = SHORTEST_MS + roll(2) * (LONGEST_MS - SHORTEST_MS);

    log(`${kind} ${member.name} for ${(lengthMs / 1000).toFixed(1)} s`);
    const fromMs = Date.now();
    member.process.signal(kind === 'kill' ? 'SIGKILL' : 'SIGSTOP');
    await sleep(lengthMs);
    if (kind === 'kill') await member.start();
    else member.process.signal('SIGCONT');
    faults.push({ member, kind, fromMs, untilMs: Date.now() });

    await sleep(Math.max(0, dueMs + PAUSE.afterMs - Date.now()));
    const pauseMs = Math.round(PAUSE.shortestMs + roll(3) * (PAUSE.longestMs - PAUSE.shortestMs));
    log(`pause redis for ${(pauseMs / 1000).toFixed(1)} s`);
    faults.push({ member: redis, kind: 'pause', fromMs: Date.now(), untilMs: Date.now() + pauseMs });
    await pauseRedis(pauseMs);
    await sleep(pauseMs);
  }
  return faults;
}
