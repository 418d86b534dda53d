import { type ChildProcess, fork } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EngineReady } from '../../engine/run.js';

const RESTART_DELAY_MS = 250;
const MAX_RESTART_DELAY_MS = 10_000;

/** Runs `belay engine` as a child, starts it again on the same port whenever it ends, and gives that port. */
export async function superviseEngine(flags: readonly string[]): Promise<number> {
  let engine: ChildProcess | undefined;
  // If this process is killed outright, the engine sees its IPC channel close and exits by itself.
  process.once('exit', () => engine?.kill('SIGKILL'));

  const start = (port: number): Promise<number> =>
    new Promise((resolve, reject) => {
      let ready = false;
      let complaint = '';
      engine = fork(new URL('../main.js', import.meta.url), ['engine', ...flags, `--port=${port}`], {
        // Its own process group keeps Ctrl-C from it while the gateway still needs it.
        detached: true,
        stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
        env: { BELAY_LOG_LEVEL: 'warn', ...process.env },
      });
      engine.stderr?.setEncoding('utf8').on('data', (text: string) => {
        if (ready) process.stderr.write(text);
        else complaint += text;
      });
      engine.once('message', (message: EngineReady) => {
        ready = true;
        port = message.port;
        resolve(port);
      });
      engine.once('error', reject).once('close', (code, signal) => {
        const ended = `the engine ended with ${signal ?? `status ${code}`}`;
        if (ready) void restart(port, ended);
        else reject(new Error(complaint.match(/^belay: (.*)/m)?.[1] ?? `${ended} as it started`));
      });
    });

  const restart = async (port: number, why: string, delayMs = RESTART_DELAY_MS): Promise<void> => {
    console.error(`belay: ${why}; starting it again`);
    await sleep(delayMs);
    start(port).catch((error) => restart(port, error.message, Math.min(2 * delayMs, MAX_RESTART_DELAY_MS)));
  };

  return start(0);
}
