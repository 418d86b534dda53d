import type { CallbackWorker } from '../callbacks/worker.js';
import type { FileJobs } from '../files/jobs.js';
import type { Route } from '../http/route.js';
import type { Services } from '../services.js';
import { accountRoutes } from './account.js';
import { adminRoutes } from './admin.js';
import { demoRoutes } from './demo.js';
import { fileRoutes } from './files.js';
import { fluxRoute } from './flux.js';
import { liveRoute } from './live.js';
import { openApiRoute } from './openapi.js';
import { probeRoutes } from './probes.js';
import { realtimeRoutes } from './realtime.js';
import { sherpaRoute } from './sherpa.js';

/** Every route that a gateway serves. */
export function routeTable(services: Services, files: FileJobs, callbacks: CallbackWorker): Route[] {
  const routes: Route[] = [];
  routes.push(...probeRoutes(services));
  routes.push(liveRoute(services), fluxRoute(services), ...realtimeRoutes(services));
  routes.push(...accountRoutes(services), ...adminRoutes(services));
  routes.push(...demoRoutes(services));
  routes.push(...fileRoutes(services, files, callbacks), sherpaRoute(services), openApiRoute(routes));
  return routes;
}
