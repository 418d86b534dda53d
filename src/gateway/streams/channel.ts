import { languageFor } from '../../backend/languages.js';
import type { SessionConfig } from '../../config/schema.js';
import type { WallMs } from '../../contract/clocks.js';
import { CALL_POLICY, FILE_POLICY } from '../../contract/policy.js';
import type { StreamSettings } from '../../dialects/dialect.js';
import { HoldBack } from '../../session/delivery/hold-back.js';
import type { SessionEvent } from '../../session/events.js';
import { Session } from '../../session/session.js';
import type { Slot } from '../../store/slots.js';
import { LineDetector } from '../../voice/line-detector.js';
import type { Services } from '../services.js';
import type { Admitted } from './admitted.js';
import { Alarm } from './alarm.js';
import { AudioFlow } from './audio-flow.js';
import type { ChannelObserver } from './channel-observer.js';
import { ChannelSpeakers } from './channel-speakers.js';
import { ChannelText } from './channel-text.js';
import type { Observer } from './observer.js';
import { type HeldRecognizers, recognizersFor } from './recognizers.js';

/** What a channel asks of the transcription that it is part of. */
export interface ChannelPorts {
  /** Runs a call into the core, in its place among the client's audio. It deals with anything thrown. */
  input(call: (now: WallMs) => void): void;
  emit(event: SessionEvent): void;
  /** Takes what `speakers` passes on. */
  emitLabelled(event: SessionEvent): void;
  pingClient(): void;
}

/** One channel of audio: a session core, tied to its backends and to the clock. */
export class Channel {
  readonly session: Session;
  readonly observer: ChannelObserver;
  readonly text: ChannelText;
  readonly speakers: ChannelSpeakers;
  readonly #settings: SessionConfig;
  readonly #recognizers: HeldRecognizers;
  readonly #detector: LineDetector;
  readonly #wake: Alarm;
  #released: Promise<void> | undefined;

  constructor(admitted: Admitted, slot: Slot, services: Services, observer: Observer, ports: ChannelPorts) {
    const settings = services.config.session;
    const { request, live, pool } = admitted;
    const { sampleRate, finalize, gateSilence } = pool.config;
    const { endpointingMs = settings.endpointingMs, utteranceEndMs = null } = request;
    const input = (call: (now: WallMs) => void): void =>
      ports.input((now) => {
        call(now);
        this.session.update(now);
      });
    const flow = new AudioFlow(() => this.session.receivedSamples / sampleRate);
    this.#settings = settings;
    this.text = new ChannelText(admitted);
    this.#detector = new LineDetector({ sampleRate, live, model: services.voiceModel, later: input });
    this.#wake = new Alarm(() => ports.input((now) => this.session.wake(now)));
    this.#recognizers = recognizersFor({ ...admitted, slot }, settings, {
      input,
      idle: () => flow.idle,
      legOpened: () => this.observer.legOpened(),
      traceparent: (cut) => this.observer.spans.traceparent(cut),
    });
    this.speakers = new ChannelSpeakers(admitted, settings, this.#recognizers.voices, {
      input: ports.input,
      emit: ports.emitLabelled,
    });
    this.session = new Session(
      {
        // V8 gives a literal that starts with a spread a hidden class of its own, which slows every read of it.
        sampleRate,
        ...settings,
        detector: this.#detector,
        policy: live ? CALL_POLICY : FILE_POLICY,
        // A second pass or a fallback must not guess at a language that this pool has settled.
        language: request.language ?? languageFor(undefined, pool.config.languages),
        endpointingMs: this.#allowed(endpointingMs),
        utteranceEndMs,
        clock: request.clock,
        turnEnds: request.turnEnds,
        idleTimeoutMs: request.idleTimeoutMs ?? settings.idleTimeoutMs,
        finalize,
        gateSilence,
        resume: admitted.checkpoint,
      },
      { emit: ports.emit, pingClient: ports.pingClient, wakeAt: (time) => this.#wake.set(time) },
      {
        ...this.#recognizers,
        revisers: (context) => [
          ...(this.#recognizers.revisers?.(context) ?? []),
          new HoldBack(context, (words, cause) => this.text.stage.holdsBack(words, cause)),
        ],
      },
      performance.now(),
    );
    this.observer = observer.channel(this.session, this.#recognizers);
  }

  /** It has all the audio that is worth reading ahead. */
  get full(): boolean {
    return this.session.full || this.speakers.diarizer?.full === true;
  }

  /** It is a file's, and waits for a slot. */
  get queued(): boolean {
    return this.#recognizers.queued?.() === true;
  }

  /** Gives back its slot, if it has nothing to decode. */
  yieldIfIdle(): void {
    this.#recognizers.yieldIfIdle?.();
  }

  configure(settings: StreamSettings, now: WallMs): void {
    const { endpointingMs, clock } = settings;
    const language = this.text.configure(settings);
    this.session.configure(
      {
        clock,
        ...(endpointingMs !== undefined && { endpointingMs: this.#allowed(endpointingMs) }),
        ...('language' in settings && { language }),
      },
      now,
    );
  }

  /** Ends at once, with no more events. It resolves when the backends have let go of their slots. */
  release(): Promise<void> {
    this.#wake.cancel();
    this.#detector.close();
    this.session.dispose();
    this.speakers.close();
    this.#released ??= this.#recognizers.release();
    return this.#released;
  }

  #allowed(endpointingMs: number | null): number | null {
    return endpointingMs === null ? null : Math.max(endpointingMs, this.#settings.minEndpointingMs);
  }
}
