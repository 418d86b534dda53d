// Runs finalize.js, and reads what it reports.
import { fileURLToPath } from 'node:url';
import { Process } from '../test/support/processes.js';

export const SCRIPT = fileURLToPath(new URL('finalize.js', import.meta.url));

export interface Percentiles {
  readonly count: number;
  readonly p50: number;
  readonly p95: number;
  readonly p99: number;
  readonly max: number;
}

/** A call that went wrong. */
export interface Incident {
  readonly outcome: 'calls_dropped' | 'calls_refused' | 'word_errors';
  readonly reason: string;
  readonly url: string;
  readonly atMs: number;
  readonly sentSeconds: number;
  /** Only for `word_errors`. */
  readonly words?: Omit<LoadReport['words'], 'said'>;
}

export interface LoadReport {
  readonly calls: { readonly completed: number; readonly dropped: number; readonly refused: number };
  readonly words: { readonly said: number; readonly lost: number; readonly extra: number; readonly wrong: number };
  /** Of the completed calls. */
  readonly audioSeconds: number;
  readonly finalizeMs: Percentiles;
  readonly generatorLagMs: Percentiles;
  readonly incidents: readonly Incident[];
}

/** Makes k6 print what `readReport` needs, on one stream: a pod's log would interleave two. */
export const REPORT_SETTINGS = { K6_SUMMARY_EXPORT: 'stdout', K6_LOG_OUTPUT: 'stdout', K6_LOG_FORMAT: 'raw' };

export function readReport(output: string): LoadReport {
  const summary = /^\{\n.*?^\}/ms.exec(output)?.[0];
  if (!summary) throw new Error(`k6 gave no summary:\n${output}`);
  const { metrics } = JSON.parse(summary);
  const count = (name: string): number => metrics[name]?.count ?? 0;
  const percentiles = (name: string): Percentiles => {
    const { med, 'p(95)': p95, 'p(99)': p99, max } = metrics[name] ?? {};
    return { count: count(name), p50: med, p95, p99, max };
  };
  return {
    calls: { completed: count('calls_completed'), dropped: count('calls_dropped'), refused: count('calls_refused') },
    words: {
      said: count('words_said'),
      lost: count('words_lost'),
      extra: count('words_extra'),
      wrong: count('words_wrong'),
    },
    audioSeconds: count('audio_seconds'),
    finalizeMs: percentiles('finalize_ms'),
    generatorLagMs: percentiles('generator_lag_ms'),
    incidents: (output.match(/^\{"outcome".*$/gm) ?? []).map((line) => JSON.parse(line)),
  };
}

/** Leaves the judging to the caller. */
export async function runLoad(settings: Record<string, string | number>): Promise<LoadReport> {
  const flags = Object.entries(settings).map(([name, value]) => `--env=${name}=${value}`);
  const k6 = new Process('k6', ['run', '--quiet', '--no-thresholds', '--address=', ...flags, SCRIPT], {
    env: { ...REPORT_SETTINGS, K6_NO_USAGE_REPORT: 'true' },
  });
  await k6.exited;
  return readReport(`${k6.stdout}\n${k6.stderr}`);
}

export const describeMs = ({ p50, p95, p99, max, count }: Percentiles): string =>
  `p50 ${Math.round(p50)}, p95 ${Math.round(p95)}, p99 ${Math.round(p99)}, max ${Math.round(max)} ms of ${count}`;
