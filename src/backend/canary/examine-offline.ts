import { sherpaResult } from '../../protocol/sherpa.js';
import type { OfflineAnnouncement } from '../../protocol/sherpa-offline.js';
import { within } from '../../store/deadline.js';
import { languageFor } from '../languages.js';
import type { Connection } from '../wire/connection.js';
import { BackendFault, parseJson } from '../wire/connection.js';
import { offlineFlavour } from '../wire/flavours.js';
import { JobConnection } from '../wire/job-connection.js';
import type { OfflineProfile } from './spec.js';
import { type CanaryReport, type CanarySpec, capacityOf, checkHeard, clipFor } from './spec.js';

/** A stock server may be running Whisper, which drops audio past 29.5 s. */
export const STOCK_MAX_JOB_MS = 28_000;
/** A large model's first decode takes seconds, and it may wait behind another gateway's job. */
const PATIENCE_MS = 30_000;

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
  const reply = await within(PATIENCE_MS, new JobConnection(connection).request(samples, pool.sampleRate, options));
  if (reply === undefined) throw new BackendFault('stalled', 'it decodes nothing');
  if (reply instanceof BackendFault) throw reply;

  const flavour = offlineFlavour(announced !== undefined, reply);
  const result = flavour.parse(reply);
  if (!result) throw new BackendFault('broken', 'it sent something that is not a result');
  if (!announced && parseJson(sherpaResult, reply)?.segment !== undefined) {
    throw new BackendFault('broken', 'it is a streaming server, and its pool is offline');
  }
  if (result.error !== undefined) throw new BackendFault('broken', `it cannot decode the canary: ${result.error}`);
  checkHeard(clip, result.text);

  const profile: OfflineProfile = {
    runtime: 'offline',
    flavour,
    capacity,
    announcement: connection.announcement,
    model: announced,
    capitalsOnly: announced?.capitalsOnly,
    maxJobMs: announced?.maxJobMs ?? STOCK_MAX_JOB_MS,
    jobsAtOnce: announced?.jobsAtOnce ?? 1,
    timed: announced?.timed,
    languages: announced?.languages ?? undefined,
    translates: announced?.translates ?? false,
    takesContext: announced?.takesContext ?? false,
    speakerModel: announced?.speakerModel,
  };
  return { profile, lagMs: performance.now() - sentAtMs, text: result.text.trim() };
}
