import { type Command, Option } from 'commander';
import type { EngineOptions } from '../engine/run.js';
import { DEFAULT_MODEL } from '../models/catalogue.js';
import { coresOption, wholeNumber } from './flags.js';

type EngineFlags = EngineOptions & { model: string; encoder?: string };

export function registerEngine(program: Command): void {
  const silenceMs = wholeNumber(0, 10_000);
  program
    .command('engine')
    .description('run one recognizer server')
    .option('--model <name|dir>', 'a name from "belay model list", hf:OWNER/REPO, or a model\'s folder', DEFAULT_MODEL)
    .option('--encoder <file>', "another encoder: a file's name in the model's folder, or a path")
    .option('--speaker-model <name|file>', 'for diarize, on an offline engine: campplus, or an .onnx file')
    .addOption(
      new Option('--runtime <kind>', 'offline makes a streaming model serve whole utterances').choices([
        'streaming',
        'offline',
      ]),
    )
    .option('--host <host>', 'the address to listen on; the engine has no authentication', '127.0.0.1')
    .option('--port <port>', 'for streams, /healthz, /readyz and /metrics', wholeNumber(0, 65_535), 6006)
    .option(
      '--max-active-connections <count>',
      'streams at once; one more gets 503 (default: to suit the model and the cores)',
      wholeNumber(1, 100_000),
    )
    .option('--tail-ms <ms>', "silence needed to write the last word (default: the model's, or 400)", silenceMs)
    .option('--lead-in-ms <ms>', "silence needed before the first word (default: the model's, or 320)", silenceMs)
    .addOption(coresOption())
    .option(
      '--threads <count>',
      'the most threads for one decode (default: 1 for Parakeet, or else up to 4)',
      wholeNumber(1, 256),
    )
    .option('--provider <name>', 'the ONNX Runtime provider, such as cpu, cuda or coreml', 'cpu')
    .option(
      '--max-decode-ms <ms>',
      'a decode this long fails the probes (default: 30000, or 180000 offline)',
      wholeNumber(100, 3_600_000),
    )
    .action(async (options: EngineFlags) => {
      // A parent that was killed cannot stop its engine, but its IPC channel closes.
      if (process.send) process.once('disconnect', () => process.exit(0));
      const { locateModel, locateSpeakerModel } = await import('../models/locate.js');
      const { readModelFolder } = await import('../models/folder.js');
      const model = readModelFolder(await locateModel(options.model), options.encoder);
      const { file: speakerModel, why } = options.speakerModel ? await locateSpeakerModel(options.speakerModel) : {};
      if (why) console.error(`belay: serving without a speaker model, since ${why}`);
      const { runEngine } = await import('../engine/run.js');
      const { maxActiveConnections = model.maxActiveConnections } = options;
      await runEngine(model, { ...options, maxActiveConnections, speakerModel });
      process.exit(0);
    });
}
