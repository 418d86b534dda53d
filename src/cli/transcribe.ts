import { type Command, Option } from 'commander';

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function registerTranscribe(program: Command): void {
  program
    .command('transcribe')
    .description('stream recordings through a gateway and print their words')
    .argument('<file...>', 'audio files, or folders of them; - reads standard input')
    .option('--url <url>', 'the gateway, as http(s):// or ws(s):// (default: a running `belay dev`)')
    .addOption(new Option('--token <jwt>', 'a token with the scope stt:listen').env('BELAY_TOKEN'))
    .option('--model <name>', "a pool's name or alias (default: the gateway's first pool)")
    .option('--language <code>', 'the language spoken, such as en')
    .option('--multichannel', 'transcribe each channel by itself')
    .option('--option <key=value>', 'any other option, such as smart_format=true; may be repeated', collect)
    .option('--out <dir>', 'write a file for each recording there, and print nothing')
    .option('--realtime', 'send at the pace of speech, and print each turn as it ends')
    .addOption(new Option('--format <format>', 'what to print').choices(['text', 'json', 'srt', 'vtt']).default('text'))
    .action(async (files, flags) => (await import('./transcribe/run.js')).transcribe(files, flags));
}
