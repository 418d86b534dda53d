// The client behind `listen()`, in Node and in browsers. It keeps all the audio that the last final does not cover. When
// a connection is lost, a new one presents that final's checkpoint and is sent the kept audio again, so the gateway's
// next final starts where that one ended. Messages from an abandoned connection are ignored, so each final arrives once.
import type { Results, ServerMessage } from '../protocol/deepgram.js';
import { Backoff, GatewayConnection } from './connection.js';
import { finalOf, interimOf, onClock } from './messages.js';
import { bytesOf, type Outgoing, ReplayBuffer } from './replay-buffer.js';
import { type Settings, settingsOf } from './settings.js';
import type { Failure, OpenSocket } from './socket.js';
import { type Audio, ListenError, type ListenEvent, type ListenOptions, type ListenStream } from './types.js';

const MAX_MESSAGE_BYTES = 32_768;
const MAX_AHEAD_SECONDS = 60;
/** A gateway sends a final for at most this much audio, whether it is speech or silence. */
const FINAL_DUE_SECONDS = 12;
/** A gateway accepts a checkpoint for ten minutes. */
const CHECKPOINT_LIFE_MS = 9 * 60_000;

export class ResumingStream implements ListenStream {
  readonly #dial: OpenSocket;
  readonly #settings: Settings;
  readonly #backoff: Backoff;
  readonly #buffer: ReplayBuffer;
  /** Held for a reader that is busy. */
  readonly #events: ListenEvent[] = [];
  /** The reader and any `sendFrom`, while they wait for the next event or the end. */
  readonly #waiting: (() => void)[] = [];
  #connection: GatewayConnection | undefined;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #checkpoint: string | undefined;
  /** When the checkpoint came, if it lies in a pause. The next words then need nothing that came before. */
  #pausedAt = Number.POSITIVE_INFINITY;
  /** Where the gateway's clock starts. Zero, unless a checkpoint grew too old and a new session took over. */
  #originSeconds = 0;
  #confirmedSeconds = 0;
  #closing = false;
  #over = false;
  /** Thrown to the reader once it has had every event. */
  #error: ListenError | undefined;

  constructor(options: ListenOptions, dial: OpenSocket) {
    this.#dial = dial;
    this.#settings = settingsOf(options);
    this.#backoff = new Backoff(this.#settings.reconnectTimeoutMs);
    this.#buffer = new ReplayBuffer(this.#settings.sampleRate, this.#settings.frameBytes);
    this.#connect();
  }

  send(audio: Audio): void {
    for (const piece of piecesOf(audio)) this.#add(piece);
  }

