import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { DOORS, listen, stereoWav } from '../support/files.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { Live, type Query } from '../support/live.js';
import { until } from '../support/processes.js';
import { clip, SAMPLE_RATE } from '../support/speech.js';

const [oneTurn, threeTurns, noPause] = [clip('one-turn'), clip('three-turns'), clip('no-pause')];
const DIGIT = /\b(zero|one|two|three|four|five|six|sev(en)?|eight|nine)\b/i;
let engine: Engine;
let gateway: Gateway;

beforeAll(async () => {
  engine = await startEngine();
  gateway = await startGateway({
    pools: { callsign: { backends: [engine.url] } },
    limits: { tenants: { bank: { options: { redact: 'aggressive_numbers', numerals: false } } } },
  });
});
afterAll(() => Promise.all([gateway?.kill(), engine?.kill()]));

const asBank = async (query: Query) => Live.connect(gateway.url, { token: await token('bank'), query });
const between = (pcm: Buffer, from: number, to?: number) =>
  pcm.subarray(2 * Math.round(from * SAMPLE_RATE), to && 2 * Math.round(to * SAMPLE_RATE));
const shown = (live: Live) => JSON.stringify(live.results.map(({ channel }) => channel));

describe.concurrent('text options', () => {
  test('a stream with no pause is formatted as if it had never been cut', async ({ expect }) => {
    const live = await gateway.connect({ smart_format: true });
    await live.send(noPause.pcm).finish();
    expect(live.text).toContain('oscar 80441860898 victor 38391 uniform 0 delta');
    expect(live.finals.length).toBeGreaterThan(1);
  });

  test.for(DOORS)('$path takes every repeated option', async (door, { expect }) => {
    const options: [string, string][] = [
      ['smart_format', 'true'],
      ['keyterm', 'DELTA'],
      ['keyterm', 'Good-Bye'],
      ['replace', 'hello:hi'],
      ['replace', 'thanks'],
    ];
    const reply = await door.post(gateway, readFileSync(threeTurns.path), options);
    expect(door.textOf(await reply.json())).toBe('hi 39 DELTA 5551 Good-Bye');
  });

  test('Configure changes key terms and numerals from the next final on', async ({ expect }) => {
    const live = await gateway.connect({ keyterm: 'TANGO', endpointing: false });
    await live.send(oneTurn.pcm).finalize();
    live.socket.send(
      JSON.stringify({ type: 'Configure', keyterms: Array(201).fill('x'), features: { numerals: true } }),
    );
    await live.send(oneTurn.pcm).finalize();
    live.socket.send(JSON.stringify({ type: 'Configure', keyterms: ['HELLO'], features: { numerals: true } }));
    await live.send(oneTurn.pcm).finish();
    const before = 'hello four seven TANGO november';
    expect(live.text).toBe(`${before} ${before} HELLO 4 7 tango november`);
    expect(live.messages.filter(({ type }) => type.startsWith('Configure'))).toMatchObject([
      { type: 'ConfigureFailure', description: expect.stringContaining('200') },
      { type: 'ConfigureSuccess' },
    ]);
  });

  test('G12: no digit shows in an interim or on either side of a Finalize and a resume', async ({ expect }) => {
    const query = { redact: 'pci', interim_results: true, resumable: true };
    const first = await gateway.connect(query);
    await first.play(between(noPause.pcm, 3.431, 5.9), 3);
    const { checkpoint, replay_from } = (await first.finalize()).belay ?? { replay_from: 0 };
    first.reset();
    const second = await gateway.connect({ ...query, resume: checkpoint });
    await second.play(between(noPause.pcm, 3.431 + replay_from, 9.3), 3);
    await second.finish();
    expect(shown(first) + shown(second)).not.toMatch(DIGIT);
    expect([first.text, second.text]).toEqual([
      expect.stringMatching(/oscar \[REDACTED\]/),
      expect.stringMatching(/^\[/),
    ]);
  });

  test('G12: a short number is masked when another channel may have the rest of it', async ({ expect }) => {
    const textOf = async (audio: Buffer) => {
      const reply = await listen(gateway, audio, { redact: 'pci', multichannel: 'true' });
      return DOORS[0]?.textOf(await reply.json());
    };
    expect(await textOf(readFileSync(threeTurns.path))).toContain('five five five one');
    expect(await textOf(stereoWav(threeTurns.pcm, oneTurn.pcm))).not.toMatch(DIGIT);
  });

  test("G12: a client cannot undo its tenant's redaction", async ({ expect }) => {
    const live = await asBank({ redact: false, numerals: true, replace: 'four:4' });
    live.socket.send(JSON.stringify({ type: 'Configure', features: { redact: false } }));
    expect(await live.send(oneTurn.pcm).finish()).toBe('hello [REDACTED] tango november');
    expect(live.messages.at(-1)).toMatchObject({ warnings: [{ parameter: 'numerals' }] });
    await expect(asBank({ language: 'es' })).rejects.toThrow(/400 BAD_OPTION.*always redacted/);
    for (const door of DOORS) {
      const reply = await door.post(gateway, readFileSync(oneTurn.path), {}, 'bank');
      expect(door.textOf(await reply.json())).toBe('hello [REDACTED] tango november');
    }
  });

  test('an option with no effect is named to the client and in the log', async ({ expect }) => {
    const options = { language: 'de', smart_format: 'true', sentiment: 'true' };
    const warnings = [
      { parameter: 'sentiment' },
      { parameter: 'smart_format', message: expect.stringMatching(/English/) },
    ];
    const live = await gateway.connect(options);
    expect(await live.send(oneTurn.pcm).finish()).toBe(oneTurn.text);
    expect(live.messages.at(-1)).toMatchObject({ type: 'Metadata', warnings });
    expect(live.headers['belay-ignored']).toBe('sentiment, smart_format');
    await until('the log line', () => gateway.process.stdout.includes('"ignored":["sentiment","smart_format"]'));
    const file = await listen(gateway, readFileSync(oneTurn.path), options);
    expect(await file.json()).toMatchObject({ metadata: { warnings } });
  });

  test.for<[[string, string][], RegExp]>([
    [Array(201).fill(['keyterm', 'x']), /keyterm: .*200/],
    [[['keyterm', 'x'.repeat(101)]], /keyterm.*100 characters/],
    [Array(201).fill(['replace', 'x:y']), /replace: .*200/],
    [[['replace', ':y']], /find:replacement/],
    [[['redact', 'pci,pii']], /pii is not supported/],
  ])('a refusal states its cause or its limit: %#', async ([options, message], { expect }) => {
    const reply = await listen(gateway, readFileSync(oneTurn.path), options);
    expect([reply.status, await reply.text()]).toEqual([400, expect.stringMatching(message)]);
  });
});
