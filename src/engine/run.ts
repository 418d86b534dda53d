import type { Model } from '../models/folder.js';
import type { EngineAnnouncement } from '../protocol/sherpa.js';
import { createLogger } from '../telemetry/logger.js';
import { startTelemetry } from '../telemetry/telemetry.js';
import { Decoder } from './decoder.js';
import { EngineServer } from './server.js';
import { SAMPLE_RATE, toMs } from './timing.js';
import { tryModel } from './trial.js';

export interface EngineOptions {
  readonly host: string;
  readonly port: number;
  readonly maxActiveConnections: number;
  readonly threads: number;
  readonly provider: string;
  /** These two override the model's own. */
  readonly tailMs?: number;
  readonly leadInMs?: number;
}

/** What an engine sends to a parent with an IPC channel, once it serves. */
export interface EngineReady extends EngineAnnouncement {
  readonly port: number;
}

/** Serves until SIGTERM or SIGINT, and resolves after the last stream. */
export async function runEngine(model: Model, options: EngineOptions): Promise<void> {
  const log = createLogger('engine');
  const recognizer = { files: model.files, threads: options.threads, provider: options.provider };
  const [timing, telemetry] = await Promise.all([tryModel(recognizer), startTelemetry('belay-engine', log)]);
  const announcement: EngineAnnouncement = {
    model: model.name,
    sampleRate: SAMPLE_RATE,
    chunkMs: toMs(timing.chunk),
    windowMs: toMs(timing.window),
    tailMs: options.tailMs ?? model.tailMs,
    leadInMs: options.leadInMs ?? model.leadInMs,
    maxActiveConnections: options.maxActiveConnections,
    capitalsOnly: model.capitalsOnly,
  };
  const server = new EngineServer(announcement, await Decoder.start(recognizer), telemetry);
  const ready: EngineReady = { ...announcement, port: await server.listen(options.host, options.port) };
  log.info({ ...ready, host: options.host, encoder: model.files.encoder }, 'engine is ready');
  process.send?.(ready);

  const signal = await new Promise<NodeJS.Signals>((resolve) => {
    // A repeated SIGTERM must not cut the drain short. A second Ctrl-C does, as the default handler is back by then.
    process.on('SIGTERM', resolve).once('SIGINT', resolve);
  });
  log.info({ signal }, 'engine is draining');
  await server.drain();
  await telemetry.shutdown();
  log.info('engine has drained');
}
