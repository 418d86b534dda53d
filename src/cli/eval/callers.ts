// Keeps a number of calls going until every side has been played once. A caller with nothing new to play repeats a
// side, so that the load holds to the end. A repeat's latency counts, and its words are not scored twice.
import { setTimeout as sleep } from 'node:timers/promises';
import { ListenError } from '../../client/node.js';
import type { Transcript } from '../transcribe/formats.js';
import { type GatewayAccess, throwIfFatal } from '../transcribe/gateway.js';
import { describeMissing } from '../transcribe/stream-recording.js';
import { playCall, type Side } from './call.js';

/** Callers begin over this time, so that those who play the same side do not end their turns together. */
const RAMP_MS = 5000;
const MOST_APART_MS = 700;
/** A gateway gives back the last call's slot in this time. */
const REDIAL_MS = 250;
const NO_ROOM = new Set(['NO_CAPACITY', 'STREAM_LIMIT', 'RATE_LIMIT']);

export interface Load {
  readonly calls: number;
  /** From each Finalize to its answer. */
  readonly waitsMs: number[];
  /** The reason for each caller that was turned away. It does not call again. */
  readonly refusals: string[];
  /** The reason for each call that was cut off or lost audio, repeats included. */
  readonly faults: string[];
}

interface Observer {
  played(side: Side, outcome: Transcript | Error): void;
  warn(message: string): void;
}

export async function playCalls(
  sides: readonly Side[],
  calls: number,
  gateway: GatewayAccess,
  { played, warn }: Observer,
): Promise<Load> {
  const load: Load = { calls, waitsMs: [], refusals: [], faults: [] };
  const waiting = [...sides];
  const done = new AbortController();
  let unplayed = sides.length;
  /** The run also lasts until each caller has made one whole call. */
  let newCallers = calls;
  let repeats = 0;

  /** False if the caller was turned away. */
  const call = async (first: boolean): Promise<boolean> => {
    const fresh = waiting.shift();
    const side = fresh ?? (sides[repeats++ % sides.length] as Side);
    let admitted = false;
    const observer = { connected: () => (admitted = true), answered: (ms: number) => load.waitsMs.push(ms), warn };
    const outcome = await playCall(side, gateway, observer, fresh || first ? undefined : done.signal).catch(
      (error: Error) => error,
    );
    if (!admitted && outcome instanceof ListenError && NO_ROOM.has(outcome.code)) {
      if (fresh) waiting.unshift(fresh);
      load.refusals.push(outcome.message);
      return false;
    }
    if (!admitted) throwIfFatal(outcome);
    if (outcome instanceof Error) load.faults.push(outcome.message);
    else if (outcome.gaps.length > 0) load.faults.push(describeMissing(outcome.gaps));
    if (fresh) {
      unplayed--;
      played(fresh, outcome);
    }
    return true;
  };

  const caller = async (index: number): Promise<void> => {
    await sleep(index * Math.min(MOST_APART_MS, RAMP_MS / calls));
    let admitted = await call(true);
    newCallers--;
    for (;;) {
      if (unplayed === 0 && newCallers === 0) done.abort();
      if (!admitted || done.signal.aborted) return;
      await sleep(REDIAL_MS);
      if (!done.signal.aborted) admitted = await call(false);
    }
  };

  await Promise.all(Array.from({ length: calls }, (_, index) => caller(index)));
  for (const side of waiting) played(side, new Error(load.refusals.at(-1)));
  return load;
}
