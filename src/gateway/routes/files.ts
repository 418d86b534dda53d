import { CallbackAcceptor } from '../callbacks/acceptor.js';
import type { CallbackWorker } from '../callbacks/worker.js';
import type { FileJobs } from '../files/jobs.js';
import type { Route } from '../http/route.js';
import type { Services } from '../services.js';
import { openAiFileRoute } from './openai-files.js';
import { callbackSecretRoute, prerecordedRoute } from './prerecorded.js';

export function fileRoutes(services: Services, jobs: FileJobs, callbacks: CallbackWorker): Route[] {
  return [
    prerecordedRoute(services, jobs, new CallbackAcceptor(services, jobs, callbacks)),
    callbackSecretRoute(services),
    openAiFileRoute(services, jobs, 'transcribe'),
    openAiFileRoute(services, jobs, 'translate'),
  ];
}
