import type { Seat } from '../../backend/seat.js';
import type { SessionConfig } from '../../config/schema.js';
import type { WallMs } from '../../contract/clocks.js';
import type { SessionEvent } from '../../session/events.js';
import { Session } from '../../session/session.js';
import type { Slot } from '../../store/slots.js';
import { EnergyDetector } from '../../voice/energy-detector.js';
import type { ChannelObserver } from '../observe/channel-observer.js';
import type { Observer } from '../observe/observer.js';
import type { Admitted } from './admitted.js';
import { Alarm } from './alarm.js';

/** What a channel asks of the transcription that it is part of. */
export interface ChannelPorts {
  /** Runs a call into the core, in its place among the client's audio. It deals with anything thrown. */
  input(call: (now: WallMs) => void): void;
  emit(event: SessionEvent): void;
  pingClient(): void;
}

/** One channel of audio: a session core, tied to a seat in its pool and to the clock. */
export class Channel {
  readonly session: Session;
  readonly observer: ChannelObserver;
  readonly #seat: Seat;
  readonly #wake: Alarm;

  constructor(admitted: Admitted, slot: Slot, settings: SessionConfig, observer: Observer, ports: ChannelPorts) {
    const { request, live, pool } = admitted;
    const { sampleRate, finalize, gateSilence } = pool.config;
    const { endpointingMs = settings.endpointingMs, utteranceEndMs = null } = request;
    const session = new Session(
      {
        ...settings,
        sampleRate,
        detector: new EnergyDetector(sampleRate),
        live,
        endpointingMs: endpointingMs === null ? null : Math.max(endpointingMs, settings.minEndpointingMs),
        utteranceEndMs,
        finalize,
        gateSilence,
        resume: admitted.checkpoint,
      },
      {
        openLeg: (leg) => this.#seat.open(leg),
        emit: ports.emit,
        pingClient: ports.pingClient,
        wakeAt: (time) => this.#wake.set(time),
      },
      performance.now(),
    );
    this.session = session;
    this.#wake = new Alarm(() => ports.input((now) => session.wake(now)));
    this.#seat = pool.seat(
      slot,
      {
        opened: (leg) => {
          this.observer.legOpened();
          ports.input((now) => session.legOpened(leg, now));
        },
        result: (hypothesis) => ports.input((now) => session.legResult(hypothesis, now)),
        failed: (cause) => ports.input((now) => session.legFailed(cause, now)),
        move: () => ports.input((now) => session.move(now)),
      },
      { language: request.language, live, traceparent: (request) => this.observer.spans.traceparent(request) },
    );
    this.observer = observer.channel(session, this.#seat);
  }

  /** Ends at once, with no more events. It resolves when the backend has let go of the slot. */
  release(): Promise<void> {
    this.#wake.cancel();
    this.session.dispose();
    return this.#seat.release();
  }
}
