// A backend gets no session until it has passed a canary: a short decode, whose answer is known. The canary also finds
// the backend's profile, which says what kind of server it is, how many connections it takes, and its model's timing.
// `measure.ts` finds that timing by trial, for `belay doctor`.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { engineAnnouncement, sherpaResult } from '../../protocol/sherpa.js';
import { type OfflineAnnouncement, offlineAnnouncement } from '../../protocol/sherpa-offline.js';
import { within } from '../../store/deadline.js';
import { languageFor } from '../languages.js';
import { BackendFault, type Connection, parseJson, withConnection } from '../wire/connection.js';
import { OFFLINE_FLAVOURS } from '../wire/flavours.js';
import { JobConnection } from '../wire/job-connection.js';
import { examineStreaming } from './examine-streaming.js';
import {
  type CanaryReport,
  type CanarySpec,
  capacityOf,
  checkHeard,
  clipFor,
  type OfflineProfile,
  type Profile,
} from './spec.js';

/** A large model's first decode takes seconds, and it may wait behind another gateway's job. */
const OFFLINE_PATIENCE_MS = 30_000;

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

/** Requires a result for the canary's clip, or for a second of silence. */
export async function examineOffline(
  connection: Connection,
  spec: CanarySpec,
  announced: OfflineAnnouncement | undefined,
): Promise<CanaryReport<OfflineProfile> & { readonly text: string }> {
  const { pool } = spec;
  const clip = await clipFor(spec, announced?.model);
  const capacity = capacityOf(spec, announced);
  const samples = clip?.samples ?? new Int16Array(pool.sampleRate);
  const language = clip?.bundled ? 'en' : languageFor(undefined, pool.languages);
  const options = announced && { priority: 'answer' as const, language };
  const sentAtMs = performance.now();
  const reply = await within(
    OFFLINE_PATIENCE_MS,
    new JobConnection(connection).request(samples, pool.sampleRate, options),
  );
  if (reply === undefined) throw new BackendFault('stalled', 'it decodes nothing');
  if (reply instanceof BackendFault) throw reply;

  // Of the stock servers, the C++ one answers in JSON, and the Python one with the bare text.
  const flavour = OFFLINE_FLAVOURS[announced ? 'engine' : reply.startsWith('{') ? 'cpp' : 'python'];
  const result = flavour.parse(reply);
  if (!result) throw new BackendFault('broken', 'it sent something that is not a result');
  if (!announced && parseJson(sherpaResult, reply)?.segment !== undefined) {
    throw new BackendFault('broken', 'it is a streaming server, and its pool is offline');
  }
  if (result.error !== undefined) throw new BackendFault('broken', `it cannot decode the canary: ${result.error}`);
  checkHeard(clip, result.text);

  const profile = { runtime: 'offline', flavour, capacity, announced, announcement: connection.announcement } as const;
  return { profile, lagMs: performance.now() - sentAtMs, text: result.text.trim() };
}

/** The profile of an engine whose new announcement differs only in its share of its machine. Otherwise undefined. */
export function resized(profile: Profile | undefined, connection: Connection, spec: CanarySpec): Profile | undefined {
  const announced = parseJson(offlineAnnouncement, connection.announcement ?? '');
  if (profile?.runtime !== 'offline' || !announced?.jobsAtOnce) return undefined;
  const { maxActiveConnections, jobsAtOnce } = announced;
  if (!isDeepStrictEqual({ ...profile.announced, maxActiveConnections, jobsAtOnce }, announced)) return undefined;
  return { ...profile, announced, announcement: connection.announcement, capacity: capacityOf(spec, announced) };
}

/** Undefined for a stock server. */
export function announcementOf(connection: Connection): z.infer<typeof announcement> | undefined {
  if (connection.announcement === undefined) return undefined;
  const announced = parseJson(announcement, connection.announcement);
  if (!announced) throw new BackendFault('broken', 'its announcement cannot be read: run the same version of Belay');
  return announced;
}
