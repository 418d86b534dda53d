import { LiveDecoder } from '../../audio/decoder.js';
import { AudioError } from '../../audio/errors.js';
import type { LiveDialect } from '../../dialects/dialect.js';
import { MAX_FRAME_BYTES } from '../../protocol/deepgram.js';
import { BelayError } from '../../protocol/errors.js';
import type { SessionEvent } from '../../session/events.js';
import { subprotocolOf } from '../http/credentials.js';
import type { Call } from '../http/route.js';
import type { ClientSocket, SocketListener, Upgrade } from '../http/transport.js';
import type { Stream, StreamClient } from '../streams/stream.js';
import { FrameBatch } from './frame-batch.js';
import { Intake } from './intake.js';

const MAX_TEXT_BYTES = 64 * 1024;
/** An answer costs far more than the message that asks for it, even with no recognizer involved. */
const MAX_TEXTS_PER_SECOND = 256;
/** Finals that a client has not taken, beyond what the network holds. */
const MAX_UNREAD_BYTES = 512 * 1024;
/** How long the network may take nothing at all. */
const MAX_STUCK_MS = 10_000;

const NO_SAMPLES = new Int16Array(0);
const utf8 = new TextDecoder();

/** Accepts the handshake of an admitted stream, which then speaks `dialect`. */
export function acceptSocket(
  call: Call,
  stream: Stream,
  dialect: LiveDialect,
  headers: Record<string, string> = {},
): Upgrade {
  return {
    protocol: subprotocolOf(call.request.headers),
    headers: { 'dg-request-id': stream.id, ...headers },
    open: (socket) => new LiveSocket(socket, stream, dialect),
    abandon(fault): void {
      if (fault) stream.fail(fault);
      stream.drop();
    },
  };
}

/** Carries one stream over a WebSocket. */
class LiveSocket implements SocketListener, StreamClient {
  readonly #socket: ClientSocket;
  readonly #stream: Stream;
  readonly #dialect: LiveDialect;
  readonly #decoder: LiveDecoder;
  readonly #intake: Intake;
  readonly #batch = new FrameBatch();
  #unreadBytes = 0;
  #flowingAt = 0;
  /** The newest interim that a slow reader has not been sent. */
  #heldInterim: string | null = null;
  #texts = 0;
  #textsSince = -Infinity;
  /** The client has said its last, by closing the stream or by a fault. */
  #deaf = false;

  constructor(socket: ClientSocket, stream: Stream, dialect: LiveDialect) {
    this.#socket = socket;
    this.#stream = stream;
    this.#dialect = dialect;
    this.#decoder = new LiveDecoder(stream.request.format, stream.sampleRate, (samples) =>
      stream.audio(samples, this.#intake.now),
    );
    this.#intake = new Intake(
      this.#decoder,
      (error) => stream.fail(error instanceof AudioError ? new BelayError('DATA-0000', error.message) : error),
      () => stream.account(),
    );
    stream.start(this);
  }

  get heldBytes(): number {
    return this.#intake.queuedBytes + this.#unreadBytes;
  }

  get resumable(): boolean {
    return this.#stream.request.resumable === true && !this.#decoder.isContainer;
  }

  message(bytes: Uint8Array, binary: boolean): void {
    if (this.#deaf || (binary && this.#batch.keep(bytes))) return;
    this.catchUp();
    try {
      if (bytes.length > MAX_FRAME_BYTES) throw new BelayError('TOO_LARGE', 'a frame may be 4 MiB at most');
      if (binary) this.#audio(bytes);
      else this.#text(bytes);
      this.mayLag();
    } catch (error) {
      this.#deaf = true;
      this.#intake.push(() => {
        this.#decoder.flush();
        this.#stream.fail(error);
      });
    }
  }

  catchUp(): void {
    const kept = this.#batch.take();
    if (!kept) return;
    this.#dialect.heard?.(kept);
    this.#intake.push(kept, this.#batch.arrivedAt);
  }

  mayLag(): void {
    const queued = this.#intake.queuedBytes > 0;
    this.#batch.allow(queued ? 0 : this.#decoder.bytesFor(this.#stream.slackSamples));
  }

  pong(): void {
    this.catchUp();
    this.#intake.push(() => this.#stream.pong());
  }

  drained(): void {
    this.#flowingAt = performance.now();
    this.#unreadBytes = this.#socket.bufferedBytes;
    if (this.#unreadBytes === 0 && this.#heldInterim !== null) this.#send(this.#heldInterim);
  }

  closed(): void {
    this.#stream.drop();
  }

  event(event: SessionEvent): void {
    const message = this.#dialect.render(event);
    if (message === null) return;
    if (event.type === 'interim' && this.#unreadBytes > 0 && !this.#stuck) this.#heldInterim = message;
    else this.#send(message);
  }

  ping(): void {
    this.#socket.ping();
  }

  ended(error: BelayError | null): void {
    this.#deaf = true;
    this.#intake.close();
    if (!error) this.#socket.send(this.#dialect.farewell(this.#decoder.channels ?? 0));
    this.#socket.close(error?.closeCode ?? 1000, error ? `${error.code}: ${error.message}` : '');
  }

  #audio(bytes: Uint8Array): void {
    const { audioSeconds } = this.#stream;
    this.#dialect.heard?.(bytes);
    this.#intake.push(bytes);
    // A frame that is empty, or holds part of a header, still shows that the client is there.
    if (this.#stream.audioSeconds === audioSeconds) this.#stream.audio(NO_SAMPLES);
  }

  #text(bytes: Uint8Array): void {
    if (bytes.length > MAX_TEXT_BYTES) throw new BelayError('DATA-0000', 'a text message may be 64 KiB at most');
    const command = this.#dialect.command(utf8.decode(bytes));
    this.#countText(command === 'finalize');
    if (command === 'keepAlive') this.#intake.push(() => this.#stream.keepAlive());
    else if (command === 'finalize') this.#intake.push(() => this.#finalize());
    else if (command !== 'close') this.#send(command.reply);
    else {
      this.#deaf = true;
      this.#intake.push(() => this.#close());
    }
  }

  #countText(finalize: boolean): void {
    const now = performance.now();
    if (now - this.#textsSince >= 1000) [this.#texts, this.#textsSince] = [0, now];
    if (++this.#texts <= MAX_TEXTS_PER_SECOND) return;
    const code = finalize ? 'TOO_MANY_FINALIZES' : 'RATE_LIMIT';
    throw new BelayError(code, `more than ${MAX_TEXTS_PER_SECOND} control messages came in one second`);
  }

  #finalize(): void {
    this.#decoder.flush();
    this.#stream.finalize();
  }

  #close(): void {
    this.#decoder.end();
    this.#stream.close();
  }

  get #stuck(): boolean {
    return performance.now() - this.#flowingAt > MAX_STUCK_MS;
  }

  #send(message: string): void {
    if (this.#unreadBytes === 0) this.#flowingAt = performance.now();
    this.#heldInterim = null;
    this.#socket.send(message);
    this.#unreadBytes = this.#socket.bufferedBytes;
    if (this.#unreadBytes === 0 || (this.#unreadBytes <= MAX_UNREAD_BYTES && !this.#stuck)) return;
    this.#stream.drop(new BelayError('SLOW_READER', 'results went unread: read the socket while sending to it'));
  }
}
