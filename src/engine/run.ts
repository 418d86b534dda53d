// An engine serves one model to gateways. `server.ts` accepts their sockets, and hands each to the runtime that suits
// the model: streaming or offline. A runtime reads its wire format, and has a scheduler choose the work that goes next
// to `DecodingProcess`, the child process that holds the model.
import type { Model } from '../models/model.js';
import { createLogger } from '../telemetry/logger.js';
import { startTelemetry } from '../telemetry/telemetry.js';
import { startOfflineRuntime } from './offline/runtime.js';
import type { Announcement, EngineRuntime, RuntimeOptions } from './runtime.js';
import { startServer } from './server.js';
import { startStreamingRuntime } from './streaming/runtime.js';

export interface EngineOptions extends RuntimeOptions {
  readonly host: string;
  readonly port: number;
  /** The wire format to serve. By default, the one that suits the model. */
  readonly runtime?: 'streaming' | 'offline';
  /** These two override a streaming model's own. */
  readonly tailMs?: number;
  readonly leadInMs?: number;
}

/** What an engine sends to a parent with an IPC channel, once it serves. */
export type EngineReady = Announcement & { readonly port: number };

/** Serves until SIGTERM or SIGINT, and resolves after the last connection. Rejects if the model's process ends. */
export async function runEngine(model: Model, options: EngineOptions): Promise<void> {
  const log = createLogger('engine');
  const telemetry = await startTelemetry('belay-engine', log);
  const runtime = await startRuntime(model, options);
  const serving = async (): Promise<void> => {
    const server = await startServer(runtime, telemetry, options);
    const ready: EngineReady = { ...runtime.announcement, port: server.port };
    const { family, files } = model;
    log.info(
      { ...ready, host: options.host, cores: runtime.scheduler.plan.cores, family, ...files },
      'engine is ready',
    );
    process.send?.(ready);

    const signal = await new Promise<NodeJS.Signals>((resolve) => {
      // A repeated SIGTERM must not cut the drain short. A second Ctrl-C does, as the default handler is back by then.
      process.on('SIGTERM', resolve).once('SIGINT', resolve);
    });
    log.info({ signal }, 'engine is draining');
    await server.drain();
  };
  await Promise.race([serving(), runtime.decoder.failure]);
  await telemetry.shutdown();
  log.info('engine has drained');
}

function startRuntime(model: Model, options: EngineOptions): Promise<EngineRuntime> {
  if (model.family !== 'streaming-transducer') {
    if (options.runtime === 'streaming') throw new Error(`${model.name} is an offline model: leave out --runtime`);
    return startOfflineRuntime(model, options);
  }
  const tuned = { ...model, tailMs: options.tailMs ?? model.tailMs, leadInMs: options.leadInMs ?? model.leadInMs };
  if (options.runtime === 'offline') return startOfflineRuntime(tuned, options);
  if (options.speakerModel)
    throw new Error('--speaker-model needs an offline engine: give it to the one that helps this pool');
  return startStreamingRuntime(tuned, options);
}
