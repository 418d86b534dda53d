import { once } from 'node:events';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { allHealthy } from '../support/failover.js';
import { call } from '../support/fleet.js';
import { Flux } from '../support/flux.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import type { Query } from '../support/live.js';
import { installed, until } from '../support/processes.js';
import { encodeAs, Realtime } from '../support/realtime.js';
import { clip, SAMPLE_RATE, silence } from '../support/speech.js';
import { startScriptedBackend } from './scripted-backend.js';

const [oneTurn, threeTurns, noPause] = [clip('one-turn'), clip('three-turns'), clip('no-pause')];
const [hello, digits, goodbye] = threeTurns.phrases.map(({ start, end }) =>
  threeTurns.pcm.subarray(2 * Math.round((start - 0.05) * SAMPLE_RATE), 2 * Math.round(end * SAMPLE_RATE)),
);
/** Two pauses of a second, of which the second is in the middle of a number. */
const hesitant = Buffer.concat([hello, silence(1), digits, silence(1), goodbye, silence(1)]);
const FORCE = { type: 'ForceEndTurn' };

let engine: Engine;
let french: Awaited<ReturnType<typeof startScriptedBackend>>;
let gateway: Gateway;

beforeAll(async () => {
  [engine, french] = await Promise.all([startEngine(), startScriptedBackend()]);
  gateway = await startGateway({
    pools: {
      english: { backends: [engine.url], languages: ['en'] },
      french: { backends: [french.url], languages: ['fr'] },
    },
    limits: {
      tenants: { single: { streams: 1 }, bank: { options: { redact: 'aggressive_numbers', profanity_filter: true } } },
    },
  });
  french.tokens = [' il', ' a'];
});

afterAll(() => {
  french?.close();
  return Promise.all([gateway?.kill(), engine?.kill()]);
});

const connect = (query: Query = {}, tenant = 'acme') => Flux.connect(gateway, query, tenant);
const namesIn = (flux: Flux) => flux.all('TurnInfo').flatMap(({ event }) => (event === 'Update' ? [] : [event]));

describe('turns', () => {
  test('each starts and ends, and only a pause in a number makes one wait', async () => {
    const flux = (await connect()).send(threeTurns.pcm, silence(1));
    await flux.wait('EndOfTurn', 3);
    expect(await flux.finish()).toEqual(threeTurns.phrases.map(({ text }) => text));
    expect(namesIn(flux).join(' ')).toMatch(/^(StartOfTurn EndOfTurn ?){3}$/);
    for (const [index, end] of flux.events('EndOfTurn').entries()) {
      expect(end.trigger).toBe('model');
      expect(end.end_of_turn_confidence).toBeGreaterThanOrEqual(0.7);
      expect(end.audio_window_end - threeTurns.phrases[index].end).toBeCloseTo([0.36, 1.5, 0.36][index], 0);
    }
  });

  test('Update comes four times a second between turns too', async () => {
    const flux = await connect();
    for (let count = 1; count <= 4; count++) await flux.send(silence(0.25), silence(0.06)).wait('Update', count);
    expect(await flux.finish()).toEqual([]);
  });

  test.for([
    [{}, 'five five five one'],
    [{ numerals: true }, '5 5 5 1'],
    [{ redact: 'numbers' }, '*'],
  ] as const)('a pause in a number is outlasted with %o', async ([query, number]) => {
    const turns = await (await connect(query)).send(hesitant).finish();
    expect(turns.slice(1)).toEqual([`${number} thanks goodbye`]);
  });

  test('an eager end is withdrawn when the caller goes on, and confirmed when not', async () => {
    const flux = (await connect({ eager_eot_threshold: 0.3, eot_threshold: 1, eot_timeout_ms: 60_000 })).send(
      digits,
      silence(1),
    );
    await flux.wait('EagerEndOfTurn');
    await flux.send(goodbye, silence(1)).wait('EagerEndOfTurn', 2);
    expect(await flux.finish()).toEqual(['five five five one thanks goodbye']);
    expect(namesIn(flux)).toEqual(['StartOfTurn', 'EagerEndOfTurn', 'TurnResumed', 'EagerEndOfTurn', 'EndOfTurn']);
  });

  test('at a threshold of 1 only the timeout ends one', async () => {
    const flux = (await connect({ eot_threshold: 1, eot_timeout_ms: 2000 })).send(hesitant, silence(2));
    expect(await flux.wait('EndOfTurn')).toMatchObject([{ transcript: threeTurns.text, trigger: 'timeout' }]);
    await flux.finish();
  });

  test('one that waits ends although its client has stopped sending', async () => {
    const flux = (await connect()).send(digits);
    expect(await flux.wait('EndOfTurn')).toMatchObject([{ transcript: 'five five five one', trigger: 'model' }]);
    await flux.finish();
  });

  test('ForceEndTurn ends one with its last word, and is only warned of outside one', async () => {
    const flux = (await connect()).send(digits, FORCE, FORCE, oneTurn.pcm);
    expect(await flux.finish()).toEqual(['five five five one', oneTurn.text]);
    expect(flux.events('EndOfTurn').map(({ trigger }) => trigger)).toEqual(['manual', 'manual']);
    expect(flux.all('Warning')).toMatchObject([{ code: 'FORCE_END_TURN_NO_ACTIVE_TURN' }]);
  });

  test('a hint chooses the pool, and English words are no cue in its language', async () => {
    const flux = (await connect({ model: 'flux-general-multi', language_hint: 'fr' })).send(hello, silence(1));
    const [end] = await flux.wait('EndOfTurn');
    await flux.finish();
    expect(end.audio_window_end).toBeLessThan(hello.length / 2 / SAMPLE_RATE + 0.6);
    expect(end).toMatchObject({ transcript: 'il a', trigger: 'model', languages: ['fr'], languages_hinted: ['fr'] });
  });

  test.skipIf(!installed('ffmpeg')).for([
    ['semantic_vad', ['five five five one thanks goodbye', 'five five five one']],
    ['server_vad', ['five five five one', 'thanks goodbye', 'five five five one']],
  ] as const)('on /v1/realtime, %s gives the items %j', async ([type, items]) => {
    const client = (await Realtime.connect(gateway.url, await token())).update({ turn_detection: { type } });
    client.append(encodeAs('audio/pcm', Buffer.concat([digits, silence(1), goodbye, silence(1), digits, silence(3)])));
    expect(await client.transcripts(items.length)).toEqual(items);
    client.socket.close();
  });
});

