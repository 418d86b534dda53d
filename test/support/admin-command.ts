import { type Gateway, SECRET } from './gateway.js';
import { belay } from './processes.js';

/** Runs `belay admin` against a gateway, and gives the finished process. Throws what it said if it fails. */
export async function runAdmin(gateway: Gateway, args: string[], input = '') {
  const command = belay(['admin', ...args], { BELAY_SECRET: SECRET, BELAY_ADMIN_URL: gateway.adminUrl });
  command.child.stdin?.on('error', () => {}).end(input);
  if ((await command.exited) !== 0) throw new Error(command.stderr);
  return command;
}

/** What `runAdmin` printed. */
export const belayAdmin = async (...args: Parameters<typeof runAdmin>) => (await runAdmin(...args)).stdout;
