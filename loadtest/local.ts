// `npm run loadtest [-- SCENARIO]`: finalize.js against a `belay dev` of its own.
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { Command } from 'commander';
import { BELAY, belay, freePort, until } from '../test/support/processes.js';
import { SCRIPT } from './k6.js';
import { requirePrograms, runScript } from './script.js';

const command = new Command('loadtest')
  .description('Runs loadtest/finalize.js against `belay dev --model callsign`. See loadtest/README.md.')
  .argument('[scenario]', 'smoke, steady, ramp or soak', process.env.SCENARIO ?? 'smoke');

await runScript(command, async () => {
  requirePrograms('k6');
  const env = { ...process.env, BELAY_SECRET: randomBytes(32).toString('hex') };
  const port = await freePort();
  const token = execFileSync(process.execPath, [BELAY, 'token', '--tenant', 'loadtest'], { env }).toString().trim();
  const dev = belay(['dev', '--model', 'callsign', '--port', String(port)], env);
  try {
    await until('belay dev', async () => !dev.alive || (await fetch(`http://127.0.0.1:${port}/readyz`)).ok);
    if (!dev.alive) throw new Error(dev.stderr.trim());
    const settings = { SCENARIO: command.processedArgs[0], BELAY_URL: `ws://127.0.0.1:${port}`, BELAY_TOKEN: token };
    const flags = ['--no-usage-report', '--address=', ...(process.stdout.isTTY ? [] : ['--quiet'])];
    const k6 = spawn('k6', ['run', ...flags, SCRIPT], { env: { ...process.env, ...settings }, stdio: 'inherit' });
    const [status] = await once(k6, 'close');
    return status === 0;
  } finally {
    dev.signal('SIGTERM');
    await dev.exited;
  }
});
