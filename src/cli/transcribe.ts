import { type Command, Option } from 'commander';
import { wholeNumber } from './flags.js';

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

const withRequestFlags = (command: Command): Command =>
  command
    .option('--url <url>', 'the gateway, as http(s):// or ws(s):// (default: a running `belay dev`)')
    .addOption(new Option('--token <jwt>', 'a token with the scope stt:listen').env('BELAY_TOKEN'))
    .option('--model <name>', "a pool's name or alias (default: the gateway's first pool)")
    .option('--language <code>', 'the language spoken, such as en')
    .option('--multichannel', 'transcribe each channel by itself')
    .option('--option <key=value>', 'any other option, such as smart_format=true; may be repeated', collect);

const formatFlag = (description: string): Option =>
  new Option('--format <format>', description).choices(['text', 'json', 'srt', 'vtt']).default('text');

export function registerTranscribe(program: Command): void {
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
}
