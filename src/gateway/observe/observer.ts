import { isValidTraceId, trace } from '@opentelemetry/api';
import type { Seat } from '../../backend/seat.js';
import type { Final, SessionEvent } from '../../session/events.js';
import type { Session } from '../../session/session.js';
import type { Logger } from '../../telemetry/logger.js';
import type { Services } from '../services.js';
import type { Admitted } from '../streams/stream.js';
import type { GatewayMetrics } from './metrics.js';
import { SessionSpans, spanAttributes } from './session-traces.js';

/** Turns one session's events into metrics, spans and its line in the log. It reads no word's text (G11). */
export class Observer {
  readonly log: Logger;
  readonly spans: SessionSpans;
  readonly #metrics: GatewayMetrics;
  readonly #admitted: Admitted;
  readonly #session: Session;
  readonly #seat: Seat;
  readonly #labels: { readonly pool: string };
  readonly #openedAt = performance.now();
  readonly #counts = {
    words: 0,
    legs: 0,
    finalizes: 0,
    truncated: 0,
    failovers: 0,
    gapSeconds: 0,
    slowestFinalizeMs: 0,
  };
  #meteredSamples: number;

  constructor({ log, metrics }: Services, admitted: Admitted, session: Session, seat: Seat) {
    const { lease } = admitted;
    this.log = log.child({ session: lease.sessionId, tenant: lease.principal.tenant, pool: lease.pool });
    this.spans = new SessionSpans(admitted.trace, () => spanAttributes(lease, seat.backend));
    this.#metrics = metrics;
    this.#admitted = admitted;
    this.#session = session;
    this.#seat = seat;
    this.#labels = { pool: lease.pool };
    this.#meteredSamples = session.meteredSamples;
  }

  legOpened(): void {
    this.#counts.legs++;
  }

  event(event: SessionEvent): void {
    if (event.type === 'final') this.#final(event);
    else if (event.type === 'interim' && this.#admitted.live) {
      this.#metrics.partialLag.record(this.#seconds(this.#session.backlogSamples), this.#labels);
    } else if (event.type === 'failover') {
      this.#counts.failovers++;
      this.#metrics.failovers.add(1, { ...this.#labels, cause: event.cause });
      this.spans.failedOver(event, this.#seconds(event.replaySamples));
    }
  }

  /** `outcome` is `closed`, `disconnected` or an error's code. */
  ended(outcome: string): void {
    const { live, checkpoint, trace: context } = this.#admitted;
    const traceId = trace.getSpanContext(context)?.traceId ?? '';
    this.#meter();
    this.spans.abandon();
    this.#metrics.ended.add(1, { ...this.#labels, outcome });
    const summary = {
      outcome,
      kind: live ? 'live' : 'file',
      resumed: checkpoint !== null,
      backend: this.#seat.backend,
      traceId: isValidTraceId(traceId) ? traceId : undefined,
      wallSeconds: Math.round(performance.now() - this.#openedAt) / 1000,
      audioSeconds: this.#seconds(this.#session.meteredSamples),
      ...this.#counts,
    };
    this.log.info(summary, 'session ended');
  }

  #final(final: Final): void {
    const { cause, timing, gaps, words, truncated } = final;
    const counts = this.#counts;
    this.#meter();
    this.spans.answered(final);
    counts.words += words.length;
    const latencyMs = timing ? timing.answeredAt - timing.requestedAt : 0;
    if (cause === 'finalize') {
      counts.finalizes++;
      counts.slowestFinalizeMs = Math.max(counts.slowestFinalizeMs, Math.round(latencyMs));
      // One before any audio only fetches a checkpoint, and would flatter the figure.
      if (final.end > 0) this.#metrics.finalize.record(latencyMs / 1000, this.#labels);
    } else if (cause === 'endpoint' && this.#admitted.live)
      this.#metrics.endpoint.record(latencyMs / 1000, this.#labels);
    if (truncated) {
      counts.truncated++;
      this.#metrics.truncated.add(1, this.#labels);
    }
    for (const { start, end } of gaps) {
      counts.gapSeconds += this.#seconds(end - start);
      this.#metrics.gaps.add(this.#seconds(end - start), this.#labels);
    }
  }

  #meter(): void {
    const added = this.#session.meteredSamples - this.#meteredSamples;
    if (added <= 0) return;
    this.#meteredSamples += added;
    this.#metrics.audio.add(this.#seconds(added), this.#labels);
  }

  #seconds(samples: number): number {
    return samples / this.#admitted.pool.config.sampleRate;
  }
}
