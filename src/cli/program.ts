// Every command and its flags. A command imports its work only when it runs, so that none loads another's libraries.
import { on } from 'node:events';
import { readFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import type { EngineOptions } from '../engine/run.js';
import { DEFAULT_MODEL } from '../models/catalogue.js';
import { registerAdmin } from './admin/commands.js';
import { coresOption, list, parseTtl, repeated, sampleRate, wholeNumber } from './flags.js';

const { version, description } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));

const MODEL_ENVIRONMENT = `
BELAY_MODEL_CACHE moves the cache. HF_ENDPOINT names a mirror of Hugging Face, and HF_TOKEN opens private models.
Downloads follow HTTPS_PROXY and NO_PROXY.`;

const silenceMs = wholeNumber(0, 10_000);
/** A server's ports stay open after it has drained, and would keep the process alive. */
const exit = (): never => process.exit(0);

const withRequestFlags = (command: Command): Command =>
  command
    .option('--url <url>', 'the gateway, as http(s):// or ws(s):// (default: a running `belay dev`)')
    .addOption(new Option('--token <jwt>', 'a token with the scope stt:listen').env('BELAY_TOKEN'))
    .option('--model <name>', "a pool's name or alias (default: the gateway's first pool)")
    .option('--language <code>', 'the language spoken, such as en')
    .option('--multichannel', 'transcribe each channel by itself')
    .option('--option <key=value>', 'any other option, such as smart_format=true; may be repeated', repeated);

const formatFlag = (description: string): Option =>
  new Option('--format <format>', description).choices(['text', 'json', 'srt', 'vtt']).default('text');

export const program = new Command('belay').description(description).version(version);

program
  .command('dev')
  .description('run a gateway, an engine and the demo page on this machine')
  .option('--port <port>', 'for the API and the demo page', wholeNumber(0, 65_535), 8080)
  .option('--model <name|dir>', 'a name from "belay model list", hf:OWNER/REPO or a folder (default: parakeet)')
  .option(
    '--speaker-model <name|file>',
    'for diarize: a name or an .onnx file (default: campplus, for an offline model)',
  )
  .addOption(coresOption())
  .option('--outbound-allow <origin...>', 'outbound.allow: where files may come from, and callbacks may go')
  .action(async (flags) => (await import('./dev/run.js')).runDev(flags).then(exit));

program
  .command('gateway')
  .description('run a gateway; BELAY_SECRET signs and verifies its tokens')
  .requiredOption('--config <file>', 'a YAML or JSON file, which SIGHUP reloads')
  .option('--watch', 'reload the file when it changes, as SIGHUP does')
  .action(async (flags) => {
    // First of all, since SIGHUP ends a process that is not listening for it.
    const hangUps = on(process, 'SIGHUP');
    await (await import('./gateway.js')).runGateway(flags, hangUps).then(exit);
  });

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
  .option('--threads <count>', 'the most threads for one decode (default: its cores, up to 4)', wholeNumber(1, 256))
  .option('--provider <name>', 'the ONNX Runtime provider, such as cpu, cuda or coreml', 'cpu')
  .option(
    '--max-decode-ms <ms>',
    'a decode this long fails the probes (default: 30000, or 180000 offline)',
    wholeNumber(100, 3_600_000),
  )
  .action(async (flags: EngineOptions & { model: string; encoder?: string }) => {
    // A parent that was killed cannot stop its engine, but its IPC channel closes.
    if (process.send) process.once('disconnect', exit);
    const { locateModel, locateOptionalFile } = await import('../models/locate.js');
    const { readModelFolder } = await import('../models/folder.js');
    const model = readModelFolder(await locateModel(flags.model), flags.encoder);
    const speakers = flags.speakerModel ? await locateOptionalFile('speaker', flags.speakerModel) : {};
    if (speakers.why) console.error(`belay: serving without a speaker model, since ${speakers.why}`);
    const { runEngine } = await import('../engine/run.js');
    const { maxActiveConnections = model.maxActiveConnections } = flags;
    await runEngine(model, { ...flags, maxActiveConnections, speakerModel: speakers.file }).then(exit);
  });

program
  .command('token')
  .description('print a token for a tenant, signed with BELAY_SECRET')
  .requiredOption('--tenant <id>', 'the tenant that it speaks for')
  .option(
    '--scope <scope>',
    'stt:listen, stt:grant, stt:usage or stt:admin; repeat it for several (default: the first three)',
    list,
  )
  .addOption(new Option('--ttl <duration>', 'how long it lasts').argParser(parseTtl).default(parseTtl('30d'), '30d'))
  .action(async (flags) => (await import('./token.js')).printToken(flags));

registerAdmin(program);

withRequestFlags(program.command('transcribe'))
  .description('stream recordings through a gateway and print their words')
  .argument('<file...>', 'audio files, or folders of them; - reads standard input')
  .option('--out <dir>', 'write a file for each recording there, and print nothing')
  .option('--diarize', 'tell who spoke, by their voices; with --multichannel, the channels do')
  .option('--realtime', 'send at the pace of speech, and print each turn as it ends')
  .addOption(formatFlag('what to print'))
  .action(async (files, flags) => (await import('./transcribe/run.js')).transcribe(files, flags));

withRequestFlags(program.command('eval'))
  .description('measure word error, speed and latency on recordings whose words are known')
  .argument('<folder...>', 'folders of recordings, or recordings, each with its words in a .txt beside it')
  .option('--live', 'play each as a call, at the pace of speech, with a Finalize after each turn')
  .addOption(new Option('--realtime', 'the same as --live').implies({ live: true }))
  .addOption(
    new Option('--calls <n>', 'keep this many calls going at once; implies --live')
      .argParser(wholeNumber(1, 10_000))
      .implies({ live: true }),
  )
  .option('--json', "print one object, with every recording's figures and differences")
  .option('--out <dir>', 'also write each transcript there')
  .addOption(formatFlag('of the transcripts in --out'))
  .action(async (folders, flags) => (await import('./eval/run.js')).evaluate(folders, flags));

program
  .command('doctor')
  .description("check a config's Redis, keys and backends, or measure one backend and print its pool block")
  .argument('[backend]', 'the address of a recognizer, such as ws://127.0.0.1:6006')
  .option('--config <file>', "a gateway's config file, to check instead")
  .option('--clip <file>', 'a few seconds of speech, to measure tailMs with and to make a canary of')
  .option('--sample-rate <hz>', 'the rate that a stock server takes', sampleRate, 16_000)
  .action(async (backend: string | undefined, flags) => {
    if (backend !== undefined && flags.config === undefined) {
      const { describeBackend } = await import('./doctor/backend.js');
      console.log(await describeBackend(backend, flags));
    } else if (backend === undefined && flags.config !== undefined && flags.clip === undefined) {
      const { checkConfig } = await import('./doctor/config.js');
      await checkConfig(flags.config);
    } else {
      throw new Error('give either --config FILE, or a backend such as ws://127.0.0.1:6006 with an optional --clip');
    }
  });

const model = program.command('model').description('list and download speech models');
model
  .command('list')
  .description('show the catalogue, with sizes and licences')
  .action(async () => console.log((await import('./models.js')).describeModels()));
model
  .command('pull')
  .description('download or convert a model into the cache, or check the copy there, and print its folder')
  .argument(
    '<name>',
    'a name from "belay model list", or a Parakeet or Whisper checkpoint: hf:OWNER/REPO[@REVISION] or a folder',
  )
  .addHelpText('after', MODEL_ENVIRONMENT)
  .action(async (name) => console.log(await (await import('../models/locate.js')).pullModel(name)));
