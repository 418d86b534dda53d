import { isValidTraceId, trace } from '@opentelemetry/api';
import type { BelayError } from '../../protocol/errors.js';
import type { Measurements } from '../../protocol/requests.js';
import type { Session } from '../../session/session.js';
import type { Logger } from '../../telemetry/logger.js';
import type { RequestRecords } from '../../tenancy/request-records.js';
import { LineQuality } from '../observe/line-quality.js';
import type { GatewayMetrics } from '../observe/metrics.js';
import type { Services } from '../services.js';
import type { Admitted } from './admitted.js';
import { ChannelObserver, Counts } from './channel-observer.js';
import type { HeldRecognizers } from './recognizers.js';

/** Watches one request's channels, and writes its line in the log and its record when it ends. */
export class Observer {
  readonly log: Logger;
  readonly line: LineQuality;
  readonly #records: RequestRecords;
  readonly #metrics: GatewayMetrics;
  readonly #admitted: Admitted;
  readonly #openedAt = performance.now();
  readonly #counts = new Counts();
  readonly #channels: ChannelObserver[] = [];

  constructor({ log, metrics, tenancy }: Services, admitted: Admitted) {
    const { lease, pool, live } = admitted;
    this.log = log.child({ session: lease.sessionId, tenant: lease.principal.tenant, pool: lease.pool });
    this.line = new LineQuality(pool.config.sampleRate, live);
    this.#records = tenancy.requests;
    this.#metrics = metrics;
    this.#admitted = admitted;
  }

  channel(session: Session, recognizers: HeldRecognizers): ChannelObserver {
    const channel = new ChannelObserver(this.#metrics, this.#admitted, this.#counts, session, recognizers);
    this.#channels.push(channel);
    return channel;
  }

  /** `outcome` is `closed`, `disconnected` or an error's code. */
  ended(outcome: string, error: BelayError | null): void {
    const { live, lease, note, checkpoint, trace: context } = this.#admitted;
    const spanTraceId = trace.getSpanContext(context)?.traceId ?? '';
    const traceId = isValidTraceId(spanTraceId) ? spanTraceId : undefined;
    const kind = live ? 'live' : 'file';
    for (const channel of this.#channels) channel.ended();
    this.#metrics.ended.add(1, { pool: lease.pool, outcome });

    const measurements = this.#measurements();
    const { confidenceSum: _, ...counts } = this.#counts;
    const summary = {
      outcome,
      kind,
      key: lease.label.key,
      resumed: checkpoint !== null,
      backend: this.#channels[0]?.backend,
      traceId,
      wallSeconds: measurements.wall_seconds,
      audioSeconds: this.#channels.reduce((total, { audioSeconds }) => total + audioSeconds, 0),
      ...counts,
      ignored: note.ignored.length > 0 ? note.ignored : undefined,
    };
    this.log.info(summary, 'session ended');
    note.force(lease.limits.options);
    note.record = {
      ...note.opening(lease.principal),
      session_id: lease.sessionId,
      kind,
      pool: lease.pool,
      refused: false,
      outcome,
      error: outcome === error?.code ? error.message : null,
      trace_id: traceId ?? null,
      ...measurements,
    };
    this.#records.add(note.record);
  }

  #measurements(): Measurements {
    const { words, confidenceSum, slowestAnswerMs, failovers, truncated, gapSeconds } = this.#counts;
    return {
      wall_seconds: rounded((performance.now() - this.#openedAt) / 1000),
      audio_seconds: rounded(this.#channels.reduce((total, { ownAudioSeconds }) => total + ownAudioSeconds, 0)),
      words,
      confidence: words > 0 ? rounded(confidenceSum / words) : null,
      slowest_answer_ms: slowestAnswerMs,
      failovers,
      truncated,
      gap_seconds: rounded(gapSeconds),
      ...this.line.measurements,
    };
  }
}

const rounded = (value: number): number => Math.round(value * 1000) / 1000;
