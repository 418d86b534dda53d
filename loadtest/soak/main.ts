// `npm run soak`: calls and uploads on two pools, beside a greedy tenant, through a fleet whose processes keep failing.
// Then twice the calls that it can take.
import { randomInt } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { until } from '../../test/support/processes.js';
import { describeMs, type Incident, runLoad } from '../k6.js';
import { log, positive, requirePrograms, runScript } from '../script.js';
import { abandonUploads } from './abandoned-uploads.js';
import { during, type Fault, injectFaults, isSpared } from './faults.js';
import { type Fleet, type Member, type PoolName, SLOTS, startFleet } from './fleet.js';
import { holdIdleStreams } from './idle-streams.js';
import { overload } from './overload.js';
import { makeResumingCalls } from './resuming-calls.js';
import { tryRevokedToken } from './revoked-token.js';
import { HANG_MS, makeUploads } from './uploads.js';

const PLAIN_CALLERS = 12;
const RESUMING_CALLERS: PoolName[] = [...Array(8).fill('streaming'), ...Array(4).fill('offline')];
/** It asks for more than the whole pool, and has filled it before the first call comes. */
const GREEDY = { streams: SLOTS + 16, uploaders: 24, headStartMs: 2000 };
const LEASES_RETURN_MS = 15_000;
/** How long an upload may outlive its client, while Redis and its gateway are well. */
const ABANDONED_ENDS_MS = 10_000;
const MAX_USAGE_ERROR_SECONDS = 0.1;
/** A heap settles over some minutes, and a health check may hold a socket at the moment of counting. */
const FLAT = { memoryFactor: 1.25, extraDescriptors: 4 };
const PROMPT_MS = 250;
const KEPT_LATENCY = { factor: 1.25, extraMs: 10 };

/** A line of the report. One with no verdict is for information. */
type Finding = readonly [measure: string, value: string, met?: boolean];

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
/** How far `value` is under `least` or over `most`. */
const outside = (value: number, least: number, most: number): number => value - Math.min(Math.max(value, least), most);

const command = new Command('soak')
  .description('Two gateways, Redis and two pools under load and faults. See loadtest/README.md.')
  .option('--minutes <n>', 'how long new calls keep coming', positive, 20)
  .option('--seed <n>', 'repeats the faults of an earlier run', positive, randomInt(1, 1e6))
  .option('--logs <folder>', "keeps the processes' logs");

await runScript(command, async () => {
  const { minutes, seed, logs } = command.opts<{ minutes: number; seed: number; logs?: string }>();
  requirePrograms('k6', 'redis-server');
  const fleet = await startFleet();
  if (logs) process.once('exit', () => saveLogs(fleet, logs));
  log(`seed ${seed}, ${minutes} minutes, ${PLAIN_CALLERS} plain and ${RESUMING_CALLERS.length} resuming callers`);
  const soaked = print(await soak(fleet, minutes * 60_000, seed));
  log('twice the capacity');
  return print(await twiceCapacity(fleet)) && soaked;
});

