import { CALL_POLICY, FILE_POLICY } from '../../src/contract/policy.js';
import { HoldBack } from '../../src/session/delivery/hold-back.js';
import { SecondPass } from '../../src/session/delivery/second-pass.js';
import type { Checkpoint, SessionEvent } from '../../src/session/events.js';
import { Buffered } from '../../src/session/recognition/buffered/buffered.js';
import { Fallback } from '../../src/session/recognition/fallback.js';
import { Streaming } from '../../src/session/recognition/streaming/streaming.js';
import { Session } from '../../src/session/session.js';
import { TextStage } from '../../src/text/stage.js';
import { FakeLeg } from './backend.js';
import type { Clock } from './clock.js';
import { scriptedDetector } from './detector.js';
import { FakeOfflinePool } from './offline-pool.js';
import type { LegRecord, Trace } from './trace.js';

export interface ClientLink {
  event(event: SessionEvent): void;
  ping(): void;
}

/** Drives the real core, as the real gateway does, but with fake time and fake legs. */
export class FakeGateway {
  readonly session: Session;
  readonly offline: FakeOfflinePool;
  streaming: Streaming | undefined;
  leg: FakeLeg | null = null;
  /** No leg opens before this time. */
  outageUntil = 0;
  readonly #trace: Trace;
  readonly #clock: Clock;
  readonly #records: LegRecord[] = [];
  #opening = false;
  #wakeAt = 0;
  #cut: number;

  constructor(trace: Trace, clock: Clock, resume: Checkpoint | null, client: ClientLink) {
    const { options, kind, secondPass, offline } = trace.scenario;
    this.#trace = trace;
    this.#clock = clock;
    this.#cut = resume?.cut ?? 0;
    trace.legs.push(this.#records);
    const stage = trace.scenario.text && new TextStage(trace.scenario.text, options.live, resume);
    const holdsBack = stage ? stage.holdsBack.bind(stage) : options.holdsBack;
    const ports = {
      pingClient: client.ping,
      emit: (event: SessionEvent) => {
        if (event.type === 'final') this.#cut = event.end;
        if (event.type === 'ended') trace.metered = this.session.meteredSamples;
        for (const told of stage?.take(event, true) ?? [event]) client.event(told);
      },
      wakeAt: (time: number) => {
        this.#wakeAt = time;
        clock.at(time, () => this.#wakeAt === time && this.session.wake(clock.now));
      },
    };
    const update = () => this.session.update(clock.now);
    this.offline = new FakeOfflinePool(trace, clock);
    const pool = {
      runner: this.offline,
      input: (note) => {
        note(clock.now);
        update();
        this.#measure();
      },
    };
    const { interims } = offline;
    const recognition = (context) => {
      if (kind === 'buffered') return new Buffered(context, { pool, interims, source: 'buffered' });
      this.streaming = new Streaming(context, () => this.#openLeg());
      return this.streaming;
    };
    const fallback = (context) =>
      kind === 'fallback' ? new Fallback(context, this.streaming, { pool, interims }) : undefined;
    const revisers = (context) => [
      ...(secondPass ? [new SecondPass(context, pool)] : []),
      ...(holdsBack ? [new HoldBack(context, holdsBack)] : []),
    ];
    const recognizers = { recognition, fallback, revisers };
    const detector = scriptedDetector(trace.scenario, clock, update);
    const policy = options.live ? CALL_POLICY : FILE_POLICY;
    this.session = new Session(
      { ...options, minEndpointingMs: 0, secondPassTimeoutMs: 1500, policy, resume, detector },
      ports,
      recognizers,
      clock.now,
    );
    this.session.update(clock.now);
  }

  /** The real gateway holds back audio that is within the slack, so that must ask nothing of a leg, except at an onset. */
  audio(samples: Int16Array) {
    // Any input may find that this leg has grown old. Its successor is not urgent, so only this one is watched.
    const { leg } = this;
    const sent = () => `${leg?.record.sent.length} ${leg?.hurried}`;
    const before = samples.length < this.session.slackSamples ? sent() : null;
    const gated = this.session.backlogSamples === 0;
    this.session.audio(samples, this.#clock.now);
    this.#trace.slackMisled ||= before !== null && !gated && before !== sent();
  }

  #openLeg() {
    const { scenario } = this.#trace;
    const clock = this.#clock;
    this.#trace.legsOverlapped ||= this.#opening || this.#records.some((record) => !record.closed);
    this.#opening = true;
    this.leg = null;
    clock.at(Math.max(clock.now, this.outageUntil) + scenario.random.pick([1, 1, 5, 150]), () => {
      this.#opening = false;
      this.leg = new FakeLeg(scenario, clock, {
        failed: (cause) => {
          this.streaming.failed(cause, clock.now);
          this.session.update(clock.now);
        },
        result: (hypothesis) => {
          this.streaming.result(hypothesis, clock.now);
          this.session.update(clock.now);
          this.#measure();
        },
      });
      this.#records.push(this.leg.record);
      this.streaming.opened(this.leg, clock.now);
      this.session.update(clock.now);
    });
  }

  #measure() {
    const { session } = this;
    const trace = this.#trace;
    trace.mostRetained = Math.max(trace.mostRetained, session.bufferedBytes / 2 - session.backlogSamples);
    trace.longestSegment = Math.max(trace.longestSegment, session.decodedSamples - this.#cut);
  }
}
