import type { SessionConfig } from '../../config/schema.js';
import type { JobRunner } from '../../contract/job.js';
import type { SessionEvent } from '../../session/events.js';
import { Diarizer, type DiarizerPorts } from '../../speakers/diarizer.js';
import type { Admitted } from './admission.js';
import { Alarm } from './alarm.js';

const NO_MODEL = 'no engine of this pool has a speaker model';

/** The last stage of one channel's events, which gives the words their speakers if the request asks for them. */
export class ChannelSpeakers {
  readonly diarizer: Diarizer | undefined;
  readonly #byChannel: { readonly speakerConfidence?: number } | undefined;
  readonly #emit: DiarizerPorts['emit'];
  readonly #alarm: Alarm;

  constructor(
    { request, policy: { urgent: live }, pool, note, checkpoint }: Admitted,
    settings: SessionConfig,
    runner: JobRunner | undefined,
    ports: Pick<DiarizerPorts, 'input' | 'emit'>,
  ) {
    const { diarize, knownSpeakers } = request;
    this.#emit = ports.emit;
    this.#byChannel = diarize !== 'channel' ? undefined : live ? {} : { speakerConfidence: 1 };
    this.#alarm = new Alarm(() => ports.input((now) => this.diarizer?.advance(now)));
    if (!runner) {
      if (diarize === 'voice') note.ignore('diarize', `this audio is taken as mono, and ${NO_MODEL}`);
      if (knownSpeakers) note.ignore('known_speaker_references', NO_MODEL);
      return;
    }
    const { sampleRate } = pool.config;
    const patienceMs = (): number => {
      if (!live) return runner.available ? Number.POSITIVE_INFINITY : settings.outageTimeoutMs;
      // A streaming pool's words do not wait for a helper that is down.
      return runner.available || pool.runtime === 'offline'
        ? settings.finalizeTimeoutMs + runner.paceMs(sampleRate)
        : 0;
    };
    const from = { origin: checkpoint?.replayFrom ?? 0, labelsUsed: checkpoint?.speakers ?? 0 };
    this.diarizer = new Diarizer(
      { sampleRate, live, ...from, known: knownSpeakers ?? new Map() },
      {
        ...ports,
        runner,
        patienceMs,
        wakeAt: (time) => this.#alarm.set(time),
        missed: () => note.lacks('speaker', 'for some words, no engine gave a voice vector in time'),
      },
    );
  }

  get labels(): boolean {
    return this.#byChannel !== undefined || this.diarizer !== undefined;
  }

  take(given: SessionEvent, channel: number): void {
    const byChannel = this.#byChannel;
    const event =
      byChannel && 'words' in given
        ? { ...given, words: given.words.map((word) => ({ ...word, ...byChannel, speaker: channel })) }
        : given;
    if (this.diarizer) this.diarizer.take(event, performance.now());
    else this.#emit(event);
  }

  close(): void {
    this.diarizer?.close();
    this.#alarm.cancel();
  }
}
