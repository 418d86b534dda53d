import { describe, expect, test } from 'vitest';
import { HoldBack } from '../../src/session/delivery/hold-back.js';
import { Harness, word } from './harness.js';

describe('padding', () => {
  test.each([
    { speech: 1000, silence: 0, serverPadding: 0, sent: 1750 },
    { speech: 880, silence: 0, serverPadding: 0, sent: 1430 },
    { speech: 880, silence: 230, serverPadding: 0, sent: 1430 },
    { speech: 1000, silence: 0, serverPadding: 300, sent: 1450 },
    { speech: 1000, silence: 0, serverPadding: 800, sent: 1000 },
  ])('is just enough to decode the tail: %o', ({ speech, silence, serverPadding, sent }) => {
    const call = new Harness({}, { serverPadding });
    call.speak(speech);
    call.pause(silence);
    call.session.finalize(0);
    expect(call.leg.samples).toHaveLength(sent);
    expect(call.leg.zeros).toBe(sent - speech - silence);
    expect(call.leg.finished).toBe(true);
  });

  test('an endpoint flushes and keeps its leg, and the gate then holds all but the pre-roll', () => {
    const call = new Harness();
    call.speak(1000);
    call.pause(500);
    call.decode(word('yes', 500));
    expect(call.finals).toMatchObject([{ cause: 'endpoint', speechFinal: true, end: 1500 }]);

    const flushed = call.leg.samples.length;
    call.pause(20_000);
    expect(call.leg.samples).toHaveLength(flushed);
    expect(call.finals[1]).toMatchObject({ cause: 'silence', words: [], speechFinal: false, end: 21_000 });
    call.speak(140);
    expect(call.leg.samples).toHaveLength(flushed + 640);
    expect(call.requests).toEqual(['start']);
  });

  test('the gate closes again soon after a sound that held no word', () => {
    const call = new Harness({ endpointingMs: null });
    call.speak(20);
    for (let step = 0; step < 50; step++) {
      call.pause(200);
      call.decode();
    }
    expect(call.leg.samples.length).toBeLessThan(2000);
  });
});

describe('marks', () => {
  test('G2: a Finalize absorbs the endpoint before it, so that the answer carries the words', () => {
    const call = new Harness();
    call.speak(1000);
    call.pause(600);
    call.session.finalize(0);
    call.decode(word('yes', 500));
    expect(call.finals).toMatchObject([{ cause: 'finalize', end: 1600, words: [{ text: 'yes' }] }]);
  });

  test('G10: after a burst of eight, Finalizes that need a backend go at four a second, untruncated', () => {
    const call = new Harness({ finalize: 'flush', finalizeTimeoutMs: 100 });
    for (let turn = 0; turn < 10; turn++) {
      call.speak(100);
      call.session.finalize(0);
      call.decode();
    }
    expect(call.finals).toHaveLength(8);
    for (const answered of [9, 10]) {
      call.wait(250);
      call.decode();
      expect(call.finals).toHaveLength(answered);
    }
    expect(call.finals.some((final) => final.truncated)).toBe(false);
  });

  test('G10: a flood of Finalizes ends the session, after its text and an answer to each that it took', () => {
    const call = new Harness();
    call.speak(1000);
    for (let count = 0; count < 500; count++) call.session.finalize(0);
    call.decode(word('yes', 500));
    expect(call.texts[0]).toBe('yes');
    expect(call.finals.filter((final) => final.cause === 'finalize')).toHaveLength(65);
    expect(call.events.at(-1)).toEqual({ type: 'ended', cause: 'finalizeFlood' });
  });

  test('G9: too long a backlog ends the session with its first words, and names the rest', () => {
    const call = new Harness({ maxBacklogMs: 20_000 });
    call.speak(30_000);
    call.decode(word('yes', 500));
    expect(call.texts.join('')).toBe('yes');
    expect(call.finals.at(-1)).toMatchObject({ truncated: true, gaps: [{ start: 5000, end: 30_000 }] });
    expect(call.events.at(-1)).toEqual({ type: 'ended', cause: 'backlog' });
    expect(call.session.meteredSamples).toBe(5000);
  });
});

