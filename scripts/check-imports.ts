// Holds each folder of src/ to the folders that it may import. A folder that is not listed may import none.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

const SETTINGS = ['config/schema', 'config/pool-links', 'telemetry'];

const MAY_IMPORT: Readonly<Record<string, readonly string[]>> = {
  audio: ['queue', 'contract'],
  backend: ['queue', 'contract', 'protocol', 'store', 'audio', 'models/identity', ...SETTINGS],
  cli: [''],
  client: ['protocol'],
  config: ['protocol'],
  dialects: ['contract', 'protocol', 'session/events', 'audio', 'text'],
  edge: ['gateway', 'protocol', ...SETTINGS],
  engine: ['contract/chunk-grid', 'models', 'protocol', ...SETTINGS],
  gateway: [
    ...['contract', 'protocol', 'audio', 'voice', 'session', 'text', 'dialects', 'store', 'backend', 'tenancy'],
    ...['outbound', 'speakers', 'queue'],
    ...SETTINGS,
  ],
  models: ['outbound'],
  session: ['contract', 'config/schema'],
  speakers: ['contract', 'session/events', 'voice/energy-detector'],
  store: SETTINGS,
  tenancy: ['protocol', 'outbound', 'store', ...SETTINGS],
  text: ['contract', 'protocol', 'session/events'],
  voice: ['contract', 'audio/resampler'],
  web: ['client'],
};

const RELATIVE_IMPORT = /(?:from |import\()'(\.[^']*)'/g;

function forbiddenImports(file: string): string[] {
  const [folder = ''] = file.split(sep);
  const allowed = [`${folder}/`, ...(MAY_IMPORT[folder] ?? [])];
  return [...readFileSync(join('src', file), 'utf8').matchAll(RELATIVE_IMPORT)]
    .map(([, path = '']) => relative('.', join(dirname(file), path)).replaceAll(sep, '/'))
    .filter((target) => !allowed.some((prefix) => target.startsWith(prefix)))
    .map((target) => `src/${file} may not import ${target}: see scripts/check-imports.ts`);
}

const files = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
const faults = files.flatMap(forbiddenImports);
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
