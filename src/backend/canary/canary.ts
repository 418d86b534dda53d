// A backend gets no session until it has passed a canary: a short decode, whose answer is known. The canary also finds
// the backend's profile, which says what kind of server it is, how many connections it takes, and its model's timing.
// `measure.ts` finds that timing by trial, for `belay doctor`.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { engineAnnouncement } from '../../protocol/sherpa.js';
import { offlineAnnouncement } from '../../protocol/sherpa-offline.js';
import { BackendFault, type Connection, parseJson, withConnection } from '../wire/connection.js';
import { examineOffline } from './examine-offline.js';
import { examineStreaming } from './examine-streaming.js';
import type { Profile } from './spec.js';
import { type CanaryReport, type CanarySpec, capacityOf } from './spec.js';

/** A streaming engine names no runtime. */
const streamingAnnouncement = engineAnnouncement.extend({ runtime: z.literal('streaming').default('streaming') });
const announcement = z.union([offlineAnnouncement, streamingAnnouncement]);

/** Proves that a backend decodes as its pool says, and learns the rest about it. Rejects with a `BackendFault`. */
export function runCanary(opening: Promise<Connection>, spec: CanarySpec, signal?: AbortSignal): Promise<CanaryReport> {
  return withConnection(opening, (connection) => examine(connection, spec), signal);
}

async function examine(connection: Connection, spec: CanarySpec): Promise<CanaryReport> {
  const announced = announcementOf(connection);
  const runtime = spec.runtime(announced?.runtime);
  if (announced && announced.runtime !== runtime) {
    throw new BackendFault('broken', `its model is ${announced.runtime}, and its pool is ${runtime}`);
  }
  if (announced?.runtime === 'streaming') return examineStreaming(connection, spec, announced);
  if (runtime === 'offline') return examineOffline(connection, spec, announced);
  return examineStreaming(connection, spec, undefined);
}

/** The profile of an engine whose new announcement differs only in its share of its machine. Otherwise undefined. */
export function resized(profile: Profile | undefined, connection: Connection, spec: CanarySpec): Profile | undefined {
  const [before, now] = [profile, connection].map((said) => parseJson(offlineAnnouncement, said?.announcement ?? ''));
  if (profile?.runtime !== 'offline' || !now?.jobsAtOnce) return undefined;
  const { maxActiveConnections, jobsAtOnce } = now;
  if (!isDeepStrictEqual({ ...before, maxActiveConnections, jobsAtOnce }, now)) return undefined;
  return { ...profile, announcement: connection.announcement, capacity: capacityOf(spec, now), jobsAtOnce };
}

/** Undefined for a stock server. */
export function announcementOf(connection: Connection): z.infer<typeof announcement> | undefined {
  if (connection.announcement === undefined) return undefined;
  const announced = parseJson(announcement, connection.announcement);
  if (!announced) throw new BackendFault('broken', 'its announcement cannot be read: run the same version of Belay');
  return announced;
}
