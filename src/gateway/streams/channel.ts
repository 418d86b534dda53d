import { languageFor } from '../../backend/languages.js';
import type { SessionConfig } from '../../config/schema.js';
import type { WallMs } from '../../contract/clocks.js';
import type { StreamSettings } from '../../dialects/dialect.js';
import { HoldBack } from '../../session/delivery/hold-back.js';
import type { Reviser } from '../../session/delivery/reviser.js';
import type { SessionEvent } from '../../session/events.js';
import type { RecognitionContext } from '../../session/recognition/recognition.js';
import { Session } from '../../session/session.js';
import type { Diarizer } from '../../speakers/diarizer.js';
import type { SlotOrTicket } from '../../store/slots.js';
import { LineDetector } from '../../voice/line-detector.js';
import { SessionSpans, spanAttributes } from '../observe/session-traces.js';
import type { Services } from '../services.js';
import type { Admitted } from './admission.js';
import { Alarm } from './alarm.js';
import { diarizerFor, withChannelAsSpeaker } from './channel-speakers.js';
import { ChannelText } from './channel-text.js';
import { type HeldRecognizers, recognizersFor } from './recognizers.js';

/** What a channel asks of the transcription that it is part of. */
interface ChannelPorts {
  /** Runs a call into the core, in its place among the client's audio. It deals with anything thrown. */
  input(call: (now: WallMs) => void): void;
  /** Takes the core's events, to give back to `write`. */
  spoken(event: SessionEvent): void;
  /** Takes the events that are ready for the client. */
  written(event: SessionEvent): void;
  pingClient(): void;
  legOpened(): void;
}

/** One channel of audio: a session core, tied to its backends and the clock, and the stages after it. */
export class Channel {
  readonly session: Session;
  readonly recognizers: HeldRecognizers;
  readonly diarizer: Diarizer | undefined;
  readonly spans: SessionSpans;
  readonly #admitted: Admitted;
  readonly #settings: SessionConfig;
  readonly #ports: ChannelPorts;
  readonly #detector: LineDetector;
  readonly #text: ChannelText;
  readonly #wake: Alarm;
  readonly #wakeDiarizer: Alarm;
  #released: Promise<unknown> | undefined;

  constructor(
    { voiceModel }: Services,
    admitted: Admitted,
    slot: SlotOrTicket,
    settings: SessionConfig,
    ports: ChannelPorts,
  ) {
    const { request, policy, pool, lease } = admitted;
    const { sampleRate, finalize, gateSilence } = pool.config;
    const { endpointingMs = settings.endpointingMs, utteranceEndMs = null } = request;
    const input = (call: (now: WallMs) => void): void =>
      ports.input((now) => {
        call(now);
        this.session.update(now);
      });
    this.#admitted = admitted;
    this.#settings = settings;
    this.#ports = ports;
    this.#detector = new LineDetector({ sampleRate, live: policy.clientPaced, model: voiceModel, later: input });
    this.#wake = new Alarm(() => ports.input((now) => this.session.wake(now)));
    this.#wakeDiarizer = new Alarm(() => ports.input((now) => this.diarizer?.advance(now)));
    this.#text = new ChannelText(admitted);
    this.spans = new SessionSpans(admitted.trace, () => spanAttributes(lease, this.recognizers.own.backend));
    this.recognizers = recognizersFor(admitted, slot, settings, {
      input,
      receivedSeconds: () => this.session.receivedSamples / sampleRate,
      legOpened: ports.legOpened,
      traceparent: (cut) => this.spans.traceparent(cut),
    });
    this.diarizer = diarizerFor(admitted, settings, this.recognizers.voices, {
      input: ports.input,
      emit: ports.written,
      wakeAt: (time) => this.#wakeDiarizer.set(time),
    });
    const revisers = (context: RecognitionContext): Reviser[] => [
      ...(this.recognizers.revisers?.(context) ?? []),
      new HoldBack(context, (words, cause) => this.#text.stage.holdsBack(words, cause)),
    ];
    this.session = new Session(
      {
        // V8 gives a literal that starts with a spread a hidden class of its own, which slows every read of it.
        sampleRate,
        ...settings,
        detector: this.#detector,
        policy,
        // A second pass or a fallback must not guess at a language that this pool has settled.
        language: request.language ?? languageFor(undefined, pool.config.languages),
        endpointingMs: this.#allowed(endpointingMs),
        utteranceEndMs,
        clock: request.clock,
        turnEnds: request.turnEnds,
        finalize,
        gateSilence,
        resume: admitted.checkpoint,
      },
      { emit: ports.spoken, pingClient: ports.pingClient, wakeAt: (time) => this.#wake.set(time) },
      { ...this.recognizers, revisers },
      performance.now(),
    );
  }

  /** It has all the audio that is worth reading ahead. */
  get full(): boolean {
    return this.session.full || this.diarizer?.full === true;
  }

  /** Passes one of the core's events through the text options, and gives its words their speakers. */
  write(spoken: SessionEvent, index: number, closedByClient: boolean): void {
    const { request, policy } = this.#admitted;
    for (const written of this.#text.take(spoken, closedByClient)) {
      const event = request.diarize === 'channel' ? withChannelAsSpeaker(written, index, policy) : written;
      if (this.diarizer) this.diarizer.take(event, performance.now());
      else this.#ports.written(event);
    }
  }

  configure(settings: StreamSettings, now: WallMs): void {
    const { endpointingMs, clock } = settings;
    const language = this.#text.configure(settings);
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
  release(): Promise<unknown> {
    this.#wake.cancel();
    this.#detector.close();
    this.session.dispose();
    this.diarizer?.close();
    this.#wakeDiarizer.cancel();
    this.#released ??= this.recognizers.release();
    return this.#released;
  }

  #allowed(endpointingMs: number | null): number | null {
    return endpointingMs === null ? null : Math.max(endpointingMs, this.#settings.minEndpointingMs);
  }
}
