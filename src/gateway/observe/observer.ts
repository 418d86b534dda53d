import { isValidTraceId, trace } from '@opentelemetry/api';
import type { Session } from '../../session/session.js';
import type { Logger } from '../../telemetry/logger.js';
import type { Services } from '../services.js';
import type { Admitted } from '../streams/admitted.js';
import type { HeldRecognizers } from '../streams/recognizers.js';
import { ChannelObserver, Counts } from './channel-observer.js';
import type { GatewayMetrics } from './metrics.js';

/** Watches one request's channels, and writes its line in the log when it ends. */
export class Observer {
  readonly log: Logger;
  readonly #metrics: GatewayMetrics;
  readonly #admitted: Admitted;
  readonly #openedAt = performance.now();
  readonly #counts = new Counts();
  readonly #channels: ChannelObserver[] = [];

  constructor({ log, metrics }: Services, admitted: Admitted) {
    const { lease } = admitted;
    this.log = log.child({ session: lease.sessionId, tenant: lease.principal.tenant, pool: lease.pool });
    this.#metrics = metrics;
    this.#admitted = admitted;
  }

  channel(session: Session, recognizers: HeldRecognizers): ChannelObserver {
    const channel = new ChannelObserver(this.#metrics, this.#admitted, this.#counts, session, recognizers);
    this.#channels.push(channel);
    return channel;
  }

  /** `outcome` is `closed`, `disconnected` or an error's code. */
  ended(outcome: string): void {
    const { live, lease, checkpoint, trace: context } = this.#admitted;
    const traceId = trace.getSpanContext(context)?.traceId ?? '';
    for (const channel of this.#channels) channel.ended();
    this.#metrics.ended.add(1, { pool: lease.pool, outcome });
    const summary = {
      outcome,
      kind: live ? 'live' : 'file',
      resumed: checkpoint !== null,
      backend: this.#channels[0]?.backend,
      traceId: isValidTraceId(traceId) ? traceId : undefined,
      wallSeconds: Math.round(performance.now() - this.#openedAt) / 1000,
      audioSeconds: this.#channels.reduce((total, { audioSeconds }) => total + audioSeconds, 0),
      ...this.#counts,
    };
    this.log.info(summary, 'session ended');
  }
}
