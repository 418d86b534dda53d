import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeMs, type LoadReport, REPORT_SETTINGS, readReport } from '../../loadtest/k6.js';
import { log } from '../../loadtest/script.js';
import { eventually, type Images, type Namespace, replaceImage, TIMEOUT } from './namespace.js';

const CALLS = 20;
/** The test judges words and calls. It reports times, which depend on the cluster, and fails only on a hang. */
const PATIENT = { MAX_FINALIZE_MS: 5000, MAX_FIRST_INTERIM_MS: 10_000, MAX_GENERATOR_LAG_MS: 5000 };

export interface Load {
  readonly name: string;
  readonly pool: string;
  /** How long new calls keep starting. */
  readonly seconds: number;
  /** In place of the defaults, by the names in loadtest/README.md. */
  readonly settings?: Record<string, number>;
  readonly disturb?: () => Promise<void>;
}

/** Runs loadtest/job.yaml and demands every call. By default those are 20 of a minute each, with every word right. */
export async function underLoad(namespace: Namespace, images: Images, load: Load): Promise<LoadReport> {
  const job = `job/loadtest-${load.name}`;
  const settings = {
    ...REPORT_SETTINGS,
    ...PATIENT,
    CALLS,
    RUN_SECONDS: load.seconds,
    QUERY: `model=${load.pool}`,
    ...load.settings,
  };
  const literals = Object.entries(settings).map(([name, value]) => `${name}=${value}`);
  await namespace.applyOverlay('loadtest', {
    nameSuffix: `-${load.name}`,
    images: [replaceImage('belay', images.image), replaceImage('grafana/k6', images.k6Image)],
    configMapGenerator: [{ name: 'loadtest-settings', behavior: 'merge', literals }],
  });
  await namespace.kubectl('wait', job, '--for=jsonpath={.status.ready}=1', TIMEOUT);
  const loadEndsMs = Date.now() + load.seconds * 1000;

  // The callers join over the first ten seconds.
  await sleep(15_000);
  await load.disturb?.();
  const outlasted = Date.now() < loadEndsMs;

  const status = await eventually(async () => {
    const { status } = JSON.parse(await namespace.kubectl('get', job, '-ojson'));
    assert(status.succeeded || status.failed, `${job} is still running`);
    return status;
  }, load.seconds + 180);
  const output = await namespace.kubectl('logs', job, '--container=k6');
  const report = readReport(output);
  log(`  calls ${JSON.stringify(report.calls)}, words ${JSON.stringify(report.words)}`);
  log(`  finalize ${describeMs(report.finalizeMs)}; k6's own lag ${describeMs(report.generatorLagMs)}`);
  assert(
    status.succeeded,
    `k6 failed a threshold:\n${[...new Set(output.match(/(\{"outcome"|thresholds on).*$/gm))].join('\n')}`,
  );
  assert(outlasted, 'the load ended before the disturbances did: raise --patience');
  return report;
}
