import { ModelCache } from './cache.js';
import { bytesOf, CALLSIGN, CATALOGUE } from './catalogue.js';
import { isPulled } from './locate.js';
import { megabytes } from './reporter.js';

/** The catalogue as a table. */
export function describeModels(): string {
  const rows = [
    ['NAME', 'SIZE', 'CHUNK', 'STATE', 'LICENCE', 'FOR'],
    ...CATALOGUE.map((model) => [
      model.name,
      `${megabytes(bytesOf(model.files))} MB`,
      model.chunkMs ? `${model.chunkMs} ms` : model.kind,
      isPulled(model.name) ? 'pulled' : '-',
      model.licence,
      model.about,
    ]),
    [CALLSIGN.name, '1 MB', '320 ms', 'built in', 'Apache-2.0', `Tests; it knows ${CALLSIGN.words.length} words`],
  ];
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(width(column))).join('  '));
  return `${lines.map((line) => line.trimEnd()).join('\n')}\n\nCache: ${new ModelCache().root}`;
}