describe('Configure', () => {
  test('changes what it names, and leaves the rest', async () => {
    const change = { type: 'Configure', thresholds: { eot_threshold: 1 }, keyterms: ['DELTA'], numerals: true };
    const flux = (await connect({ eot_timeout_ms: 4000 })).send(change, hesitant);
    expect(await flux.finish()).toEqual(['hello 3 9 DELTA 5 5 5 1 thanks goodbye']);
    expect(flux.all('ConfigureSuccess')).toMatchObject([
      { thresholds: { eot_threshold: 1, eot_timeout_ms: 4000 }, keyterms: ['DELTA'], numerals: true },
    ]);
  });

  test('takes one key term as a string', async () => {
    const flux = (await connect()).send({ type: 'Configure', keyterms: 'Delta Force' });
    await flux.finish();
    expect(flux.all('ConfigureSuccess')).toMatchObject([{ keyterms: ['Delta Force'] }]);
  });

  test.for([
    [{ thresholds: { eager_eot_threshold: 0.8 } }, 'may not be above eot_threshold'],
    [{ thresholds: { eot_timeout_ms: 1 } }, 'eot_timeout_ms: must be a number from 500'],
    [{ language_hints: ['fr'] }, 'need model=flux-general-multi'],
  ] as const)('with %j changes nothing, and the stream goes on', async ([change, why]) => {
    const flux = (await connect()).send({ type: 'Configure', numerals: true, ...change }, digits);
    expect(await flux.finish()).toEqual(['five five five one']);
    const failure = { code: 'BAD_OPTION', error_code: 'BAD_OPTION', description: expect.stringContaining(why) };
    expect(flux.all('ConfigureFailure')).toMatchObject([failure]);
  });
});

describe('errors', () => {
  test.for([
    [{ eot_threshold: 0.4 }, 'eot_threshold'],
    [{ eot_threshold: 'high' }, 'eot_threshold'],
    [{ eager_eot_threshold: 0.8 }, 'eager_eot_threshold'],
    [{ eot_timeout_ms: 60_001 }, 'eot_timeout_ms'],
    [{ redact: 'pci' }, 'redact'],
    [{ encoding: 'flac' }, 'encoding'],
    [{ language_hint: 'fr' }, 'flux-general-multi'],
    [{ model: 'flux-general-multi', language_hint: 'de' }, 'use one of en, fr'],
  ] as const)('%o is refused', async ([query, named]) => {
    await expect(connect(query)).rejects.toMatchObject({
      status: 400,
      body: { err_msg: expect.stringContaining(named) },
    });
  });

  test.for(['{', '{"type":"KeepAlive"}', '{"type":"Configure","keyterms":1}'])(
    'the message %s ends the stream, after its open turn',
    async (text) => {
      const flux = (await connect()).send(oneTurn.pcm);
      flux.live.socket.send(text);
      expect(await flux.closed()).toBe(1008);
      expect(flux.messages.slice(-2)).toMatchObject([
        { event: 'EndOfTurn', transcript: oneTurn.text },
        { type: 'Error', code: 'UNPARSABLE_CLIENT_MESSAGE' },
      ]);
    },
  );
});

