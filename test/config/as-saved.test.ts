import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, expect, test } from 'vitest';
import { z } from 'zod';
import { loadConfig } from '../../src/config/load.js';
import { parseUnquoting } from '../../src/config/quoted-values.js';

const folder = mkdtempSync(`${tmpdir()}/belay-config-`);
afterAll(() => rmSync(folder, { recursive: true }));
const POOLS = 'pools:\n  english:\n    backends: [ws://127.0.0.1:6006]\n';

function load(content: string, name = 'belay.yaml') {
  writeFileSync(`${folder}/${name}`, content);
  return loadConfig(`${folder}/${name}`, {});
}

test('every number and boolean may be in quotes', () => {
  const config = load(POOLS);
  const quoted = JSON.stringify(config, (_, value) =>
    ['number', 'boolean'].includes(typeof value) ? `${value}` : value,
  );
  expect(quoted).toContain('"port":"8080"');
  expect(load(quoted, 'belay.json')).toEqual(config);
});

test('the schema decides what is unquoted, in unions and lists too', () => {
  const schema = z.object({
    text: z.string(),
    either: z.union([z.literal('auto'), z.int()]),
    choice: z.literal([8000, 16_000]),
    list: z.array(z.union([z.string(), z.object({ on: z.boolean() })])),
  });
  const { data } = parseUnquoting(schema, { text: '12', either: '3', choice: '8000', list: ['1', { on: 'False' }] });
  expect(data).toEqual({ text: '12', either: 3, choice: 8000, list: ['1', { on: false }] });
});

test.each(['"80 80"', '"8,080"', '""', '"true"', '"99999"'])('a port of %s is refused, with its line', (port) => {
  expect(() => load(`${POOLS}listen:\n  port: ${port}\n`)).toThrow(/belay.yaml:5: listen.port/);
});

test('lines may end in CR, and are still counted', () => {
  expect(load(`# mine\n${POOLS}`.replaceAll('\n', '\r'))).toEqual(load(POOLS));
  expect(() => load(`${POOLS}lissen: {}\n`.replaceAll('\n', '\r'))).toThrow(/belay.yaml:4: lissen/);
});

test.each([
  [`\`\`\`yaml\n${POOLS}\`\`\`\n`, /belay.yaml:1: .*code fence/],
  [`${POOLS}listen:\n  port:\u00a08081\n`, /belay.yaml:5: .*no-break space/],
])('what a paste brings along is named', (content, message) => {
  expect(() => load(content)).toThrow(message);
});
