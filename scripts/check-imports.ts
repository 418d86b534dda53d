// Holds each folder of src/ to the folders that it may import, and fails if files import each other in a circle.
// A folder that is not listed may import none. An import of types alone counts like any other.
import { readdirSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';

const SETTINGS = ['config/schema', 'config/pool-links', 'telemetry'];

const MAY_IMPORT: Readonly<Record<string, readonly string[]>> = {
  audio: ['queue', 'contract'],
  backend: ['queue', 'contract', 'protocol', 'store', 'audio', 'models/identity', ...SETTINGS],
  cli: [''],
  client: ['protocol'],
  config: ['protocol'],
  dialects: ['contract', 'protocol', 'session/events', 'audio', 'text'],
  edge: ['gateway', 'protocol', ...SETTINGS],
  engine: ['contract/activity', 'contract/chunk-grid', 'models', 'protocol', ...SETTINGS],
  gateway: [
    ...['contract', 'protocol', 'audio', 'voice', 'session', 'text', 'dialects', 'store', 'backend', 'tenancy'],
    ...['outbound', 'speakers', 'queue'],
    ...SETTINGS,
  ],
  models: ['outbound'],
  outbound: ['store/deadline'],
  session: ['contract', 'config/schema'],
  speakers: ['contract', 'session/events', 'voice/energy-detector'],
  store: ['protocol/errors', ...SETTINGS],
  tenancy: ['protocol', 'outbound', 'store', ...SETTINGS],
  text: ['contract', 'protocol', 'session/events'],
  voice: ['contract', 'audio/resampler'],
  web: ['client'],
};

const RELATIVE_IMPORT = /(?:from |import\(|import )'(\.[^']*)'/g;

/** Each source file, with those that it imports. Paths are relative to src/. */
type Imports = ReadonlyMap<string, readonly string[]>;

function readImports(): Imports {
  const files = readdirSync('src', { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => file.replaceAll(sep, '/'));
  const importsOf = (file: string): string[] =>
    [...readFileSync(`src/${file}`, 'utf8').matchAll(RELATIVE_IMPORT)].map(([, path = '']) =>
      posix.join(posix.dirname(file), path).replace(/\.js$/, '.ts'),
    );
  return new Map(files.map((file) => [file, [...new Set(importsOf(file))]]));
}

function forbiddenImports(imports: Imports): string[] {
  return [...imports].flatMap(([file, targets]) => {
    const [folder = ''] = file.split('/');
    const allowed = [`${folder}/`, ...(MAY_IMPORT[folder] ?? [])];
    return targets
      .filter((target) => !allowed.some((prefix) => target.startsWith(prefix)))
      .map((target) => `src/${file} may not import ${target}: see scripts/check-imports.ts`);
  });
}

/** A depth-first search, in which an import of a file on the current path closes a circle. */
function circles(imports: Imports): string[] {
  const visited = new Set<string>();
  function visit(file: string, path: readonly string[]): string[] {
    if (path.includes(file))
      return [`import circle in src/: ${[...path.slice(path.indexOf(file)), file].join(' -> ')}`];
    if (visited.has(file)) return [];
    visited.add(file);
    return (imports.get(file) ?? []).flatMap((target) => visit(target, [...path, file]));
  }
  return [...imports.keys()].flatMap((file) => visit(file, []));
}

const imports = readImports();
const faults = [...forbiddenImports(imports), ...circles(imports)];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
