import { on } from 'node:events';
import type { Command } from 'commander';

export function registerGateway(program: Command): void {
  program
    .command('gateway')
    .description('run a gateway; BELAY_SECRET signs and verifies its tokens')
    .requiredOption('--config <file>', 'a YAML or JSON file, which SIGHUP reloads')
    .option('--watch', 'reload the file when it changes, as SIGHUP does')
    .action(async (options: { config: string; watch?: boolean }) => {
      // First of all, since SIGHUP ends a process that is not listening for it.
      const hangUps = on(process, 'SIGHUP');
      const { ConfigFile, keepCurrent } = await import('./reload.js');
      const file = new ConfigFile(options.config);
      const config = file.load();
      const { readSecrets } = await import('../tenancy/secrets.js');
      const secrets = readSecrets(process.env);
      const { createLogger } = await import('../telemetry/logger.js');
      const { serve } = await import('./serve.js');
      const serving = await serve({ config, secrets, log: createLogger('gateway'), dev: false });
      void keepCurrent(serving, file, { hangUps, watch: options.watch ?? false });
      await serving.stopped;
      process.exit(0);
    });
}