async function soak(fleet: Fleet, lengthMs: number, seed: number): Promise<Finding[]> {
  const gatewayUrls = fleet.gateways.map(({ url }) => url);
  const [plainToken, resumingToken] = [fleet.token('plain'), fleet.token('resuming')];
  const [greedyToken, uploadToken] = [fleet.token('greedy'), fleet.token('uploads')];
  const [quitterToken, revokedToken] = [fleet.token('quitter'), fleet.token('plain')];
  await fleet.revoke(revokedToken);
  const spared = fleet.gateways.find(isSpared) as Member;
  // Descriptors are counted with no call up, and memory with all of them up.
  const descriptorsBefore = fleet.members.map(({ descriptors }) => descriptors);
  const untilMs = Date.now() + GREEDY.headStartMs + lengthMs;
  const greed = Promise.all([
    holdIdleStreams({ gatewayUrls, token: greedyToken, streams: GREEDY.streams, untilMs: untilMs + 10_000 }),
    makeUploads({ gatewayUrls, token: greedyToken, uploaders: GREEDY.uploaders, untilMs }),
  ]);
  await sleep(GREEDY.headStartMs);
  const faulting = sleep(10_000).then(() => injectFaults(fleet, seed, untilMs + 10_000));
  const memoryAt = async (delayMs: number): Promise<number[]> => {
    await sleep(delayMs);
    return fleet.members.map((member) => (member.process.alive ? member.residentMiB : Number.NaN));
  };
  const [
    plain,
    resuming,
    uploads,
    abandoned,
    revoked,
    [idleStreams, greedyUploads],
    { faults, evictedKeys },
    memoryBefore,
    memoryAfter,
  ] = await Promise.all([
    runLoad({
      SCENARIO: 'steady',
      CALLS: PLAIN_CALLERS,
      RUN_SECONDS: lengthMs / 1000,
      BELAY_URL: gatewayUrls.join(),
      BELAY_TOKEN: plainToken,
    }),
    makeResumingCalls({ gateways: fleet.gateways, token: resumingToken, callers: RESUMING_CALLERS, untilMs }),
    // No upload of these two is cut short by a kill, so their bills are known exactly.
    makeUploads({ gatewayUrls: [spared.url], token: uploadToken, uploaders: 2, untilMs }),
    abandonUploads(fleet, { gatewayUrl: spared.url, tenant: 'quitter', token: quitterToken, untilMs }),
    tryRevokedToken({ gatewayUrls, token: revokedToken, until: faulting }),
    greed,
    faulting,
    memoryAt(Math.min(lengthMs / 2, 130_000) - 1000),
    memoryAt(lengthMs + 9000),
  ]);

  const allReturned = async (): Promise<boolean> => Object.values(await fleet.leases()).every((count) => count === 0);
  await until('the leases', allReturned, LEASES_RETURN_MS).catch(() => {});
  const leases = await fleet.leases();

  const of = (outcome: Incident['outcome']): Incident[] => plain.incidents.filter((it) => it.outcome === outcome);
  const unexcused = plain.incidents.filter((incident) => !during(faults, 'kill', incident));
  for (const incident of unexcused) log(JSON.stringify(incident));
  const [dropped, refused] = [of('calls_dropped'), of('calls_refused')].map(
    (incidents) => incidents.filter((incident) => unexcused.includes(incident)).length,
  ) as [number, number];

  const beforeRules = of('calls_refused').filter((incident) => during(faults, 'startInOutage', incident)).length;

  const failedUploads = [...uploads.failures, ...greedyUploads.failures].filter((it) => !during(faults, 'kill', it));
  for (const failure of failedUploads) log(`an upload failed: ${JSON.stringify(failure)}`);

  const billedAgain = (await fleet.usageSeconds('resuming')) - (resuming.audioSeconds - resuming.gapSeconds);
  const resumingError = outside(billedAgain, 0, resuming.billableRepeatSeconds);
  // A dropped call is billed for no more than it sent, and may lose the 5 s that its gateway had not written.
  const billedForDropped = (await fleet.usageSeconds('plain')) - plain.audioSeconds;
  const most = of('calls_dropped').reduce((sum, { sentSeconds }) => sum + sentSeconds, 0);
  const least = of('calls_dropped').reduce((sum, { sentSeconds }) => sum + Math.max(0, sentSeconds - 5), 0);
  const plainError = outside(billedForDropped, least, most);
  const uploadsError = (await fleet.usageSeconds('uploads')) - uploads.audioSeconds;
  const greedyError = outside(
    (await fleet.usageSeconds('greedy')) - greedyUploads.audioSeconds,
    0,
    greedyUploads.cutShortSeconds,
  );

  const troubledMs = (fromMs: number, untilMs: number): number =>
    faults
      .filter(({ member }) => member === spared || member === fleet.redis)
      .reduce((sum, fault) => sum + Math.max(0, Math.min(untilMs, fault.untilMs) - Math.max(fromMs, fault.fromMs)), 0);
  const lingeredMs = Math.max(
    ...abandoned.map(({ leftAtMs, endedAtMs }) => endedAtMs - leftAtMs - troubledMs(leftAtMs, endedAtMs)),
  );
  const billedLater = abandoned.reduce((sum, { billedLaterSeconds }) => sum + billedLaterSeconds, 0);
  const triedInOutage = revoked.filter((attempt) => during(faults, 'startInOutage', attempt)).length;

  const none = (measure: string, count: number, note = ''): Finding => [measure, `${count}${note}`, count === 0];
  const words = (kind: keyof typeof plain.words): number =>
    [plain, resuming, uploads, greedyUploads].reduce((sum, report) => sum + report.words[kind], 0);
  const usage = (who: string, error: number, ofSeconds: number): Finding => [
    `Usage error, ${who}`,
    `${error.toFixed(2)} s of ${ofSeconds.toFixed(0)}`,
    Math.abs(error) <= MAX_USAGE_ERROR_SECONDS,
  ];
  const count = (kind: Fault['kind']): number => faults.filter((fault) => fault.kind === kind).length;
  const kills = count('kill');
  const lives = fleet.members.flatMap((member) => member.lives);
  return [
    ['Faults', `${kills} kills, ${count('freeze')} freezes, ${count('pause')} pauses of Redis`],
    [
      'Gateways started with Redis down',
      `${count('startInOutage')}, given a revoked token ${triedInOutage} times`,
      triedInOutage > 0,
    ],
    ['Redis overfilled', `${evictedKeys.length} times`, evictedKeys.length > 0 && !evictedKeys.includes(0)],
    [
      'Calls completed',
      `${plain.calls.completed} plain, ${resuming.calls.completed} resuming (${resuming.reconnects} reconnects)`,
      plain.calls.completed > 0 && resuming.calls.completed > 0,
    ],
    [
      'The greedy tenant',
      `${idleStreams} idle streams at most, ${greedyUploads.completed} uploads, the slowest in ${seconds(greedyUploads.slowestMs)}`,
      idleStreams + PLAIN_CALLERS + RESUMING_CALLERS.filter((pool) => pool === 'streaming').length > SLOTS &&
        greedyUploads.completed > 0,
    ],
    [
      "Another tenant's uploads",
      `${uploads.completed}, the slowest in ${seconds(uploads.slowestMs)}`,
      uploads.completed > 0,
    ],
    none('Uploads failed', failedUploads.length),
    none('Requests that hung', uploads.hung + greedyUploads.hung + resuming.calls.hung, ` for ${seconds(HANG_MS)}`),
    [
      'Abandoned uploads',
      `${abandoned.length}, the slowest ended in ${seconds(lingeredMs)}, ${billedLater.toFixed(2)} s billed later`,
      abandoned.length > 0 && lingeredMs <= ABANDONED_ENDS_MS && billedLater === 0,
    ],
    none('Revoked token served', revoked.filter(({ served }) => served).length, ` of ${revoked.length}`),
    none('Words lost', words('lost'), ` of ${words('said')}`),
    none('Words repeated or added', words('extra')),
    none('Words changed', words('wrong')),
    none('Sessions dropped', dropped + resuming.calls.dropped),
    ['Plain sessions on a killed gateway', String(plain.calls.dropped - dropped)],
    ['Tries at a killed gateway', String(plain.calls.refused - refused - beforeRules)],
    ['Refused before the rules were read', String(beforeRules)],
    none('Refused by a ready gateway', refused),
    none('Processes that died by themselves', lives.filter(({ alive }) => !alive).length - kills),
    none('Leases left', leases.sessions + leases.slots),
    usage('resuming', resumingError, resuming.audioSeconds),
    [
      'Billed again, past the allowance',
      `${billedAgain.toFixed(2)} s, of ${resuming.billableRepeatSeconds.toFixed(2)} at most`,
    ],
    usage('plain', plainError, plain.audioSeconds),
    usage('uploads', uploadsError, uploads.audioSeconds),
    usage('greedy', greedyError, greedyUploads.audioSeconds),
    ['Finalize, plain', describeMs(plain.finalizeMs)],
    ...fleet.members.map((member, n): Finding => {
      const [mibBefore, mibAfter, before] = [memoryBefore[n] ?? 0, memoryAfter[n] ?? 0, descriptorsBefore[n] ?? 0];
      const after = member.process.alive ? member.descriptors : Number.NaN;
      const flat = mibAfter <= mibBefore * FLAT.memoryFactor && after <= before + FLAT.extraDescriptors;
      const value = `${mibBefore} to ${mibAfter} MiB, ${before} to ${after} descriptors`;
      return isSpared(member) ? [member.name, value, flat] : [member.name, `${value}, life ${member.lives.length}`];
    }),
  ];
}

