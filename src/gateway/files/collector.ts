import type { FileSegment } from '../../dialects/file-transcript.js';
import { BelayError } from '../../protocol/errors.js';
import type { SessionEvent } from '../../session/events.js';
import { withStop } from '../../session/words.js';
import type { Transcription, TranscriptionClient } from '../streams/transcription.js';
import type { Permit } from './queue.js';

/** Roughly what V8 takes for the objects, apart from the text. */
const WORD_BYTES = 128;
const SEGMENT_BYTES = 256;

export interface CollectorPorts {
  readonly permit: Permit;
  /** Returns true if it sent the segment on to the client. */
  segment(segment: FileSegment): boolean;
  ended(): void;
}

/** Keeps a file's words, and nothing else of its session. */
export class Collector implements TranscriptionClient {
  readonly transcription: Transcription;
  readonly channels: readonly FileSegment[][];
  /** Null when the transcript is whole. */
  readonly outcome: Promise<BelayError | null>;
  readonly #ports: CollectorPorts;
  readonly #inTurn = new Set<number>();
  #settle!: (error: BelayError | null) => void;
  #wordBytes = 0;
  #delivered = false;
  #incomplete: BelayError | null = null;

  constructor(transcription: Transcription, ports: CollectorPorts) {
    this.transcription = transcription;
    this.channels = Array.from({ length: transcription.channelCount }, () => []);
    this.#ports = ports;
    this.outcome = new Promise((resolve) => {
      this.#settle = resolve;
    });
    transcription.start(this);
  }

  /** One block for each channel. */
  audio(blocks: readonly Int16Array[]): void {
    for (const [channel, block] of blocks.entries()) this.transcription.audio(block, channel);
    this.#account();
  }

  event(event: SessionEvent, channel: number): void {
    if (event.type !== 'final') return;
    const { words, gaps, truncated, speechFinal, start, cause, language, lateStop } = event;
    if (gaps.length > 0 || truncated) {
      const seconds = Math.floor((gaps[0]?.start ?? start) / this.transcription.sampleRate);
      this.#incomplete ??= new BelayError(
        'INCOMPLETE',
        `the recognizers failed ${seconds} s into the file: send it again`,
      );
      // At a close the stream is ending anyway, and may know a better reason.
      if (cause !== 'close') this.transcription.fail(this.#incomplete);
    }
    if (this.#incomplete) return;
    if (lateStop) this.#addStop(channel, lateStop);
    if (words.length > 0) this.#keep({ channel, words, language, startsTurn: !this.#inTurn.has(channel) });
    if (speechFinal) this.#inTurn.delete(channel);
    else if (words.length > 0) this.#inTurn.add(channel);
    this.#account();
  }

  refunds({ code }: BelayError): boolean {
    // A tenant that got its quota back could spend it on the same file for ever.
    return !this.#delivered && code !== 'QUOTA_SPENT';
  }

  ended(error: BelayError | null): void {
    this.#ports.permit.hold(0, this.#wordBytes);
    this.#ports.ended();
    this.#settle(error ?? this.#incomplete);
  }

  #keep(segment: FileSegment): void {
    this.channels[segment.channel]?.push(segment);
    this.#wordBytes += segment.words.reduce((bytes, { text }) => bytes + WORD_BYTES + 2 * text.length, SEGMENT_BYTES);
    if (this.#ports.segment(segment)) this.#delivered = true;
  }

  #addStop(channel: number, stop: string): void {
    const last = this.channels[channel]?.pop();
    if (last) this.channels[channel]?.push({ ...last, words: withStop(last.words, stop) });
  }

  #account(): void {
    this.#ports.permit.hold(this.transcription.backlogBytes, this.#wordBytes);
  }
}
