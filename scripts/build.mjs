// Compiles src/ into dist/, and copies what the compiler does not: Lua scripts, pages, data and the demo's stylesheet.
// It does nothing if dist/ was built from the same inputs, so it is safe to call while tests run from dist/.
import { execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';

const STAMP = 'dist/.inputs';

function digestOfInputs() {
  const sources = readdirSync('src', { recursive: true }).map((path) => `src/${path}`);
  const inputs = [...sources.sort(), 'scripts/build.mjs', 'tsconfig.json', 'package.json', 'package-lock.json'];
  const hash = createHash('sha256');
  for (const path of inputs) {
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) hash.update(`\0${path}\0`).update(readFileSync(path));
  }
  return hash.digest('hex');
}

const digest = digestOfInputs();
if (!existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== digest) {
  rmSync('dist', { recursive: true, force: true });
  execSync('tsc && tsc --project src/web', { stdio: 'inherit' });
  cpSync('src', 'dist', { recursive: true, filter: (path) => !/\.ts$|tsconfig\.json$/.test(path) });
  // Pico's package is 20 MB of variants, so Belay's own carries this one and does not depend on it.
  cpSync(new URL(import.meta.resolve('@picocss/pico/css/pico.orange.min.css')), 'dist/web/pico.css');
  cpSync(new URL(import.meta.resolve('@picocss/pico/LICENSE.md')), 'dist/web/pico.LICENSE.md');
  chmodSync('dist/cli/main.js', 0o755);
  writeFileSync(STAMP, digest);
}
