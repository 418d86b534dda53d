import type { RequestRecord } from '../../protocol/requests.js';
import type { Columns } from './table.js';

const SLOW_MS = 1000;
/** Speech on a working line peaks some 30 dB above this. */
const QUIET_PEAK_DBFS = -35;
const CLIPPED_FRACTION = 0.005;

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

/** What someone who is answering a complaint should look at first. */
function remarks(record: RequestRecord): string {
  const { slowest_answer_ms: slowestMs = 0, failovers, gap_seconds, stalls, peak_dbfs, clipped = 0 } = record;
  const found = [
    record.error,
    record.callback === 'abandoned' && 'callback given up',
    record.kind === 'live' && slowestMs >= SLOW_MS && `slow answer (${seconds(slowestMs)})`,
    failovers && `engine failed (${failovers}x)`,
    gap_seconds && `audio lost (${seconds(gap_seconds * 1000)})`,
    stalls && `client stalled (${seconds(record.longest_stall_ms ?? 0)})`,
    (peak_dbfs ?? 0) < QUIET_PEAK_DBFS && 'quiet line',
    clipped >= CLIPPED_FRACTION && 'clipping',
  ];
  return found.filter(Boolean).join(', ');
}

export const REQUEST_COLUMNS: Columns<RequestRecord> = {
  'STARTED (UTC)': ({ started }) => started.slice(0, 19).replace('T', ' '),
  ID: ({ id }) => id,
  TENANT: ({ tenant }) => tenant,
  TAGS: ({ tags }) => tags,
  KIND: ({ kind }) => kind,
  OUTCOME: ({ outcome }) => outcome,
  'AUDIO S': ({ audio_seconds }) => audio_seconds && Math.round(audio_seconds * 10) / 10,
  WORDS: ({ words }) => words,
  'SLOWEST MS': ({ slowest_answer_ms }) => slowest_answer_ms,
  DBFS: ({ level_dbfs }) => level_dbfs && Math.round(level_dbfs),
  REMARKS: remarks,
};
