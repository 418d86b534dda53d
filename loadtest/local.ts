// `npm run loadtest [-- SCENARIO]`: finalize.js, against a `belay dev` of its own unless it is given a gateway.
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { BELAY, belay, freePort, until } from '../test/support/processes.js';
import { SCRIPT } from './k6.js';
import { requirePrograms, runScript } from './script.js';
import { writeSides } from './sides.js';

/** Long enough to download and convert a model. */
const START_TIMEOUT_MS = 30 * 60_000;

const command = new Command('loadtest')
  .description('Runs loadtest/finalize.js. See loadtest/README.md.')
  .argument('[scenario]', 'smoke, steady, ramp or soak', process.env.SCENARIO ?? 'smoke')
  .option('--recordings <folder>', 'calls to play in place of the sample, each with its words in a .json or a .txt')
  .option('--model <name>', 'for `belay dev` (default: parakeet with --recordings, or else callsign)')
  .addOption(
    new Option('--url <url>', 'a gateway to call with BELAY_TOKEN, in place of `belay dev`').conflicts('model'),
  );

/** Gives whether every threshold held. */
async function runK6(settings: NodeJS.ProcessEnv): Promise<boolean> {
  const flags = ['--no-usage-report', '--address=', ...(process.stdout.isTTY ? [] : ['--quiet'])];
  const k6 = spawn('k6', ['run', ...flags, SCRIPT], { env: { ...process.env, ...settings }, stdio: 'inherit' });
  const [status] = await once(k6, 'close');
  return status === 0;
}

async function runK6OnDev(model: string, settings: NodeJS.ProcessEnv): Promise<boolean> {
  const env = { ...process.env, BELAY_SECRET: randomBytes(32).toString('hex') };
  const port = await freePort();
  const token = execFileSync(process.execPath, [BELAY, 'token', '--tenant', 'loadtest'], { env }).toString().trim();
  const dev = belay(['dev', '--model', model, '--port', String(port)], env);
  try {
    const ready = async (): Promise<boolean> => !dev.alive || (await fetch(`http://127.0.0.1:${port}/readyz`)).ok;
    await until('belay dev', ready, START_TIMEOUT_MS);
    if (!dev.alive) throw new Error(dev.stderr.trim());
    return await runK6({ ...settings, BELAY_URL: `ws://127.0.0.1:${port}`, BELAY_TOKEN: token });
  } finally {
    dev.signal('SIGTERM');
    await dev.exited;
  }
}

await runScript(command, async () => {
  requirePrograms('k6');
  const { recordings, url, model } = command.opts<{ recordings?: string; url?: string; model?: string }>();
  const settings: NodeJS.ProcessEnv = { SCENARIO: command.processedArgs[0] };
  if (recordings) {
    const scratch = mkdtempSync(join(tmpdir(), 'belay-loadtest-'));
    process.once('exit', () => rmSync(scratch, { recursive: true }));
    settings.SIDES = await writeSides(recordings, scratch);
  }
  if (url) return runK6({ ...settings, BELAY_URL: url });
  return runK6OnDev(model ?? (recordings ? 'parakeet' : 'callsign'), settings);
});
