import { AudioError, type AudioErrorKind } from '../../audio/errors.js';
import { decodeFile } from '../../audio/file.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import type { FileTranscript, Segment } from '../../dialects/file-transcript.js';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import type { SessionEvent } from '../../session/events.js';
import type { Call } from '../http/route.js';
import type { Services } from '../services.js';
import { admit } from '../streams/admission.js';
import type { TranscriptionClient } from '../streams/client.js';
import type { Transcription } from '../streams/transcription.js';
import type { Spool } from './spool.js';

const AUDIO_CODES: Record<AudioErrorKind, ErrorCode> = {
  undecodable: 'DATA-0000',
  unsupported: 'UNSUPPORTED_MEDIA',
  'too-large': 'TOO_LARGE',
  busy: 'NO_CAPACITY',
};

const refusalOf = (error: unknown): unknown =>
  error instanceof AudioError ? new BelayError(AUDIO_CODES[error.kind], error.message) : error;

/**
 * Runs a file through a session, reading it no faster than the recognizer goes. It gives the whole transcript or
 * throws the refusal, and by then the slot, the lease and the decoder have been given back.
 */
export async function transcribeFile(
  services: Services,
  call: Call,
  request: StreamRequest,
  bytes: AsyncIterable<Uint8Array>,
  spool: Spool,
): Promise<FileTranscript> {
  const { signal } = call.request;
  const streamEnded = new AbortController();
  let collector: Collector | undefined;
  const hangUp = (): void => {
    streamEnded.abort();
    collector?.stream.drop();
  };
  // As late as can be, so that what is not audio takes no slot, but before ffmpeg, so that who is refused takes none.
  const admitted = async (): Promise<Collector> => {
    if (collector) return collector;
    signal.throwIfAborted();
    collector = new Collector(await admit(services, call, request, 'file'), () => streamEnded.abort());
    if (signal.aborted) hangUp();
    return collector;
  };
  let channels = 1;
  const blocks = decodeFile(bytes, {
    sampleRate: services.pools.choose(request.model, request.language).config.sampleRate,
    signal: streamEnded.signal,
    declared: request.format,
    // The source holds the limit, since it can refuse before it reads.
    maxBytes: Infinity,
    host: { owner: call.principal.tenant, store: spool.store, admit: admitted },
    onFormat: (format) => {
      channels = format.channels;
    },
  });
  signal.addEventListener('abort', hangUp);
  try {
    for await (const block of blocks) {
      const { stream } = await admitted();
      stream.audio(block);
      if (!(await stream.room())) break;
    }
    (await admitted()).stream.close();
  } catch (error) {
    const refusal = refusalOf(error);
    if (!collector) throw refusal;
    // Nobody will read the text, so no more of it is decoded. A stream that has ended keeps its own cause.
    if (refusal instanceof BelayError) collector.stream.drop(refusal);
    else collector.stream.fail(refusal);
  }
  const { stream, outcome, segments } = await admitted();
  const error = await outcome;
  if (error) throw error;
  return { stream, channels, segments };
}

/** Keeps a file's words, and nothing else of its session. */
class Collector implements TranscriptionClient {
  readonly segments: Segment[] = [];
  /** Null when the transcript is whole. */
  readonly outcome: Promise<BelayError | null>;
  readonly stream: Transcription;
  readonly #onEnd: () => void;
  #settle!: (error: BelayError | null) => void;
  #inTurn = false;
  #hole: BelayError | null = null;

  constructor(stream: Transcription, onEnd: () => void) {
    this.stream = stream;
    this.#onEnd = onEnd;
    this.outcome = new Promise((resolve) => {
      this.#settle = resolve;
    });
    stream.start(this);
  }

  event(event: SessionEvent): void {
    if (event.type !== 'final') return;
    const { words, gaps, truncated, speechFinal, start, cause } = event;
    if (words.length > 0) this.segments.push({ words, startsTurn: !this.#inTurn });
    this.#inTurn = !speechFinal && (this.#inTurn || words.length > 0);
    if (gaps.length === 0 && !truncated) return;

    const seconds = Math.floor((gaps[0]?.start ?? start) / this.stream.sampleRate);
    this.#hole ??= new BelayError('INCOMPLETE', `the recognizers failed ${seconds} s into the file: send it again`);
    // At a close the stream is ending anyway, and may know a better reason.
    if (cause !== 'close') this.stream.fail(this.#hole);
  }

  ended(error: BelayError | null): void {
    this.#onEnd();
    this.#settle(error ?? this.#hole);
  }
}
