// What operators learn of a request: metrics and spans while it runs, and a log line and a record when it ends. All
// of it is made from the events that the client gets, and none of it holds a word's text (G11).
import { isValidTraceId, trace } from '@opentelemetry/api';
import type { BelayError } from '../../protocol/errors.js';
import type { Final, SessionEvent } from '../../session/events.js';
import type { Logger } from '../../telemetry/logger.js';
import type { Services } from '../services.js';
import type { Admitted } from '../streams/admission.js';
import type { Channel } from '../streams/channel.js';
import { LineQuality } from './line-quality.js';

const rounded = (value: number): number => Math.round(value * 1000) / 1000;

export class RequestObserver {
  readonly log: Logger;
  readonly line: LineQuality;
  /** Over all of the channels. */
  readonly counts = {
    words: 0,
    legs: 0,
    finalizes: 0,
    truncated: 0,
    failovers: 0,
    gapSeconds: 0,
    slowestFinalizeMs: 0,
    slowestAnswerMs: 0,
  };
  readonly #services: Services;
  readonly #admitted: Admitted;
  readonly #channels: readonly Channel[];
  readonly #labels: { readonly pool: string };
  readonly #openedAt = performance.now();
  /** Not zero after a resume. */
  readonly #meteredAtStart: number;
  #meteredInMetrics: number;
  #confidenceSum = 0;

  constructor(services: Services, admitted: Admitted, channels: readonly Channel[]) {
    const { lease, pool, policy } = admitted;
    this.log = services.log.child({ session: lease.sessionId, tenant: lease.principal.tenant, pool: lease.pool });
    this.line = new LineQuality(pool.config.sampleRate, policy.clientPaced);
    this.#services = services;
    this.#admitted = admitted;
    this.#channels = channels;
    this.#labels = { pool: lease.pool };
    this.#meteredAtStart = this.#meteredInMetrics = this.meteredSeconds;
  }

  /** The audio to bill, of all channels and since the session first began. */
  get meteredSeconds(): number {
    return this.#seconds(this.#channels.reduce((total, { session }) => total + session.meteredSamples, 0));
  }

  event(event: SessionEvent, { session, spans }: Channel): void {
    const { metrics } = this.#services;
    if (event.type === 'final') {
      spans.answered(event);
      this.#final(event);
    } else if (event.type === 'interim' && this.#admitted.policy.urgent) {
      metrics.partialLag.record(this.#seconds(session.backlogSamples), this.#labels);
    } else if (event.type === 'speculation') {
      metrics.speculations.add(1, { ...this.#labels, outcome: event.outcome });
    } else if (event.type === 'failover') {
      this.counts.failovers++;
      metrics.failovers.add(1, { ...this.#labels, cause: event.cause });
      spans.failedOver(event, this.#seconds(event.replaySamples));
    }
  }

  /** `outcome` is `closed`, `disconnected` or an error's code. */
  ended(outcome: string, error: BelayError | null): void {
    const { policy, lease, note, checkpoint, trace: context } = this.#admitted;
    const { counts, meteredSeconds } = this;
    const spanTraceId = trace.getSpanContext(context)?.traceId ?? '';
    const traceId = isValidTraceId(spanTraceId) ? spanTraceId : undefined;
    const wallSeconds = rounded((performance.now() - this.#openedAt) / 1000);
    this.#meter();
    for (const { spans } of this.#channels) spans.abandon();
    this.#services.metrics.ended.add(1, { ...this.#labels, outcome });

    const summary = {
      outcome,
      kind: policy.kind,
      key: lease.label.key,
      resumed: checkpoint !== null,
      backend: this.#channels[0]?.recognizers.own.backend,
      traceId,
      wallSeconds,
      audioSeconds: meteredSeconds,
      ...counts,
      ignored: note.ignored.length > 0 ? note.ignored : undefined,
    };
    this.log.info(summary, 'session ended');
    note.force(lease.limits.options);
    const record = note.end(lease.principal, {
      session_id: lease.sessionId,
      kind: policy.kind,
      pool: lease.pool,
      refused: false,
      outcome,
      error: outcome === error?.code ? error.message : null,
      trace_id: traceId ?? null,
      wall_seconds: wallSeconds,
      audio_seconds: rounded(meteredSeconds - this.#meteredAtStart),
      words: counts.words,
      confidence: counts.words > 0 ? rounded(this.#confidenceSum / counts.words) : null,
      slowest_answer_ms: counts.slowestAnswerMs,
      failovers: counts.failovers,
      truncated: counts.truncated,
      gap_seconds: rounded(counts.gapSeconds),
      ...this.line.measurements,
    });
    this.#services.tenancy.requests.add(record);
  }

  #final({ cause, timing, gaps, words, truncated, source, end }: Final): void {
    const { metrics } = this.#services;
    const { counts } = this;
    this.#meter();
    if (words.length > 0) metrics.finals.add(1, { ...this.#labels, source });
    counts.words += words.length;
    for (const { confidence } of words) this.#confidenceSum += confidence;
    const latencyMs = timing ? timing.answeredAt - timing.requestedAt : 0;
    counts.slowestAnswerMs = Math.max(counts.slowestAnswerMs, Math.round(latencyMs));
    if (cause === 'endpoint' && this.#admitted.policy.urgent) metrics.endpoint.record(latencyMs / 1000, this.#labels);
    if (cause === 'finalize') {
      counts.finalizes++;
      counts.slowestFinalizeMs = Math.max(counts.slowestFinalizeMs, Math.round(latencyMs));
      // A Finalize before any audio only fetches a checkpoint, and would make latency look lower.
      if (end > 0) metrics.finalize.record(latencyMs / 1000, this.#labels);
    }
    if (truncated) {
      counts.truncated++;
      metrics.truncated.add(1, this.#labels);
    }
    for (const gap of gaps) {
      counts.gapSeconds += this.#seconds(gap.end - gap.start);
      metrics.gaps.add(this.#seconds(gap.end - gap.start), this.#labels);
    }
  }

  #meter(): void {
    const { meteredSeconds } = this;
    if (meteredSeconds <= this.#meteredInMetrics) return;
    this.#services.metrics.audio.add(meteredSeconds - this.#meteredInMetrics, this.#labels);
    this.#meteredInMetrics = meteredSeconds;
  }

  #seconds(samples: number): number {
    return samples / this.#admitted.pool.config.sampleRate;
  }
}
