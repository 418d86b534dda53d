import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './processes.js';

/** The last release, which this one must be able to run beside. */
export const RELEASE = 'aa450ab';
/** Every release, since what any of them stored must still open. */
export const RELEASES = { '0.1.0': 'af7ae78', '0.2.0': RELEASE };

const lockedIn = (folder: string): Record<string, { version: string; optional?: boolean }> =>
  JSON.parse(readFileSync(join(folder, 'package-lock.json'), 'utf8')).packages;

/** Whether each package that the release asks for is here, in the version that it locked. */
function canShareModules(folder: string) {
  const [theirs, ours] = [lockedIn(folder), lockedIn(ROOT)];
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const paths = Object.keys({ ...dependencies, ...devDependencies }).map((name) => `node_modules/${name}`);
  return paths.every((path) => theirs[path]?.version === ours[path]?.version);
}

/** Builds a release from the repository's history, once, and gives its folder. */
export function buildRelease(commit = RELEASE) {
  const folder = join(ROOT, '.cache', `release-${commit}`);
  const stamp = join(folder, 'built');
  if (existsSync(stamp)) return folder;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  try {
    execFileSync('git', ['archive', '--output', join(folder, 'source.tar'), commit], { cwd: ROOT, stdio: 'pipe' });
  } catch (cause) {
    throw new Error(`the repository has no commit ${commit}: run "git fetch --unshallow"`, { cause });
  }
  const inFolder = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: folder, stdio: 'pipe' });
  inFolder('tar', '-xf', 'source.tar');
  // Linters and test runners would take these for the project's own.
  inFolder('rm', '-r', 'source.tar', 'biome.json');
  if (canShareModules(folder)) symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  else inFolder('npm', 'ci', '--ignore-scripts');
  inFolder('npm', 'run', 'build');
  writeFileSync(stamp, '');
  return folder;
}
