import fc from 'fast-check';
import type { ClientSecretCreateResponse } from 'openai/resources/realtime/client-secrets';
import type { RealtimeServerEvent } from 'openai/resources/realtime/realtime';
import { expect, expectTypeOf, test } from 'vitest';
import type { z } from 'zod';
import type { StreamFacts } from '../../src/dialects/dialect.js';
import { RealtimeLive } from '../../src/dialects/realtime/live.js';
import { DEFAULT_SETTINGS } from '../../src/dialects/realtime/settings.js';
import { OPENING_FINAL } from '../../src/gateway/streams/transcription.js';
import { type clientSecretReply, type ServerEvent, serverEvent } from '../../src/protocol/realtime.js';
import type { Final, SessionEvent } from '../../src/session/events.js';
import { COMPLETED, DELTA } from '../support/realtime.js';

const RUNS = { seed: 24_000, numRuns: 200 };
const stream = { id: 'session', pool: 'p', sampleRate: 1000 } as StreamFacts;

/** JSON has no `undefined`, which zod's optional fields allow. */
type OnTheWire<T> = T extends object ? { [K in keyof T]: OnTheWire<Exclude<T[K], undefined>> } : T;

test("every message has the type that OpenAI's SDK expects", () => {
  expectTypeOf<OnTheWire<ServerEvent>>().toExtend<RealtimeServerEvent>();
  expectTypeOf<OnTheWire<z.output<typeof clientSecretReply>>>().toExtend<ClientSecretCreateResponse>();
});

/** The dialect, with the test in the place of both its client and its session. */
function open() {
  const pool = { name: 'p' };
  const dialect = new RealtimeLive(stream, DEFAULT_SETTINGS, {
    pools: { choose: () => pool },
    mayUse: () => true,
    forced: {},
  });
  const events: ServerEvent[] = [];
  const keep = (messages: readonly string[]) =>
    events.push(...messages.map((text) => serverEvent.parse(JSON.parse(text))));
  keep(dialect.opening());
  return {
    events,
    render: (event: SessionEvent) => keep(dialect.render(event)),
    send(frame: string | Uint8Array, binary = false) {
      const commands = binary ? dialect.audioInText.refuseBinary() : dialect.read(Buffer.from(frame).toString());
      for (const command of commands) if (command.type === 'reply') keep(command.compose());
      return commands;
    },
  };
}

const wordsAt = (texts: readonly string[], start: number) =>
  texts.map((text) => ({ text, start, end: start + 1, confidence: 1, joined: false }));
const final = (texts: string[], start: number, more: Partial<Final>): Final => ({
  ...OPENING_FINAL,
  words: wordsAt(texts, start),
  start,
  end: start + 100,
  ...more,
});
const COMMIT = '{"type":"input_audio_buffer.commit"}';

test('a frame of any kind is acted on, or answered with one error that changes nothing', () => {
  const loose = (model: Record<string, fc.Arbitrary<unknown>>) =>
    fc.oneof({ arbitrary: fc.record(model, { requiredKeys: [] }), weight: 6 }, fc.jsonValue({ maxDepth: 2 }));
  const oneOf = (...values: unknown[]) =>
    fc.oneof({ arbitrary: fc.constantFrom(...values), weight: 6 }, fc.jsonValue());
  const input = loose({
    format: loose({ type: oneOf('audio/pcm', 'audio/pcmu', 'pcm16'), rate: oneOf(24_000, 0) }),
    transcription: loose({ model: oneOf('gpt-realtime-whisper'), language: oneOf('en', ''), keywords: oneOf(['a']) }),
    turn_detection: loose({ type: oneOf('server_vad', 'semantic_vad'), silence_duration_ms: oneOf(200, -1, 0.5) }),
  });
  const event = fc.oneof(
    fc.record({ type: fc.constant('session.update'), session: loose({ audio: loose({ input }) }) }),
    loose({
      type: oneOf(
        'input_audio_buffer.append',
        'input_audio_buffer.commit',
        'input_audio_buffer.clear',
        'response.create',
      ),
      audio: fc.oneof(fc.base64String(), fc.jsonValue()),
      event_id: oneOf('id'),
    }),
  );
  const text = event.map((value) => JSON.stringify(value));
  const frame = fc.oneof(
    { arbitrary: text, weight: 8 },
    text.map((json) => json.slice(0, -2)),
    fc.uint8Array(),
  );
  const seen = new Set<string>();

  fc.assert(
    fc.property(fc.array(fc.tuple(frame, fc.nat(20))), (frames) => {
      const client = open();
      const session = () => {
        client.send('{"type":"session.update","session":{}}');
        return { ...client.events.pop(), event_id: '' };
      };
      for (const [bytes, kind] of frames) {
        const [before, count] = [session(), client.events.length];
        const commands = client.send(bytes, kind === 0).map(({ type }) => type);
        const answers = client.events.slice(count).map(({ type }) => type);
        const outcome = `${commands} -> ${answers}`;
        seen.add(outcome);
        if (answers[0] === 'error') expect(session()).toEqual(before);
      }
    }),
    RUNS,
  );
  expect([...seen].sort()).toEqual([
    'audio -> ',
    'configure,reply -> session.updated',
    'format,configure,reply -> session.updated',
    'reply -> error',
    'reply,finalize -> ',
    'reply,finalize -> input_audio_buffer.committed,conversation.item.added',
  ]);
});