describe('timers', () => {
  test('G4: a result that is stallMs later than the backend’s pace fails the leg over', () => {
    const call = new Harness();
    call.leg.paceMs = 200;
    call.speak(470);
    call.wait(899);
    expect(call.leg.closed).toBeNull();
    call.wait(1);
    expect(call.leg.closed).toBe('stalled');
    expect(call.requests).toEqual(['start', 'failover']);
  });

  test('G2: a Finalize with no backend is answered with the furthest words, and the rest is named', () => {
    const call = new Harness();
    call.speak(2000);
    call.decode(word('yes', 500));
    call.fail('died');
    call.session.finalize(0);
    call.wait(1499);
    expect(call.finals).toEqual([]);
    call.wait(1);
    expect(call.finals).toMatchObject([
      { truncated: true, words: [{ text: 'yes' }], gaps: [{ start: 1200, end: 2000 }] },
    ]);

    call.open();
    call.speak(470);
    expect(call.leg.samples).toHaveLength(470);
  });

  test('G2: a Finalize is retried twice', () => {
    const call = new Harness();
    call.speak(300);
    call.session.finalize(0);
    for (let retry = 0; retry < 2; retry++) {
      call.fail('broken');
      call.open();
    }
    expect(call.finals).toEqual([]);
    call.fail('broken');
    expect(call.finals).toMatchObject([{ truncated: true, gaps: [{ start: 0, end: 300 }] }]);
  });

  test('G1: the retries that one Finalize spent are not held against the marks behind it', () => {
    const call = new Harness();
    for (let turn = 0; turn < 2; turn++) {
      call.speak(300);
      call.session.finalize(0);
    }
    for (let attempt = 0; attempt < 3; attempt++) {
      call.fail('broken');
      call.open();
    }
    call.decode(word('yes', 450));
    expect(call.finals).toMatchObject([{ truncated: true }, { truncated: false, words: [{ text: 'yes' }] }]);
  });

  test('G1: an endpoint waits out an outage, where a Finalize would not', () => {
    const call = new Harness();
    call.fail('died');
    call.speak(1000);
    call.pause(600);
    call.wait(30_000);
    call.open();
    call.decode(word('yes', 500));
    expect(call.finals).toMatchObject([{ truncated: false, gaps: [], words: [{ text: 'yes' }] }]);
  });

  test('G1: a recording that closes during an outage waits for a backend, for as long as a file would', () => {
    const call = new Harness();
    call.fail('died');
    call.speak(40_000);
    call.session.close(0);
    call.wait(59_000);
    expect(call.finals).toEqual([]);
    call.wait(1000);
    expect(call.finals).toMatchObject([{ truncated: true, gaps: [{ start: 0, end: 40_000 }] }]);
  });

  test('G4: an outage that truncated an answer long ago is not held against a later move', () => {
    const call = new Harness();
    call.speak(1000);
    call.fail('died');
    call.session.finalize(0);
    call.wait(1500);
    call.open();
    for (let second = 0; second < 70; second++) {
      call.pause(1000);
      call.wait(1000);
    }
    call.move();
    call.wait(100);
    expect(call.requests).toEqual(['start', 'failover', 'rotation']);
    expect(call.events.filter(({ type }) => type === 'ended')).toEqual([]);
  });

  test('an outage ends the session in the end', () => {
    const call = new Harness();
    call.fail('died');
    call.speak(1000);
    call.wait(60_000);
    expect(call.events.slice(-2)).toMatchObject([{ gaps: [{ start: 0, end: 1000 }] }, { cause: 'outage' }]);
  });

  test('KeepAlive alone keeps a session for a minute, and nothing at all does not', () => {
    const call = new Harness();
    for (let count = 0; count < 12; count++) {
      call.wait(5000);
      call.session.keepAlive(call.now);
    }
    expect(call.events).toEqual([]);
    call.wait(10_000);
    expect(call.events.at(-1)).toEqual({ type: 'ended', cause: 'idle' });
  });

  test.each([
    ['for longer than the idle timeout', 0, 13_400],
    ['until just after the idle timeout', 90, 10_100],
  ])('a driver that is held up %s does not blame the client', (_, keptAliveAt, wokenAt) => {
    const call = new Harness();
    call.wait(keptAliveAt);
    call.session.keepAlive(call.now);
    call.now = wokenAt;
    call.session.wake(call.now);
    call.pause(20);
    call.wait(9000);
    expect(call.events).toEqual([]);
    call.wait(1000);
    expect(call.events.at(-1)).toEqual({ type: 'ended', cause: 'idle' });
  });

  test('a pong proves a pause only if no audio came ahead of it', () => {
    const call = new Harness();
    call.speak(100);
    call.wait(1100);
    expect(call.pings).toBe(1);
    call.speak(100);
    call.session.pong(call.now);
    expect(call.leg.samples).toEqual([]);

    call.wait(1100);
    call.session.pong(call.now);
    call.decode(word('yes', 450));
    expect(call.finals).toMatchObject([{ cause: 'endpoint', words: [{ text: 'yes' }] }]);
  });
});