  async sendFrom(source: AsyncIterable<Audio> | Iterable<Audio>): Promise<void> {
    const aheadSeconds = Math.min(MAX_AHEAD_SECONDS, this.#settings.maxBufferedSeconds * 0.75);
    for await (const audio of source) {
      for (const piece of piecesOf(audio)) {
        const roomSeconds = aheadSeconds - this.#buffer.secondsOf(piece.length);
        while (!this.#over && this.#unconfirmedSeconds > roomSeconds) await this.#change();
        if (this.#over) return;
        this.#add(piece);
      }
    }
  }

  finalize(): void {
    this.#add('Finalize');
  }

  close(): void {
    if (this.#closing) return;
    this.#closing = true;
    this.#connection?.send('CloseStream');
  }

  abort(): void {
    this.#finish();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<ListenEvent> {
    try {
      while (this.#events.length > 0 || !this.#over) {
        if (this.#events.length > 0) yield* this.#events.splice(0);
        else await this.#change();
      }
      if (this.#error) throw this.#error;
    } finally {
      this.abort();
    }
  }

  get #unconfirmedSeconds(): number {
    return this.#buffer.secondsOf(this.#buffer.end) - this.#confirmedSeconds;
  }

  #add(entry: Outgoing): void {
    if (this.#over) return;
    if (this.#closing) throw new Error('nothing can be sent after close()');
    this.#buffer.add(entry);
    const { maxBufferedSeconds } = this.#settings;
    if (this.#buffer.seconds > maxBufferedSeconds) {
      const message = `over ${maxBufferedSeconds} s of audio is waiting for a transcript: send recordings with sendFrom(), or raise maxBufferedSeconds`;
      this.#finish(new ListenError('BUFFER_FULL', message));
    }
    this.#connection?.send(entry);
  }

  #connect(): void {
    if (this.#checkpoint && Date.now() - this.#pausedAt > CHECKPOINT_LIFE_MS) {
      // The checkpoint has expired, as after a long mute. A new session loses nothing here.
      this.#checkpoint = undefined;
      this.#buffer.releaseBefore(this.#confirmedSeconds);
      this.#originSeconds = this.#buffer.startSeconds;
    }
    const url = new URL(this.#settings.url);
    if (this.#checkpoint) url.searchParams.set('resume', this.#checkpoint);
    this.#connection = new GatewayConnection(this.#dial, url, this.#settings, {
      opened: () => this.#replay(),
      message: (text) => this.#receive(JSON.parse(text)),
      answerIsDue: () =>
        this.#closing || this.#unconfirmedSeconds > FINAL_DUE_SECONDS || this.#buffer.entries.includes('Finalize'),
      ended: (failure) => this.#reconnect(failure),
    });
  }

  #replay(): void {
    this.#backoff.connected();
    this.#emit({ type: 'connected' });
    // Its answer brings a checkpoint at once, so that even an early drop resumes this session and is metered once.
    if (!this.#checkpoint) this.#connection?.send('Finalize');
    for (const entry of this.#buffer.entries) this.#connection?.send(entry);
    if (this.#closing) this.#connection?.send('CloseStream');
  }

  #receive(message: ServerMessage): void {
    const origin = this.#originSeconds;
    switch (message.type) {
      case 'Results':
        if (message.is_final) this.#confirm(message);
        else this.#emit(interimOf(message, origin));
        break;
      case 'SpeechStarted':
        this.#emit({ type: 'speechStarted', at: onClock(message.timestamp, origin) });
        break;
      case 'UtteranceEnd':
        this.#emit({ type: 'utteranceEnd', lastWordEnd: onClock(message.last_word_end, origin) });
        break;
      case 'Metadata':
        for (const warning of message.warnings ?? []) this.#emit({ ...warning, type: 'warning' });
        if (this.#closing) this.#finish();
    }
  }

  #confirm(results: Results): void {
    const { belay } = results;
    if (!belay) throw new Error('a final with no checkpoint');
    const final = finalOf(results, belay, this.#originSeconds);
    const answersOpening = final.fromFinalize && !this.#checkpoint;
    this.#checkpoint = belay.checkpoint;
    this.#pausedAt = final.speechFinal || final.words.length === 0 ? Date.now() : Number.POSITIVE_INFINITY;
    if (answersOpening) return;
    if (final.fromFinalize) this.#buffer.answerFinalize();
    this.#buffer.releaseBefore(belay.replay_from + this.#originSeconds);
    if (final.end > this.#confirmedSeconds && final.gaps.length === 0) this.#backoff.recovered();
    this.#confirmedSeconds = final.end;
    this.#emit(final);
  }

  #reconnect(failure: Failure): void {
    const delayMs = this.#backoff.delayMsAfter(failure);
    if (delayMs === null) {
      this.#finish(new ListenError(failure.code, failure.message));
      return;
    }
    this.#emit({ type: 'reconnecting', reason: failure.message, delayMs });
    this.#retry = setTimeout(() => this.#connect(), delayMs);
  }

  #finish(error?: ListenError): void {
    if (this.#over) return;
    this.#over = true;
    clearTimeout(this.#retry);
    this.#connection?.destroy();
    this.#buffer.releaseBefore(Number.POSITIVE_INFINITY);
    this.#error = error;
    for (const wake of this.#waiting.splice(0)) wake();
  }

  /** An interim that is still unread gives way to the next. */
  #emit(event: ListenEvent): void {
    if (event.type === 'interim' && this.#events.at(-1)?.type === 'interim') this.#events.pop();
    this.#events.push(event);
    for (const wake of this.#waiting.splice(0)) wake();
  }

  #change(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }
}

/** Copies, since capture code reuses its buffers. */
function* piecesOf(audio: Audio): Generator<Uint8Array<ArrayBuffer>> {
  const bytes = bytesOf(audio);
  for (let start = 0; start < bytes.length; start += MAX_MESSAGE_BYTES) {
    yield bytes.slice(start, start + MAX_MESSAGE_BYTES);
  }
}
