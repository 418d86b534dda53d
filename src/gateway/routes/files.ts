import { FileJobs } from '../files/jobs.js';
import type { Route } from '../http/route.js';
import type { Services } from '../services.js';
import { openAiFileRoute } from './openai-files.js';
import { prerecordedRoute } from './prerecorded.js';

export function fileRoutes(services: Services): Route[] {
  const jobs = new FileJobs(services);
  return [
    prerecordedRoute(services, jobs),
    openAiFileRoute(services, jobs, 'transcribe'),
    openAiFileRoute(services, jobs, 'translate'),
  ];
}
