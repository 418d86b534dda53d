import type { Checkpoint, SessionEvent } from '../../src/session/events.js';
import type { Session } from '../../src/session/session.js';
import { Clock, Pipe } from './clock.js';
import { FakeGateway } from './gateway.js';
import { type FaultKind, MS_PER_SAMPLE, type Scenario } from './scenario.js';
import type { Trace } from './trace.js';

const MILD_FAULT_SPACING_MS = 9000;

/** Plays a scenario's client and faults against the real core, until the session ends or nothing more can happen. */
export function simulate(scenario: Scenario): Trace {
  const { random, client, speech, harsh } = scenario;
  const clock = new Clock();
  const trace: Trace = {
    scenario,
    events: [],
    legs: [],
    jobs: [],
    legsOverlapped: false,
    slackMisled: false,
    mostRetained: 0,
    longestSegment: 0,
    metered: 0,
  };

  let checkpoint: Checkpoint | null = null;
  let answered = 0;
  let spoken = 0;
  let closed = false;
  let link = connect();

  /** A resuming client: it sends again what its last checkpoint asks for, with its unanswered Finalizes in place. */
  function connect() {
    const up = new Pipe(clock, () => random.int(1, 20));
    const down = new Pipe(clock, () => random.int(1, 20));
    const send = (input: (session: Session, now: number) => void) => up.send(() => input(gateway.session, clock.now));
    let pings = 0;
    const gateway: FakeGateway = new FakeGateway(trace, clock, checkpoint, {
      event: (event) => down.send(() => receive(event)),
      ping: () => {
        const ping = ++pings;
        down.send(() => send((session, now) => ping === pings && session.pong(now)));
      },
    });
    return { up, down, gateway, send, sent: checkpoint?.replayFrom ?? 0, finalized: answered };
  }

  function receive(event: SessionEvent) {
    trace.events.push(event);
    if (event.type !== 'final') return;
    checkpoint = JSON.parse(JSON.stringify(event.checkpoint));
    if (event.cause === 'finalize') answered += 1;
  }

  function transmit() {
    for (;;) {
      const finalizeAt = client.finalizes[link.finalized] ?? Number.POSITIVE_INFINITY;
      const from = link.sent;
      link.sent = Math.min(spoken, finalizeAt);
      const samples = new Int16Array(Math.max(0, link.sent - from));
      for (let index = 0; index < samples.length; index++) samples[index] = from + index + 1;
      const { gateway } = link;
      if (samples.length > 0) link.send(() => gateway.audio(samples));
      if (finalizeAt > spoken) break;
      link.finalized += 1;
      link.send((session, now) => session.finalize(now));
    }
    if (closed) link.send((session, now) => session.close(now));
  }

  function speak() {
    const restAt = client.rests.find((position) => position > spoken) ?? speech.length;
    spoken = Math.min(spoken + client.frameSamples, restAt);
    closed = spoken === speech.length;
    transmit();
    if (closed) return;
    const paceMs = client.frameSamples * MS_PER_SAMPLE * (client.realTime ? 1 : random.next() * 0.1);
    if (spoken < restAt) return clock.after(paceMs, speak);
    const restMs = random.int(500, 14_000);
    for (let atMs = 4000; atMs < restMs; atMs += 4000) {
      clock.after(atMs, () => link.send((session, now) => session.keepAlive(now)));
    }
    clock.after(restMs, speak);
  }

  let lastLossAt = Number.NEGATIVE_INFINITY;
  function inject(kind: FaultKind) {
    const { gateway } = link;
    if (kind === 'die' || kind === 'freeze' || kind === 'garble') {
      if (!harsh && clock.now - lastLossAt < MILD_FAULT_SPACING_MS) return;
      lastLossAt = clock.now;
    }
    const faults = {
      die: () => gateway.leg?.fail('died'),
      garble: () => gateway.leg?.fail('broken'),
      freeze: () => gateway.leg?.freeze(),
      move: () => {
        gateway.streaming?.legs.move(clock.now);
        gateway.session.update(clock.now);
      },
      contend: () => gateway.leg && Object.assign(gateway.leg, { contended: true }),
      clientStall: () => link.up.stall(random.int(500, 3000)),
      outage: () => {
        gateway.outageUntil = clock.now + random.int(200, 8000);
        gateway.leg?.fail('died');
      },
      idleRecall: () => gateway.streaming?.releaseLeg() && gateway.session.update(clock.now),
      jobLost: () => gateway.offline.loseJobs(),
      offlineOutage: () => gateway.offline.goDown(random.int(200, 8000)),
      gatewayDeath: () => {
        // A client that has its last final has nothing to resume.
        if (trace.events.some((event) => event.type === 'final' && event.cause === 'close')) return;
        link.up.cut();
        link.down.cut();
        gateway.session.dispose();
        link = connect();
        transmit();
      },
    };
    faults[kind]();
  }

  for (const { kind, atMs } of scenario.faults) clock.at(atMs, () => inject(kind));
  clock.at(0, speak);
  clock.runUntil(() => trace.events.at(-1)?.type === 'ended');
  return trace;
}
