import { type Attributes, type Context, type Span, SpanStatusCode, trace } from '@opentelemetry/api';
import type { WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/leg.js';
import type { Failover, Final } from '../../session/events.js';
import { traceparentOf } from '../../telemetry/telemetry.js';
import type { Lease } from '../../tenancy/leases.js';

export const tracer = trace.getTracer('belay-gateway');

export const spanAttributes = ({ sessionId, principal, pool }: Lease, backend = 'none'): Attributes => ({
  'belay.session': sessionId,
  'belay.tenant': principal.tenant,
  'belay.pool': pool,
  'belay.backend': backend,
});

/**
 * A session's spans. Each is short and is made from an event's own timings, so a crash loses little and the session
 * core needs no tracer. Only the span of an awaited answer starts early, because the engine continues it.
 */
export class SessionSpans {
  readonly #parent: Context;
  readonly #attributes: () => Attributes;
  #openAnswer: { readonly requestedAt: WallMs; readonly span: Span } | null = null;

  constructor(parent: Context, attributes: () => Attributes) {
    this.#parent = parent;
    this.#attributes = attributes;
  }

  /** For the backend that works on this answer or, with none awaited, for one that opens a leg. */
  traceparent(request?: CutRequest): string | undefined {
    return traceparentOf(request ? trace.setSpan(this.#parent, this.#spanOf(request)) : this.#parent);
  }

  answered({ cause, timing, truncated }: Final): void {
    if (!timing || cause === 'length' || cause === 'silence') return;
    const { requestedAt, activeAt, connectedAt, answeredAt } = timing;
    const span = this.#spanOf({ cause, requestedAt });
    this.#openAnswer = null;
    if (!span.isRecording()) return;
    const attributes = this.#attributes();
    const context = trace.setSpan(this.#parent, span);
    const step = (name: string, startTime: WallMs, endTime: WallMs): void =>
      tracer.startSpan(`belay.finalize.${name}`, { startTime, attributes }, context).end(endTime);
    if (cause !== 'endpoint') {
      step('wait', requestedAt, activeAt);
      step('connect', activeAt, connectedAt);
      step('decode', connectedAt, answeredAt);
    }
    if (truncated) span.setStatus({ code: SpanStatusCode.ERROR, message: 'truncated' });
    span.setAttributes({ ...attributes, 'belay.cause': cause }).end(answeredAt);
  }

  failedOver({ cause, failedAt, recoveredAt }: Failover, replaySeconds: number): void {
    const attributes = { ...this.#attributes(), 'belay.cause': cause, 'belay.replay_seconds': replaySeconds };
    tracer.startSpan('belay.failover', { startTime: failedAt, attributes }, this.#parent).end(recoveredAt);
  }

  /** Ends the span of an answer that will not come: the session is over, or a `Finalize` absorbed its endpoint. */
  abandon(): void {
    this.#openAnswer?.span.setAttributes({ ...this.#attributes(), 'belay.abandoned': true }).end();
    this.#openAnswer = null;
  }

  #spanOf({ cause, requestedAt }: Pick<CutRequest, 'cause' | 'requestedAt'>): Span {
    if (this.#openAnswer?.requestedAt === requestedAt) return this.#openAnswer.span;
    this.abandon();
    const name = cause === 'endpoint' ? 'belay.endpoint' : 'belay.finalize';
    const span = tracer.startSpan(name, { startTime: requestedAt }, this.#parent);
    this.#openAnswer = { requestedAt, span };
    return span;
  }
}
