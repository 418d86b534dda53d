import type { Command } from 'commander';
import type { EngineOptions } from '../engine/run.js';
import { wholeNumber } from './flags.js';

export function registerEngine(program: Command): void {
  const silenceMs = wholeNumber(0, 10_000);
  program
    .command('engine')
    .description('run one recognizer server')
    .requiredOption('--model <name|dir>', 'a name from "belay model list", or a folder with a streaming transducer')
    .option('--encoder <file>', "another encoder: a file's name in the model's folder, or a path")
    .option('--host <host>', 'the address to listen on; the engine has no authentication', '127.0.0.1')
    .option('--port <port>', 'for streams, /healthz, /readyz and /metrics', wholeNumber(0, 65_535), 6006)
    .option('--max-active-connections <count>', 'streams at once; one more gets 503', wholeNumber(1, 100_000), 32)
    .option('--tail-ms <ms>', "silence needed to write the last word (default: the model's, or 400)", silenceMs)
    .option('--lead-in-ms <ms>', "silence needed before the first word (default: the model's, or 320)", silenceMs)
    .option('--threads <count>', 'threads that share each decode', wholeNumber(1, 256), 1)
    .option('--provider <name>', 'the ONNX Runtime provider, such as cpu, cuda or coreml', 'cpu')
    .action(async (options: EngineOptions & { model: string; encoder?: string }) => {
      // A parent that was killed cannot stop its engine, but its IPC channel closes.
      if (process.send) process.once('disconnect', () => process.exit(0));
      const { locateModel } = await import('../models/locate.js');
      const { readModelFolder } = await import('../models/folder.js');
      const model = readModelFolder(await locateModel(options.model), options.encoder);
      const { runEngine } = await import('../engine/run.js');
      await runEngine(model, options);
      process.exit(0);
    });
}
