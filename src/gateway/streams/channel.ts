import { languageFor } from '../../backend/languages.js';
import type { WallMs } from '../../contract/clocks.js';
import type { JobRunner } from '../../contract/job.js';
import type { StreamSettings } from '../../dialects/dialect.js';
import { HoldBack } from '../../session/delivery/hold-back.js';
import type { Reviser } from '../../session/delivery/reviser.js';
import type { Final, SessionEvent } from '../../session/events.js';
import type { RecognitionContext } from '../../session/recognition/recognition.js';
import { Session } from '../../session/session.js';
import { Diarizer } from '../../speakers/diarizer.js';
import { LineDetector } from '../../voice/line-detector.js';
import { SessionSpans, spanAttributes } from '../observe/session-traces.js';
import type { Services } from '../services.js';
import type { Admitted } from './admission.js';
import { Alarm } from './alarm.js';
import { ChannelText } from './channel-text.js';
import { type HeldRecognizers, recognizersFor } from './recognizers.js';

/** A resampler holds back less than this, which is not worth a gap. */
const MIN_GAP_SECONDS = 0.01;
const NO_MODEL = 'no engine of this pool has a speaker model';

/** What a channel asks of the transcription that it is part of. */
export interface ChannelPorts {
  /** Runs a call into the core, in its place among the client's audio. It deals with anything thrown. */
  input(call: (now: WallMs) => void): void;
  /** Takes the events that are ready for the client. */
  emit(event: SessionEvent, channel: Channel): void;
  /** The client has closed the stream, and no more words will follow on its socket. */
  closedByClient(): boolean;
  /** How much live audio had come, decoded or not, when the channel was told to end. */
  arrivedSamples(): number | undefined;
  pingClient(): void;
  legOpened(): void;
}

/** One channel of audio: a session core, tied to its backends and the clock, and the stages after it. */
export class Channel {
  readonly index: number;
  readonly session: Session;
  readonly recognizers: HeldRecognizers;
  readonly diarizer: Diarizer | undefined;
  readonly spans: SessionSpans;
  readonly #admitted: Admitted;
  readonly #ports: ChannelPorts;
  readonly #detector: LineDetector;
  readonly #text: ChannelText;
  readonly #wake = new Alarm(() => this.#ports.input((now) => this.session.wake(now)));
  readonly #wakeDiarizer = new Alarm(() => this.#ports.input((now) => this.diarizer?.advance(now)));
  #released: Promise<unknown> | undefined;

  constructor({ voiceModel }: Services, admitted: Admitted, index: number, ports: ChannelPorts) {
    const { request, policy, pool, lease, slots, settings } = admitted;
    const { sampleRate, finalize, gateSilence } = pool.config;
    const { endpointingMs = settings.endpointingMs, utteranceEndMs = null } = request;
    const input = (call: (now: WallMs) => void): void =>
      ports.input((now) => {
        call(now);
        this.session.update(now);
      });
    this.index = index;
    this.#admitted = admitted;
    this.#ports = ports;
    this.#detector = new LineDetector({ sampleRate, live: policy.clientPaced, model: voiceModel, later: input });
    this.#text = new ChannelText(admitted);
    this.spans = new SessionSpans(admitted.trace, () => spanAttributes(lease, this.recognizers.own.backend));
    this.recognizers = recognizersFor(admitted, slots[index] ?? lease.slot, {
      input,
      receivedSeconds: () => this.session.receivedSamples / sampleRate,
      legOpened: ports.legOpened,
      traceparent: (cut) => this.spans.traceparent(cut),
    });
    this.diarizer = this.#diarizerOn(this.recognizers.voices);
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
        endpointingMs,
        utteranceEndMs,
        clock: request.clock,
        turnEnds: request.turnEnds,
        finalize,
        gateSilence,
        resume: admitted.checkpoint,
      },
      { emit: (event) => this.#write(event), pingClient: ports.pingClient, wakeAt: (time) => this.#wake.set(time) },
      { ...this.recognizers, revisers },
      performance.now(),
    );
  }

  /** It has all the audio that is worth reading ahead. */
  get full(): boolean {
    return this.session.full || this.diarizer?.full === true;
  }

  configure(settings: StreamSettings, now: WallMs): void {
    this.session.configure(this.#text.configure(settings), now);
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

  /** Passes one of the core's events through the text options, and gives its words their speakers. */
  #write(event: SessionEvent): void {
    const spoken = event.type === 'final' && event.cause === 'close' ? this.#withUnheardAudio(event) : event;
    for (const written of this.#text.take(spoken, this.#ports.closedByClient())) {
      const labelled = this.#admitted.request.diarize === 'channel' ? this.#withChannelAsSpeaker(written) : written;
      if (this.diarizer) this.diarizer.take(labelled, performance.now());
      else this.#ports.emit(labelled, this);
    }
  }

  /** After a forced end, names as a gap the audio that was still queued, or that the stopping session refused. */
  #withUnheardAudio(last: Final): Final {
    const { checkpoint: resumed, pool } = this.#admitted;
    const arrived = this.#ports.arrivedSamples();
    const end = arrived === undefined ? last.end : (resumed?.replayFrom ?? 0) + arrived;
    if (end - last.end < MIN_GAP_SECONDS * pool.config.sampleRate) return last;
    const adjoining = last.gaps.find((gap) => gap.end === last.end);
    const gaps = [...last.gaps.filter((gap) => gap !== adjoining), { start: adjoining?.start ?? last.end, end }];
    const gapSamples = last.checkpoint.gapSamples + end - last.end;
    const checkpoint = { ...last.checkpoint, cut: end, replayFrom: end, phase: null, anchor: null, gapSamples };
    return { ...last, end, gaps, checkpoint, truncated: true };
  }

  /** Where the channels already part the speakers, each word's speaker is its channel. */
  #withChannelAsSpeaker(event: SessionEvent): SessionEvent {
    if (!('words' in event)) return event;
    const speakerConfidence = this.#admitted.policy.urgent ? undefined : 1;
    return { ...event, words: event.words.map((word) => ({ ...word, speaker: this.index, speakerConfidence })) };
  }

  /** Gives no diarizer without a `runner` for voice vectors, and warns a request that needed one. */
  #diarizerOn(runner: JobRunner | undefined): Diarizer | undefined {
    const { request, policy, pool, note, checkpoint, settings } = this.#admitted;
    const { outageTimeoutMs, finalizeTimeoutMs } = settings;
    const { diarize, knownSpeakers } = request;
    if (!runner) {
      if (diarize === 'voice') note.ignore('diarize', `this audio is taken as mono, and ${NO_MODEL}`);
      if (knownSpeakers) note.ignore('known_speaker_references', NO_MODEL);
      return undefined;
    }
    const { sampleRate } = pool.config;
    const patienceMs = (): number => {
      if (!policy.urgent) return runner.available ? Number.POSITIVE_INFINITY : outageTimeoutMs;
      // A streaming pool's words do not wait for a helper that is down.
      return runner.available || pool.runtime === 'offline' ? finalizeTimeoutMs + runner.paceMs(sampleRate) : 0;
    };
    return new Diarizer({
      sampleRate,
      policy,
      origin: checkpoint?.replayFrom ?? 0,
      labelsUsed: checkpoint?.speakers ?? 0,
      known: knownSpeakers ?? new Map(),
      runner,
      patienceMs,
      missed: () => note.lacks('speaker', 'for some words, no engine gave a voice vector in time'),
      input: this.#ports.input,
      emit: (event) => this.#ports.emit(event, this),
      wakeAt: (time) => this.#wakeDiarizer.set(time),
    });
  }
}
