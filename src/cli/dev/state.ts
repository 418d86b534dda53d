// What `belay dev` leaves for the other commands, in files that only the user can read.
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

interface RunningDev {
  /** Such as `http://127.0.0.1:8080`. */
  readonly url: string;
  readonly adminUrl: string;
  readonly token: string;
}

const folder = (): string => join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'belay');

function writePrivate(name: string, content: string): string {
  const path = join(folder(), name);
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.${process.pid}`, content, { mode: 0o600 });
  renameSync(`${path}.${process.pid}`, path);
  return path;
}

/** The secret that `belay dev` made for itself, if it ever had to. */
export function savedDevSecret(): string | undefined {
  const path = join(folder(), 'secret');
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

export function makeDevSecret(): string {
  const secret = randomBytes(32).toString('base64url');
  writePrivate('secret', secret);
  return secret;
}

/** Lets `findDev` see this process for as long as it lives. */
export function announceDev(dev: RunningDev): void {
  const path = writePrivate(`dev-${process.pid}.json`, JSON.stringify(dev));
  process.once('exit', () => rmSync(path, { force: true }));
}

/** The newest running `belay dev`, or the one at `url`. */
export function findDev(url?: string): RunningDev | undefined {
  const port = url === undefined ? undefined : loopbackPort(url);
  return (existsSync(folder()) ? readdirSync(folder()) : [])
    .filter((name) => isAlive(Number(/^dev-(\d+)\.json$/.exec(name)?.[1])))
    .map((name) => join(folder(), name))
    .sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs)
    .map((path): RunningDev => JSON.parse(readFileSync(path, 'utf8')))
    .find((dev) => port === undefined || port === loopbackPort(dev.url));
}

function loopbackPort(address: string): string | null {
  const url = URL.parse(address);
  return url && ['127.0.0.1', 'localhost'].includes(url.hostname) ? url.port : null;
}

/** A process that was killed leaves its file behind. */
function isAlive(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}
