// How many calls an offline engine takes. It must assume that a new caller talks most of the time. Most do not, so the
// time that its present calls leave unused makes room for more.
import type { CorePlan } from '../cores.js';

/** Seconds of audio decoded for each second of a talkative call: speech, its margins, speculation and second hearings. */
const DECODED_PER_CALL = 0.8;
/** The load that the limit aims at. The scheduler has callers refused sooner if they cost more than is assumed here. */
const FULL_LOAD = 0.8;
/** A quiet caller may begin to talk, so each counts as at least this part of a talkative one. */
const LEAST_PART = 0.5;
/** However small the model, a core takes no more than 64 talkative calls. */
const LEAST_CORES_PER_CALL = FULL_LOAD / 64;

/** What the engine did in its last load window. */
export interface RecentWork {
  /** How many connections it had, on average, of those that are still open. */
  readonly meanCalls: number;
  readonly load: number;
  /** The part of the load that is voice vectors, which only some calls ask for. */
  readonly voiceLoad: number;
}

/** `coresPerSpeaker`: what one caller who never stopped talking would use. A file can always fill every core. */
export function callLimit({ cores, jobsAtOnce }: CorePlan, coresPerSpeaker: number, recent: RecentWork): number {
  const { meanCalls, load, voiceLoad } = recent;
  const loadPerCall = Math.max(DECODED_PER_CALL * coresPerSpeaker, LEAST_CORES_PER_CALL) / cores;
  const talkative = (FULL_LOAD - voiceLoad) / loadPerCall;
  const countAs = Math.max(LEAST_PART * meanCalls, (load - voiceLoad) / loadPerCall);
  const spare = Math.max(0, meanCalls - countAs);
  return Math.max(jobsAtOnce + 1, Math.floor(talkative + spare));
}

/** The highest that `callLimit` gets while the engine keeps to it. */
export function highestCallLimit(plan: CorePlan, coresPerSpeaker: number): number {
  return Math.ceil((callLimit(plan, coresPerSpeaker, { meanCalls: 0, load: 0, voiceLoad: 0 }) + 1) / LEAST_PART);
}
