import { z } from 'zod';
import { PROMETHEUS_CONTENT_TYPE } from '../../telemetry/telemetry.js';
import { type Route, route, text } from '../http/route.js';
import type { Services } from '../services.js';

const content = { 'text/plain': z.string() };

/**
 * An outage of Redis or of the backends does not count here, since it would take every gateway out of service at once.
 * Only a gateway that has never read the rules waits for Redis.
 */
export function probeRoutes(services: Services): Route[] {
  return [
    route({
      method: 'GET',
      path: '/healthz',
      port: 'both',
      scope: null,
      summary: 'Whether the process is alive',
      replies: { 200: { description: 'It is', content } },
      handle: () => text('ok\n'),
    }),
    route({
      method: 'GET',
      path: '/readyz',
      port: 'both',
      scope: null,
      summary: 'Whether this gateway takes new sessions',
      replies: {
        200: { description: 'It does', content },
        503: { description: 'It is draining, or has not yet read the rules from Redis', content },
      },
      handle() {
        if (services.draining) return text('draining\n', 'text/plain', 503);
        return services.tenancy.rulesKnown ? text('ok\n') : text('waiting for the rules in Redis\n', 'text/plain', 503);
      },
    }),
    route({
      method: 'GET',
      path: '/metrics',
      port: 'admin',
      scope: null,
      summary: "Metrics, in Prometheus's text format",
      replies: { 200: { description: 'Every series', content } },
      handle: async () => ({
        status: 200,
        headers: { 'content-type': PROMETHEUS_CONTENT_TYPE },
        body: await services.telemetry.prometheusText(),
      }),
    }),
  ];
}
