// Every route that a gateway serves. Each file of this folder has those of one API, and the probes are here.

import { z } from 'zod';
import { deepgramProtocol } from '../../dialects/deepgram/live.js';
import type { LiveProtocol } from '../../dialects/dialect.js';
import { fluxProtocol } from '../../dialects/flux/live.js';
import { realtimeProtocol } from '../../dialects/realtime/live.js';
import { sherpaProtocol } from '../../dialects/sherpa/live.js';
import { PROMETHEUS_CONTENT_TYPE } from '../../telemetry/telemetry.js';
import type { CallbackWorker } from '../callbacks/worker.js';
import type { FileJobs } from '../files/jobs.js';
import { type Route, route, text } from '../http/route.js';
import type { Services } from '../services.js';
import { accountRoutes } from './account.js';
import { adminRoutes } from './admin.js';
import { demoRoutes } from './demo.js';
import { openAiFileRoute, prerecordedRoute } from './files.js';
import { clientSecretsRoute, liveRoute } from './live.js';
import { openApiRoute } from './openapi.js';

/** A new live dialect is one file, and its entry here. */
export const LIVE_PROTOCOLS: LiveProtocol[] = [deepgramProtocol, fluxProtocol, realtimeProtocol, sherpaProtocol];

export function routeTable(services: Services, files: FileJobs, callbacks: CallbackWorker): Route[] {
  const routes = [
    ...probeRoutes(services),
    ...LIVE_PROTOCOLS.map((protocol) => liveRoute(services, protocol)),
    clientSecretsRoute(services),
    ...accountRoutes(services),
    ...adminRoutes(services),
    ...demoRoutes(services),
    prerecordedRoute(services, files, callbacks),
    openAiFileRoute(services, files, 'transcribe'),
    openAiFileRoute(services, files, 'translate'),
  ];
  routes.push(openApiRoute(routes));
  return routes;
}

/**
 * An outage of Redis or of the backends does not count here, since it would take every gateway out of service at once.
 * Only a gateway that has never read the rules waits for Redis.
 */
function probeRoutes(services: Services): Route[] {
  const content = { 'text/plain': z.string() };
  return [
    route('GET /healthz', null, {
      port: 'both',
      summary: 'Whether the process is alive',
      replies: { 200: { description: 'It is', content } },
      handle: () => text('ok\n'),
    }),
    route('GET /readyz', null, {
      port: 'both',
      summary: 'Whether this gateway takes new sessions',
      replies: {
        200: { description: 'It does', content },
        503: { description: 'It is draining, or has not yet read the rules from Redis', content },
      },
      handle() {
        if (services.draining) return text('draining\n', 503);
        return services.tenancy.link.informed ? text('ok\n') : text('waiting for the rules in Redis\n', 503);
      },
    }),
    route('GET /metrics', null, {
      port: 'admin',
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
