import { type Command, InvalidArgumentError } from 'commander';

interface DoctorFlags {
  readonly config?: string;
  readonly clip?: string;
  readonly sampleRate: number;
}

function sampleRate(text: string): number {
  if (/^\d+00$/.test(text) && Number(text) >= 8000 && Number(text) <= 48_000) return Number(text);
  throw new InvalidArgumentError('Give a rate in Hz from 8000 to 48000, such as 16000.');
}

export function registerDoctor(program: Command): void {
  program
    .command('doctor')
    .description("check a config's Redis, keys and backends, or measure one backend and print its pool block")
    .argument('[backend]', 'the address of a recognizer, such as ws://127.0.0.1:6006')
    .option('--config <file>', "a gateway's config file, to check instead")
    .option('--clip <file>', 'a few seconds of speech, to measure tailMs with and to make a canary of')
    .option('--sample-rate <hz>', 'the rate that a stock server takes', sampleRate, 16_000)
    .action(async (backend: string | undefined, flags: DoctorFlags) => {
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
}
