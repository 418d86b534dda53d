import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { StreamFacts } from '../../src/dialects/dialect.js';
import { fluxProtocol } from '../../src/dialects/flux/live.js';
import type { ServerMessage, Thresholds, TurnInfo } from '../../src/protocol/flux.js';
import { disorderIn } from '../support/flux.js';
import { Random } from './random.js';
import { RATE, scenarioOf } from './scenario.js';
import { simulate } from './simulate.js';
import type { Trace } from './trace.js';

const first = Number(process.env.SEED ?? 1);
const count = Number(process.env.SEEDS ?? (process.env.SEED ? 1 : 300));

/** Speech that the detector is unsure of has no endpoint, and is ended by this long a lack of words. */
const WORDLESS_SECONDS = 4;

interface Call {
  trace: Trace;
  thresholds: Thresholds;
  messages: ServerMessage[];
  ends: TurnInfo[];
}

/** The seed's speech, model and faults as a Flux stream, which cannot be resumed at another gateway. */
function callOf(seed: number): Call {
  const scenario = scenarioOf(seed);
  const random = new Random(seed + 0xf1);
  const thresholds = {
    eot_threshold: random.pick([0.5, 0.7, 0.7, 0.9, 1]),
    eager_eot_threshold: random.pick([undefined, 0.3, 0.5]),
    eot_timeout_ms: random.pick([500, 2000, 5000]),
  };
  const options = { ...scenario.options, endpointingMs: 300, utteranceEndMs: null, clock: true };
  const trace = simulate({
    ...scenario,
    options,
    faults: scenario.faults.filter(({ kind }) => kind !== 'gatewayDeath'),
  });
  const query = { ...fluxProtocol.query.parse({}), ...thresholds };
  const offer = { pools: { choose: () => ({ name: 'pool' }) }, mayUse: () => true, forced: {} };
  const { open } = fluxProtocol.negotiate({ ...offer, query, claims: {}, idleTimeoutMs: 10_000 });
  const flux = open({ id: 'call', sampleRate: RATE } as StreamFacts);
  const sent = [...flux.opening(), ...trace.events.flatMap((event) => flux.render(event))];
  const messages = sent.map((text) => JSON.parse(text));
  return { trace, thresholds, messages, ends: messages.filter(({ event }) => event === 'EndOfTurn') };
}

const finalsOf = ({ events }: Trace) => events.filter((event) => event.type === 'final');

const CHECKERS: Record<string, (call: Call) => string | undefined | false> = {
  order: ({ messages }) => disorderIn(messages),

  words({ trace, ends }) {
    const delivered = finalsOf(trace).flatMap(({ words }) => words.map(({ text }) => text));
    const told = ends.flatMap(({ words }) => words.map(({ word }) => word));
    return `${told}` !== `${delivered}` && `the turns hold "${told}", and the finals "${delivered}"`;
  },

  answers({ trace, messages, ends }) {
    const asked = finalsOf(trace).filter(({ cause }) => cause === 'finalize').length;
    const warned = messages.filter((message) => 'code' in message && message.code === 'FORCE_END_TURN_NO_ACTIVE_TURN');
    const answers = warned.length + ends.filter(({ trigger }) => trigger === 'manual').length;
    // The close may end one more.
    return answers !== asked && answers !== asked + 1 && `${asked} ForceEndTurn messages had ${answers} answers`;
  },

  timeout({ trace: { scenario }, thresholds, ends }) {
    // Words that are held back for those that follow come as one final, whatever pause lies between them.
    if (scenario.options.holdsBack || !scenario.model.timing.wordTimes) return;
    const longest = Math.max(thresholds.eot_timeout_ms / 1000 + 1, WORDLESS_SECONDS) * RATE;
    const spans = ({ words }: TurnInfo, middle: number) =>
      words.length > 0 && words[0].end * RATE < middle && middle < words.at(-1).start * RATE;
    const outlasted = scenario.speech.pauses.find(
      ({ start, end }) => end - start > longest && ends.some((turn) => spans(turn, (start + end) / 2)),
    );
    return outlasted && `a turn outlasts the pause from ${outlasted.start} to ${outlasted.end}`;
  },
};

test('the checker for order finds a missing event of any kind', () => {
  const calls = Array.from({ length: 30 }, (_, index) => callOf(index + 1).messages);
  for (const missing of ['StartOfTurn', 'EagerEndOfTurn', 'TurnResumed', 'EndOfTurn']) {
    const without = (messages: ServerMessage[]) =>
      messages
        .filter((message) => !('event' in message && message.event === missing))
        .map((message, sequence_id) => ({ ...message, sequence_id }));
    expect(calls.map(without).some(disorderIn), missing).toBe(true);
  }
});

test(`Flux's turns keep their order and their words for ${count} seeds`, { timeout: 0 }, async () => {
  const failures: string[] = [];
  for (let seed = first; seed < first + count && failures.length < 20; seed++) {
    const call = callOf(seed);
    for (const [name, check] of Object.entries(CHECKERS)) {
      const violation = check(call);
      if (violation) failures.push(`SEED=${seed} npm run simulate  # Flux's ${name}: ${violation}`);
    }
    if (seed % 100 === 0) await setImmediate();
  }
  expect(failures.join('\n')).toBe('');
});
