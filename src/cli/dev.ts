import type { Command } from 'commander';
import type { DevOptions } from './dev/run.js';
import { coresOption, wholeNumber } from './flags.js';

export function registerDev(program: Command): void {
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
    .action(async (options: DevOptions) => {
      const { runDev } = await import('./dev/run.js');
      await runDev(options);
      process.exit(0);
    });
}
