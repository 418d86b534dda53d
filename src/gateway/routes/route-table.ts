import { deepgramProtocol } from '../../dialects/deepgram/live.js';
import type { LiveProtocol } from '../../dialects/dialect.js';
import { fluxProtocol } from '../../dialects/flux/live.js';
import { realtimeProtocol } from '../../dialects/realtime/live.js';
import { sherpaProtocol } from '../../dialects/sherpa/live.js';
import { CallbackAcceptor } from '../callbacks/acceptor.js';
import type { CallbackWorker } from '../callbacks/worker.js';
import type { FileJobs } from '../files/jobs.js';
import type { Route } from '../http/route.js';
import type { Services } from '../services.js';
import { accountRoutes } from './account.js';
import { adminRoutes } from './admin.js';
import { clientSecretsRoute } from './client-secrets.js';
import { demoRoutes } from './demo.js';
import { liveRoute } from './live.js';
import { openAiFileRoute } from './openai-files.js';
import { openApiRoute } from './openapi.js';
import { callbackSecretRoute, prerecordedRoute } from './prerecorded.js';
import { probeRoutes } from './probes.js';

const LIVE_PROTOCOLS: readonly LiveProtocol[] = [deepgramProtocol, fluxProtocol, realtimeProtocol, sherpaProtocol];

/** Every route that a gateway serves. */
export function routeTable(services: Services, files: FileJobs, callbacks: CallbackWorker): Route[] {
  const routes = [
    ...probeRoutes(services),
    ...LIVE_PROTOCOLS.map((protocol) => liveRoute(services, protocol)),
    clientSecretsRoute(services),
    ...accountRoutes(services),
    ...adminRoutes(services),
    ...demoRoutes(services),
    prerecordedRoute(services, files, new CallbackAcceptor(services, files, callbacks)),
    callbackSecretRoute(services),
    openAiFileRoute(services, files, 'transcribe'),
    openAiFileRoute(services, files, 'translate'),
  ];
  routes.push(openApiRoute(routes));
  return routes;
}
