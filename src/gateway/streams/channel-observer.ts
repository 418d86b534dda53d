import type { Final, SessionEvent } from '../../session/events.js';
import type { Session } from '../../session/session.js';
import type { GatewayMetrics } from '../observe/metrics.js';
import { SessionSpans, spanAttributes } from '../observe/session-traces.js';
import type { Admitted } from './admitted.js';
import type { HeldRecognizers } from './recognizers.js';

/** A request's totals, over all of its channels. */
export class Counts {
  words = 0;
  legs = 0;
  finalizes = 0;
  truncated = 0;
  failovers = 0;
  gapSeconds = 0;
  slowestFinalizeMs = 0;
  slowestAnswerMs = 0;
  confidenceSum = 0;
}

/** Turns one channel's events into metrics, spans and counts. It reads no word's text (G11). */
export class ChannelObserver {
  readonly spans: SessionSpans;
  readonly #metrics: GatewayMetrics;
  readonly #admitted: Admitted;
  readonly #session: Session;
  readonly #recognizers: HeldRecognizers;
  readonly #labels: { readonly pool: string };
  readonly #counts: Counts;
  readonly #meteredAtStart: number;
  #meteredSamples: number;

  constructor(
    metrics: GatewayMetrics,
    admitted: Admitted,
    counts: Counts,
    session: Session,
    recognizers: HeldRecognizers,
  ) {
    const { lease } = admitted;
    this.spans = new SessionSpans(admitted.trace, () => spanAttributes(lease, recognizers.backend));
    this.#metrics = metrics;
    this.#admitted = admitted;
    this.#counts = counts;
    this.#session = session;
    this.#recognizers = recognizers;
    this.#labels = { pool: lease.pool };
    this.#meteredAtStart = session.meteredSamples;
    this.#meteredSamples = session.meteredSamples;
  }

  get backend(): string {
    return this.#recognizers.backend;
  }

  get audioSeconds(): number {
    return this.#seconds(this.#session.meteredSamples);
  }

  /** Less what came before a resume. */
  get ownAudioSeconds(): number {
    return this.#seconds(this.#session.meteredSamples - this.#meteredAtStart);
  }

  legOpened(): void {
    this.#counts.legs++;
  }

  event(event: SessionEvent): void {
    if (event.type === 'final') this.#final(event);
    else if (event.type === 'interim' && this.#admitted.live) {
      this.#metrics.partialLag.record(this.#seconds(this.#session.backlogSamples), this.#labels);
    } else if (event.type === 'guess') this.#metrics.guesses.add(1, { ...this.#labels, outcome: event.outcome });
    else if (event.type === 'failover') {
      this.#counts.failovers++;
      this.#metrics.failovers.add(1, { ...this.#labels, cause: event.cause });
      this.spans.failedOver(event, this.#seconds(event.replaySamples));
    }
  }

  ended(): void {
    this.#meter();
    this.spans.abandon();
  }

  #final(final: Final): void {
    const { cause, timing, gaps, words, truncated } = final;
    const counts = this.#counts;
    this.#meter();
    this.spans.answered(final);
    if (words.length > 0) this.#metrics.finals.add(1, { ...this.#labels, source: final.source });
    counts.words += words.length;
    for (const { confidence } of words) counts.confidenceSum += confidence;
    const latencyMs = timing ? timing.answeredAt - timing.requestedAt : 0;
    counts.slowestAnswerMs = Math.max(counts.slowestAnswerMs, Math.round(latencyMs));
    if (cause === 'finalize') {
      counts.finalizes++;
      counts.slowestFinalizeMs = Math.max(counts.slowestFinalizeMs, Math.round(latencyMs));
      // One before any audio only fetches a checkpoint, and would lower the figure.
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
