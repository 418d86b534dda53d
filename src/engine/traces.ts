import { type Attributes, INVALID_SPAN_CONTEXT, ROOT_CONTEXT, type Span, SpanKind, trace } from '@opentelemetry/api';
import { contextFromTraceparent } from '../telemetry/telemetry.js';

const tracer = trace.getTracer('belay-engine');

/** One call of the decoding process. Times are from `performance.now()`. */
export interface BatchRun {
  readonly startedAt: number;
  readonly endedAt: number;
  readonly size: number;
}

/** The engine continues traces and starts none: alone, its spans say nothing that its metrics do not. */
export function continueTrace(name: string, traceparent: string | undefined): Span {
  const parent = contextFromTraceparent(traceparent);
  if (!trace.getSpanContext(parent)) return trace.wrapSpanContext(INVALID_SPAN_CONTEXT);
  return tracer.startSpan(name, { kind: SpanKind.SERVER }, parent);
}

/** Runs from when someone begins to wait to the result that they wait for, split into queueing and decoding. */
export class DecodeSpan {
  readonly #span: Span;
  #accountedUntil = performance.now();
  #queueMs = 0;
  #decodeMs = 0;
  #chunks = 0;

  constructor(name: string, traceparent: string | undefined) {
    this.#span = continueTrace(name, traceparent);
  }

  /** `detailed`: with child spans, which a long backlog would have by the thousand. */
  decoded({ startedAt, endedAt, size }: BatchRun, detailed: boolean): void {
    if (!this.#span.isRecording()) return;
    // The chunk may have been in the decoder already when the wait began.
    const decodeFrom = Math.max(startedAt, this.#accountedUntil);
    if (detailed) {
      const parent = trace.setSpan(ROOT_CONTEXT, this.#span);
      tracer.startSpan('belay.engine.queue', { startTime: this.#accountedUntil }, parent).end(decodeFrom);
      const attributes = { 'belay.batch_size': size };
      tracer.startSpan('belay.engine.decode', { startTime: decodeFrom, attributes }, parent).end(endedAt);
    }
    this.#queueMs += decodeFrom - this.#accountedUntil;
    this.#decodeMs += endedAt - decodeFrom;
    this.#chunks++;
    this.#accountedUntil = endedAt;
  }

  end(attributes: Attributes = {}): void {
    this.#span
      .setAttributes({
        ...attributes,
        'belay.chunks': this.#chunks,
        'belay.queue_ms': this.#queueMs,
        'belay.decode_ms': this.#decodeMs,
      })
      .end();
  }
}