test('G1: in any order of commits, clears, updates and results, transcripts come whole, in order and one at a time', () => {
  const step = fc.constantFrom(
    'word',
    'word',
    'interim',
    'onset',
    'cut',
    'pause',
    'endpoint',
    'commit',
    'clear',
    'answer',
    'answer',
    'manual',
    'vad',
  );
  fc.assert(
    fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      const client = open();
      const asked: string[] = [];
      const expected: string[] = [];
      let [pending, turn, at, serial] = [[] as string[], [] as string[], 0, 0];
      let [paused, committedAhead] = [false, false];
      const cut = (cause: Final['cause'], kept = true) => {
        client.render(final(pending, at, { cause }));
        turn.push(...pending.splice(0));
        at += 100;
        if (cause !== 'length') expected.push(...turn.splice(0).filter(() => kept || committedAhead));
        paused = committedAhead = false;
      };
      const answer = () => asked.length > 0 && cut('finalize', asked.shift() === 'commit');
      const detect = (turn_detection: unknown) =>
        client.send(JSON.stringify({ type: 'session.update', session: { audio: { input: { turn_detection } } } }));

      for (const name of steps) {
        if (name === 'pause' && !paused) {
          // The session tells of its next cut, and then hears nothing beyond it until it has given that final.
          const count = client.events.length;
          client.render({ type: 'turnEnded', cause: asked.length > 0 ? 'finalize' : 'endpoint', at: at + 100 });
          [paused, committedAhead] = [true, client.events.length > count];
        } else if (name === 'pause' || (paused && (name === 'onset' || name === 'cut'))) continue;
        else if (name === 'word') pending.push(`w${serial++}`);
        else if (name === 'interim') {
          client.render({
            type: 'interim',
            start: at,
            end: at + 50,
            words: wordsAt([...pending, 'guess'], at),
            settled: pending.length,
          });
        } else if (name === 'onset') client.render({ type: 'speechStarted', at });
        else if (name === 'cut') cut('length');
        else if (name === 'endpoint') cut('endpoint');
        else if (name === 'answer') answer();
        else if (name === 'manual') detect(null);
        else if (name === 'vad') detect({ type: 'server_vad' });
        else {
          asked.push(name);
          client.send(JSON.stringify({ type: `input_audio_buffer.${name}` }));
        }
      }
      while (asked.length > 0) answer();
      cut('close');

      const transcripts: string[] = [];
      const committed: string[] = [];
      let item: { id?: string; deltas: string } = { deltas: '' };
      for (const event of client.events) {
        if (event.type === 'input_audio_buffer.committed') {
          expect(event.previous_item_id).toBe(committed.at(-1) ?? null);
          committed.push(event.item_id);
        }
        if (event.type === DELTA || event.type === COMPLETED) {
          item.id ??= event.item_id;
          expect(event.item_id).toBe(item.id);
        }
        if (event.type === DELTA) item.deltas += event.delta;
        if (event.type === COMPLETED) {
          expect([event.item_id, item.deltas]).toEqual([committed[transcripts.length], event.transcript]);
          transcripts.push(event.transcript);
        }
        if (event.type === COMPLETED || event.type === 'input_audio_buffer.cleared') item = { deltas: '' };
      }
      expect([item.id, committed.length]).toEqual([undefined, transcripts.length]);
      expect(transcripts.filter(Boolean).join(' ')).toBe(expected.join(' '));
      const count = (name: string) => steps.filter((each) => each === name).length;
      expect(transcripts.length).toBeGreaterThanOrEqual(count('commit'));
      expect(client.events.filter(({ type }) => type === 'input_audio_buffer.cleared')).toHaveLength(count('clear'));
    }),
    RUNS,
  );
});

