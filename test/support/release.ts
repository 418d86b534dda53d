import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './processes.js';

/** The last release, which this one must be able to run beside. */
export const RELEASE = 'aa450ab';
/** Every release, since what any of them stored must still open. */
export const RELEASES = { '0.1.0': 'af7ae78', '0.2.0': RELEASE };

/** Outside the repository, so that a new clone finds them. */
const BUILDS = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'belay-ci/releases');

/** Builds a release from the repository's history, once, and gives its folder. */
export function buildRelease(commit = RELEASE) {
  const folder = join(BUILDS, `${commit}-node${process.versions.modules}`);
  if (existsSync(folder)) return folder;
  mkdirSync(BUILDS, { recursive: true });
  const draft = mkdtempSync(`${folder}.partial-`);
  try {
    build(commit, draft);
    if (!existsSync(folder)) renameSync(draft, folder);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

function build(commit: string, folder: string) {
  try {
    execFileSync('git', ['archive', '--output', join(folder, 'source.tar'), commit], { cwd: ROOT, stdio: 'pipe' });
  } catch (cause) {
    throw new Error(`the repository has no commit ${commit}: run "git fetch --unshallow"`, { cause });
  }
  const inFolder = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: folder, stdio: 'pipe' });
  inFolder('tar', '-xf', 'source.tar');
  inFolder('npm', 'ci', '--ignore-scripts', '--prefer-offline', '--no-audit');
  inFolder('npm', 'run', 'build');
}
