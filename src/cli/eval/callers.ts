// Keeps a number of calls going until every side has been played once. A caller with nothing new to play repeats a
// side, so that the load holds to the end. A repeat's latency counts, and its words are not scored twice.
import { setTimeout as sleep } from 'node:timers/promises';
import { ListenError } from '../../client/node.js';
import { describeMissing, type Transcript } from '../transcribe/formats.js';
import { type GatewayAccess, throwIfFatal } from '../transcribe/gateway.js';
import { progress, warn } from '../transcribe/output.js';
import { playCall, type Side } from './call.js';

/** Callers begin over this time, so that those who play the same side do not end their turns together. */
const RAMP_MS = 5000;
const MOST_APART_MS = 700;
/** A gateway gives back the last call's slot in this time. */
const REDIAL_MS = 250;
const NO_ROOM = new Set(['NO_CAPACITY', 'STREAM_LIMIT', 'RATE_LIMIT']);

export interface CallFigures {
  readonly calls: number;
  readonly refused: number;
  readonly broken_calls: number;
  readonly turns: number;
  readonly finalize_ms: Record<'p50' | 'p95' | 'max', number | null>;
}

export async function playCalls(
  sides: readonly Side[],
  calls: number,
  gateway: GatewayAccess,
): Promise<{ outcomes: Map<Side, Transcript | Error>; figures: CallFigures }> {
  const outcomes = new Map<Side, Transcript | Error>();
  const waitsMs: number[] = [];
  /** The reason for each caller that was turned away. It does not call again. */
  const refusals: string[] = [];
  /** The reason for each call that was cut off or lost audio, repeats included. */
  const faults: string[] = [];
  const waiting = [...sides];
  const done = new AbortController();
  /** The run also lasts until each caller has made one whole call. */
  let newCallers = calls;
  let repeats = 0;

  /** False if the caller was turned away. */
  const call = async (first: boolean): Promise<boolean> => {
    progress(`${outcomes.size} of ${sides.length} calls played`);
    const fresh = waiting.shift();
    const side = fresh ?? (sides[repeats++ % sides.length] as Side);
    let admitted = false;
    const observer = { connected: () => (admitted = true), answered: (ms: number) => waitsMs.push(ms), warn };
    const hangUp = fresh || first ? undefined : done.signal;
    const outcome = await playCall(side, gateway, observer, hangUp).catch((error: Error) => error);
    if (!admitted && outcome instanceof ListenError && NO_ROOM.has(outcome.code)) {
      if (fresh) waiting.unshift(fresh);
      refusals.push(outcome.message);
      return false;
    }
    if (!admitted) throwIfFatal(outcome);
    if (outcome instanceof Error) faults.push(outcome.message);
    else if (outcome.gaps.length > 0) faults.push(describeMissing(outcome.gaps));
    if (fresh) outcomes.set(fresh, outcome);
    return true;
  };

  const caller = async (index: number): Promise<void> => {
    await sleep(index * Math.min(MOST_APART_MS, RAMP_MS / calls));
    let admitted = await call(true);
    newCallers--;
    for (;;) {
      if (outcomes.size === sides.length && newCallers === 0) done.abort();
      if (!admitted || done.signal.aborted) return;
      await sleep(REDIAL_MS);
      if (!done.signal.aborted) admitted = await call(false);
    }
  };

  await Promise.all(Array.from({ length: calls }, (_, index) => caller(index)));
  for (const side of waiting) outcomes.set(side, new Error(refusals.at(-1)));
  [...refusals, ...faults].forEach(warn);
  const sorted = Float64Array.from(waitsMs).sort();
  const quantile = (share: number): number | null =>
    sorted.length > 0 ? Math.round(10 * (sorted[Math.ceil(share * sorted.length) - 1] as number)) / 10 : null;
  const finalize_ms = { p50: quantile(0.5), p95: quantile(0.95), max: quantile(1) };
  const counts = { calls, refused: refusals.length, broken_calls: faults.length, turns: sorted.length };
  return { outcomes, figures: { ...counts, finalize_ms } };
}