const update = (input: object) => JSON.stringify({ type: 'session.update', session: { audio: { input } } });
const namesOf = (events: ServerEvent[]) =>
  events
    .splice(0)
    .map(({ type }) => type.split('.').at(-1))
    .join(' ');

test.for([{ type: 'server_vad', threshold: 0.7 }, { threshold: 0.7 }])(
  'an update of %j changes nothing else',
  (change) => {
    const client = open();
    const before = { type: 'server_vad', silence_duration_ms: 900, prefix_padding_ms: 100 };
    for (const turn_detection of [before, change]) client.send(update({ turn_detection }));
    expect(client.events.at(-1)).toMatchObject({
      session: { audio: { input: { turn_detection: { ...before, ...change } } } },
    });
  },
);

test('without turn detection, each commit is acknowledged at once, however late the text is', () => {
  const client = open();
  for (const frame of [update({ turn_detection: null }), COMMIT, COMMIT]) client.send(frame);
  expect(namesOf(client.events)).toBe('created updated committed added committed added');
  client.render(final(['one'], 0, { cause: 'finalize' }));
  client.render(final(['two'], 100, { cause: 'finalize' }));
  expect(client.events.filter(({ type }) => type === COMPLETED)).toMatchObject([
    { transcript: 'one', usage: { seconds: 0.1 } },
    { transcript: 'two', usage: { seconds: 0.1 } },
  ]);
});

test('a final that spans two committed turns gives each its own words', () => {
  const client = open();
  for (const at of [0, 100]) {
    client.render({ type: 'speechStarted', at });
    client.render({ type: 'turnEnded', cause: 'endpoint', at: at + 100 });
  }
  expect(namesOf(client.events)).toMatch(/^created( speech_started speech_stopped committed added){2}$/);
  client.render(
    final([], 0, { cause: 'endpoint', end: 200, words: [...wordsAt(['one'], 10), ...wordsAt(['two'], 110)] }),
  );
  expect(client.events.filter(({ type }) => type === COMPLETED)).toMatchObject([
    { transcript: 'one' },
    { transcript: 'two' },
  ]);
});

test('a delta that proves wrong is not built on, and the transcript corrects it', () => {
  const client = open();
  client.render({ type: 'interim', start: 0, end: 50, words: wordsAt(['wreck', 'a'], 0), settled: 1 });
  client.send(COMMIT);
  client.render(final(['recognize', 'speech'], 0, { cause: 'finalize' }));
  expect(client.events.filter(({ type }) => type === DELTA)).toMatchObject([{ delta: 'wreck' }]);
  expect(client.events.at(-1)).toMatchObject({ transcript: 'recognize speech' });
});

test('lost audio is named on its item, which fails if it has no words', () => {
  const client = open();
  for (const [index, words] of [['some'], []].entries()) {
    client.send(COMMIT);
    const start = 100 * index;
    client.render(
      final(words, start, { cause: 'finalize', truncated: true, gaps: [{ start: start + 50, end: start + 100 }] }),
    );
  }
  expect(client.events.filter((event) => 'content_index' in event && event.type !== DELTA)).toMatchObject([
    { transcript: 'some', belay: { truncated: true, gaps: [{ start: 0.05, end: 0.1 }] } },
    { error: { code: 'INCOMPLETE' } },
  ]);
});

test.for([
  ['in lines', 'AAEC\r\n//79'],
  ['with a space after each character', 'A A E C / / 7 9 '],
  ['for URLs', 'AAEC__79'],
])('base64 %s is read like any other', ([, audio]) => {
  const commands = open().send(JSON.stringify({ type: 'input_audio_buffer.append', audio }));
  expect(commands).toEqual([{ type: 'audio', bytes: Uint8Array.of(0, 1, 2, 255, 254, 253) }]);
});

test.for(['AAE=AAE=', 'AA\u202fC', 'AA.C'])('the audio %j is refused, since part of it would be lost', (audio) => {
  const client = open();
  client.send(JSON.stringify({ type: 'input_audio_buffer.append', audio }));
  expect(client.events.at(-1)).toMatchObject({ error: { param: 'audio' } });
});