test('a late stop joins a word that is held back', () => {
  const call = new Harness({}, {}, { revisers: (context) => [new HoldBack(context, (words) => words.length < 2)] });
  call.speak(1000);
  call.pause(500);
  call.decode(word('yes', 500));
  call.speak(1000);
  call.pause(500);
  call.decode(word('yes?', 500), word('no', 2200));
  expect(call.texts).toEqual(['yes? no']);
});

describe('legs', () => {
  /** A first turn, which the leg hears and writes. */
  function afterATurn(options = {}) {
    const call = new Harness({ answerAhead: false, ...options });
    call.speak(1000);
    call.pause(1500);
    call.decode(word('hello', 900));
    return call;
  }

  test.each([
    { speech: 400, pause: 1500 },
    { speech: 3000, pause: 0 },
  ])('G1: speech that a leg stays blank through is heard again on a fresh one: %o', ({ speech, pause }) => {
    const call = afterATurn();
    const blank = call.leg;
    call.speak(speech);
    call.pause(pause);
    call.decode(word('hello', 900));
    expect(blank.closed).toBe('spent');

    call.open();
    call.pause(1500);
    call.decode(word('again', 500 + speech));
    expect(call.leg.samples.filter((value) => value === 1000)).toHaveLength(speech);
    expect(call.texts.filter(Boolean)).toEqual(['hello', 'again']);
  });

  test('G1: the words before a blank stretch are delivered once', () => {
    const call = new Harness({ endpointingMs: null });
    call.speak(4000);
    call.decode(word('hello', 900));
    call.open();
    call.session.finalize(call.now);
    call.decode(word('hello', 900), word('again', 3000));
    expect(call.texts).toEqual(['hello', 'again']);
  });

  test('G1: a sentence that is left out between two others is heard again', () => {
    const call = new Harness({ endpointingMs: null }, { tail: 1400 });
    call.speak(1000);
    call.pause(300);
    call.speak(3500);
    call.decode(word('first', 900), word('third', 4000));
    call.open({ tail: 1400 });
    call.session.finalize(call.now);
    call.decode(word('second', 1000), word('third', 2900));
    expect(call.texts).toEqual(['first', 'second third']);
  });

  test('G9: sound that a fresh leg finds no words in either is not replayed again', () => {
    const call = afterATurn();
    call.speak(3000);
    call.decode(word('hello', 900));
    call.open();
    call.speak(20_000);
    call.decode();
    expect([call.leg.closed, call.requests]).toEqual([null, ['start', 'rotation']]);
  });

  test('G1: after a client has stopped in mid-word, the next leg hears the whole word and does not repeat it', () => {
    const call = new Harness({ answerAhead: false });
    call.speak(2000);
    call.decode(word('four', 1200));
    call.move();
    call.wait(1500);
    call.session.pong(call.now);
    call.decode(word('four', 1200), word('seven', 2100));
    call.open();
    call.speak(800);
    call.pause(1500);
    call.decode(word('four', 700), word('seven', 1700), word('tango', 2300));
    expect(call.leg.samples.filter((value) => value === 1000)).toHaveLength(1500 + 800);
    expect(call.texts.filter(Boolean)).toEqual(['four seven', 'tango']);
  });

  test('G10: a chunk that two backends died on is silenced and named', () => {
    const call = new Harness();
    call.speak(470);
    for (let death = 0; death < 2; death++) {
      call.fail('died');
      call.open();
    }
    expect(call.leg.zeros).toBe(470);
    call.speak(1000);
    call.session.close(0);
    call.decode();
    expect(call.finals).toMatchObject([{ truncated: false, gaps: [{ start: 0, end: 470 }] }]);
  });

  test('G10: a backlog keeps three chunks in flight, and one while live legs are late', () => {
    const dueWhen = (contended: boolean) => {
      const call = new Harness();
      call.leg.contended = contended;
      call.speak(60_000);
      return call.leg.due;
    };
    expect([dueWhen(false), dueWhen(true)]).toEqual([3, 1]);
  });

  test('G10: a backlog yields however short its turns are', () => {
    const call = new Harness();
    call.fail('died');
    for (let turn = 0; turn < 20; turn++) {
      call.speak(600);
      call.pause(600);
    }
    call.open();
    expect(call.leg.backlogs).toEqual([true, true, true]);
  });

  test.each([[[]], [[word('yes', 500)]]])('G1: a word dated before a flush, but written after it, is new', (first) => {
    const call = new Harness();
    call.speak(1000);
    call.pause(500);
    call.decode(...first);
    call.speak(1000);
    call.session.close(0);
    call.decode(...first, word('please', 900));
    expect(call.texts.at(-1)).toBe('please');
  });

  test('G4: a session that is asked to move waits for a pause, but only for 15 s', () => {
    const pausing = new Harness();
    pausing.speak(1000);
    pausing.decode();
    pausing.move();
    expect(pausing.leg.closed).toBeNull();
    pausing.pause(500);
    pausing.decode();
    expect(pausing.requests).toEqual(['start', 'rotation']);

    const unbroken = new Harness();
    unbroken.speak(1000);
    unbroken.decode();
    unbroken.move();
    for (let second = 1; second <= 15; second++) {
      expect(unbroken.leg.closed).toBeNull();
      unbroken.speak(1000);
      unbroken.decode();
      unbroken.wait(1000);
    }
    expect(unbroken.requests).toEqual(['start', 'rotation']);
  });
});

test('a turn is announced, ended and followed by one UtteranceEnd, in that order even in a burst', () => {
  const call = new Harness({ utteranceEndMs: 1000 });
  for (let turn = 0; turn < 2; turn++) {
    call.speak(600);
    call.pause(2000);
  }
  call.decode(word('one', 450), word('two', 2400));
  const told = call.events.filter((event) => event.type !== 'interim').map((event) => event.type);
  expect(told).toEqual(['speechStarted', 'final', 'utteranceEnd', 'speechStarted', 'final', 'utteranceEnd']);
  expect(call.texts).toEqual(['one', 'two']);
});

test.each([
  [2000, ['final', 'utteranceEnd', 'ended']],
  [600, ['final', 'ended']],
])('a close that overtakes the decoding of a %i ms pause gives the UtteranceEnd that is due', (pause, last) => {
  const call = new Harness({ utteranceEndMs: 1000 });
  call.speak(600);
  call.pause(pause);
  call.session.close(0);
  call.decode(word('one', 450));
  expect(call.events.slice(-last.length).map(({ type }) => type)).toEqual(last);
});