async function twiceCapacity(fleet: Fleet): Promise<Finding[]> {
  const { capacity, full, overloaded, knocks, machineLagMs } = await overload(fleet);
  const refusedMs = knocks.filter(({ status }) => status === 503).map(({ tookMs }) => tookMs);
  const slowestMs = Math.max(...refusedMs);
  const { lost, extra, wrong } = overloaded.words;
  return [
    [
      'Admitted calls completed',
      `${overloaded.calls.completed} of ${capacity}, with ${lost + extra + wrong} word errors`,
      overloaded.calls.completed === capacity && lost + extra + wrong === 0,
    ],
    ['Extra calls given 503', `${refusedMs.length} of ${knocks.length}`, refusedMs.length === knocks.length],
    ['Slowest 503', `${slowestMs.toFixed(0)} ms`, slowestMs <= PROMPT_MS],
    ['Finalize at capacity', describeMs(full.finalizeMs)],
    [
      'Finalize at twice capacity',
      describeMs(overloaded.finalizeMs),
      overloaded.finalizeMs.p95 <= full.finalizeMs.p95 * KEPT_LATENCY.factor + KEPT_LATENCY.extraMs,
    ],
    ["The machine's own lag", `p95 ${machineLagMs.p95.toFixed(0)} ms, at most ${machineLagMs.most.toFixed(0)} ms`],
  ];
}

function print(findings: readonly Finding[]): boolean {
  const load: Finding = [
    'Load average',
    loadavg()
      .map((load) => load.toFixed(1))
      .join(', '),
  ];
  for (const [measure, value, met] of [...findings, load]) {
    console.log(`${(met === undefined ? '' : met ? 'ok' : 'MISS').padEnd(6)}${measure.padEnd(36)}${value}`);
  }
  return findings.every(([, , met]) => met !== false);
}

function saveLogs({ members }: Fleet, folder: string): void {
  mkdirSync(folder, { recursive: true });
  for (const { name, lives } of members) {
    writeFileSync(join(folder, `${name}.log`), lives.map(({ stdout, stderr }) => stdout + stderr).join(''));
  }
}