describe('as any session', () => {
  test("it counts against its tenant's streams, and leaves usage and a record", async () => {
    const flux = await connect({ tag: 'agent' }, 'single');
    await expect(connect({}, 'single')).rejects.toMatchObject({ status: 429 });
    await flux.send(oneTurn.pcm).finish();
    const reader = await token('single', { scopes: ['stt:usage'] });
    const read = async (path: string) => (await call(`GET ${gateway.url}/v1/${path}`, reader)).body;
    await expect.poll(async () => (await read('usage')).audio_seconds).toBeCloseTo(oneTurn.seconds, 1);
    await expect
      .poll(async () => (await read('requests?tag=agent')).requests)
      .toMatchObject([{ id: flux.messages[0].request_id, outcome: 'closed' }]);
  });

  test("its tenant's redaction holds in every message, whatever it configures", async () => {
    const flux = (await connect({}, 'bank')).send({ type: 'Configure', numerals: true }, hesitant);
    expect(await flux.finish()).toEqual(['hello * delta', '* thanks goodbye']);
    const shown = flux
      .all('TurnInfo')
      .flatMap(({ transcript, words }) => [transcript, ...words.map(({ word }) => word)]);
    expect(shown.join(' ')).not.toMatch(/three|nine|five|one|\d/);
    const hinted = connect({ model: 'flux-general-multi', language_hint: 'fr' }, 'bank');
    await expect(hinted).rejects.toThrow('always redacted');
  });

  test("ConfigureSuccess gives its tenant's forced value, which is the one in force", async () => {
    const flux = (await connect({}, 'bank')).send({ type: 'Configure', profanity_filter: false }, digits);
    await flux.finish();
    expect(flux.all('ConfigureSuccess')).toMatchObject([{ profanity_filter: true }]);
  });

  test('it is in the OpenAPI description', async () => {
    const { paths } = await (await fetch(`${gateway.url}/openapi.json`)).json();
    expect(paths['/v2/listen'].get.parameters.map(({ name }) => name)).toContain('eager_eot_threshold');
    expect(JSON.stringify(paths['/v2/listen'].get.responses[101])).toContain('TurnResumed');
  });

  test('a turn outlives its engine, and a drain ends the next with its words', async () => {
    const doomed = await startEngine();
    const own = await startGateway({ pools: { p: { backends: [doomed.url] } }, session: { drainTimeoutMs: 100 } });
    onTestFinished(() => Promise.all([own.kill(), doomed.kill()]).then(() => {}));
    await allHealthy(own, 'p', [doomed]);
    const half = 2 * 7 * SAMPLE_RATE;
    const flux = (await Flux.connect(own)).send(noPause.pcm.subarray(0, half));
    await flux.wait('StartOfTurn');
    await doomed.restart();
    await flux.send(noPause.pcm.subarray(half), FORCE, oneTurn.pcm).wait('StartOfTurn', 2);
    await Promise.all([own.drain(), flux.closed()]);
    expect(flux.events('EndOfTurn').map(({ transcript }) => transcript)).toEqual([noPause.text, oneTurn.text]);
    expect(flux.all('Error')).toMatchObject([{ code: 'DRAINING' }]);
  });

  test('pings hold it open, and without them it ends as idle', async () => {
    const own = await startGateway({ pools: { p: { backends: [engine.url] } }, session: { idleTimeoutMs: 500 } });
    onTestFinished(() => own.kill());
    const pinging = await Flux.connect(own);
    const silent = await Flux.connect(own);
    await until('the silent stream to end', async () => {
      pinging.live.socket.ping();
      await once(pinging.live.socket, 'pong');
      return !silent.live.open;
    });
    expect(silent.all('Error')).toMatchObject([{ code: 'NET-0001', description: 'no audio or ping came for 3 s' }]);
    expect(await pinging.send(hello).finish()).toEqual(['hello three nine delta']);
  });
});
