// A backend gets no session until it has passed a canary: a short decode, whose answer is known. The canary also finds
// the backend's profile, which says what kind of server it is, how many connections it takes, and its model's timing.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { resultsDue, samplesFor } from '../../contract/chunk-grid.js';
import { type EngineAnnouncement, engineAnnouncement, sherpaResult } from '../../protocol/sherpa.js';
import { type OfflineAnnouncement, offlineAnnouncement } from '../../protocol/sherpa-offline.js';
import { within } from '../../store/deadline.js';
import { languageFor } from '../languages.js';
import { BackendFault, type Connection, parseJson, withConnection } from '../wire/connection.js';
import { OFFLINE_FLAVOURS, STREAMING_FLAVOURS } from '../wire/flavours.js';
import { JobConnection } from '../wire/job-connection.js';
import { Probe, streamText } from './probe.js';
import type { CanarySpec, OfflineProfile, Profile, StreamingProfile } from './spec.js';
import { checkHeard, clipFor } from './spec.js';

const DEFAULT_TIMING = { chunkMs: 320, windowMs: 470, tailMs: 400, leadInMs: 320 } as const;
/** Enough that a model with another chunk length gives another number of results. */
const SILENT_CHUNKS = 6;
/** A model's first decode can be many times slower than the rest. */
const STREAMING_PATIENCE_MS = 4000;
const ADVICE = 'run `belay doctor` on it, and give the pool the chunkMs and windowMs that it prints';
/** A large model's first decode takes seconds, and it may wait behind another gateway's job. */
const OFFLINE_PATIENCE_MS = 30_000;

/** A streaming engine names no runtime. */
const streamingAnnouncement = engineAnnouncement.extend({ runtime: z.literal('streaming').default('streaming') });
const announcement = z.union([offlineAnnouncement, streamingAnnouncement]);

interface CanaryReport<Kind extends Profile = Profile> {
  readonly profile: Kind;
  readonly lagMs: number;
}

/** Proves that a backend decodes as its pool says, and learns the rest about it. Rejects with a `BackendFault`. */
export function runCanary(opening: Promise<Connection>, spec: CanarySpec, signal?: AbortSignal): Promise<CanaryReport> {
  const examine = async (connection: Connection): Promise<CanaryReport> => {
    const announced = announcementOf(connection);
    const runtime = spec.runtime(announced?.runtime);
    if (announced && announced.runtime !== runtime) {
      throw new BackendFault('broken', `its model is ${announced.runtime}, and its pool is ${runtime}`);
    }
    if (announced?.runtime === 'offline') return examineOffline(connection, spec, announced);
    return runtime === 'offline' ? examineOffline(connection, spec) : examineStreaming(connection, spec, announced);
  };
  return withConnection(opening, examine, signal);
}

/** Requires exactly the results that the pool's timing predicts, and then an answer to `Done`. */
export async function examineStreaming(
  connection: Connection,
  spec: CanarySpec,
  announced: EngineAnnouncement | undefined,
): Promise<CanaryReport<StreamingProfile>> {
  const { pool } = spec;
  if (announced && announced.sampleRate !== pool.sampleRate) {
    throw new BackendFault('broken', `its model takes ${announced.sampleRate} Hz: give its pool that sampleRate`);
  }
  const capacity = capacityOf(spec, announced);
  const clip = await clipFor(spec, announced?.model);
  const probe = new Probe(connection);

  const toSamples = (ms: number): number => Math.round((ms * pool.sampleRate) / 1000);
  const setting = (key: keyof typeof DEFAULT_TIMING): number =>
    toSamples(pool[key] ?? (announced ?? DEFAULT_TIMING)[key]);
  const grid = { chunk: setting('chunkMs'), window: setting('windowMs') };
  const [leadIn, tail] = [setting('leadInMs'), setting('tailMs')];

  const expected = clip ? Math.ceil((leadIn + clip.samples.length + tail) / grid.chunk) : SILENT_CHUNKS;
  const audio = new Int16Array(samplesFor(grid, expected));
  if (clip) audio.set(clip.samples, leadIn);
  // A stock offline server would take the audio for a request and overrun its buffer. It hangs up on so short a frame.
  probe.send(audio.subarray(0, 1));
  probe.send(audio.subarray(1));
  const complete = await probe.collect(expected, STREAMING_PATIENCE_MS).catch((fault: BackendFault) => {
    const mayBeOffline = !announced && fault.kind === 'died' && probe.results.length === 0;
    throw mayBeOffline
      ? new BackendFault('died', `${fault.message}: an offline server needs \`runtime: offline\``)
      : fault;
  });
  if (probe.results.length === 0) throw new BackendFault('stalled', `it decodes nothing. If it is healthy, ${ADVICE}`);
  const { lagMs } = probe;
  if (!complete || (await probe.collect(expected + 1, 30 + 2 * lagMs))) {
    const count = complete ? 'more' : probe.results.length;
    throw new BackendFault('broken', `it gave ${count} results where ${expected} were due: ${ADVICE}`);
  }

  const { closes } = await probe.finish(STREAMING_PATIENCE_MS, 100 + 2 * lagMs);
  checkHeard(clip, streamText(probe.results));

  // Of the stock servers, only the Python one ends a stream by closing the connection.
  const flavour = STREAMING_FLAVOURS[announced ? 'engine' : closes ? 'python' : 'cpp'];
  const statedMs = flavour.paddingMs === 'counted' ? pool.serverPaddingMs : flavour.paddingMs;
  const stated = statedMs === null ? undefined : toSamples(statedMs);
  const counted = (probe.results.length - resultsDue(grid, audio.length)) * grid.chunk;
  if (flavour.paddingMs === 'counted' && Math.abs((stated ?? counted) - counted) > grid.chunk) {
    throw new BackendFault(
      'broken',
      "its padding is not the pool's serverPaddingMs: leave that out, to have it counted",
    );
  }
  // The last of the counted results may be a reply to `Done` that decoded nothing, so it does not count as certain.
  const serverPadding = stated ?? Math.max(0, counted - grid.chunk);
  const wordTimes = probe.results.some(({ timestamps }) => timestamps !== undefined);
  const profile: StreamingProfile = {
    runtime: 'streaming',
    flavour,
    timing: { ...grid, leadIn, tail, serverPadding, wordTimes },
    countedPadding: stated ?? counted,
    capacity,
    announcement: connection.announcement,
    announced,
  };
  return { profile, lagMs };
}

/** Requires a result for the canary's clip, or for a second of silence. */
export async function examineOffline(
  connection: Connection,
  spec: CanarySpec,
  announced?: OfflineAnnouncement,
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

function capacityOf({ pool }: CanarySpec, announced: { maxActiveConnections: number } | undefined): number {
  const capacity = Math.min(pool.maxActiveConnections ?? Infinity, announced?.maxActiveConnections ?? Infinity);
  if (capacity !== Infinity) return capacity;
  throw new BackendFault('broken', 'a stock server announces no limit: give its pool a maxActiveConnections');
}

/** Undefined for a stock server. */
export function announcementOf(connection: Connection): z.infer<typeof announcement> | undefined {
  if (connection.announcement === undefined) return undefined;
  const announced = parseJson(announcement, connection.announcement);
  if (!announced) throw new BackendFault('broken', 'its announcement cannot be read: run the same version of Belay');
  return announced;
}
