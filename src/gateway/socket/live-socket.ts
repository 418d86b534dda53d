import type { Command, LiveDialect } from '../../dialects/dialect.js';
import { MAX_FRAME_BYTES } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import type { SessionEvent } from '../../session/events.js';
import { subprotocolOf } from '../http/credentials.js';
import type { Call } from '../http/route.js';
import type { ClientSocket, SocketListener, Upgrade } from '../http/transport.js';
import type { TranscriptionClient } from '../streams/client.js';
import type { Transcription } from '../streams/transcription.js';
import { LiveInput } from './live-input.js';
import { LiveOutput } from './live-output.js';

/** An answer costs far more than the message that asks for it, even with no recognizer involved. */
const MAX_CONTROLS_PER_SECOND = 256;

/** Accepts the handshake of an admitted request, which then speaks `dialect`. */
export function acceptSocket(
  call: Call,
  transcription: Transcription,
  dialect: LiveDialect,
  headers: Record<string, string> = {},
): Upgrade {
  return {
    protocol: subprotocolOf(call.request.headers),
    headers: { 'dg-request-id': transcription.id, ...headers },
    open: (socket) => new LiveSocket(socket, transcription, dialect),
    abandon(fault): void {
      if (fault) transcription.fail(fault);
      transcription.drop();
    },
  };
}

export function closeWith(socket: ClientSocket, error: BelayError | null): void {
  socket.close(error?.closeCode ?? 1000, error ? `${error.code}: ${error.message}` : '');
}

/** Carries one transcription over a WebSocket. */
export class LiveSocket implements SocketListener, TranscriptionClient {
  readonly #socket: ClientSocket;
  readonly #transcription: Transcription;
  readonly #dialect: LiveDialect;
  readonly #input: LiveInput;
  readonly #output: LiveOutput;
  readonly #onEnd: (error: BelayError | null) => void;
  #controls = 0;
  #controlsSince = -Infinity;
  /** Nothing is read after the client has closed the stream, or after a fault. */
  #inputEnded = false;

  constructor(
    socket: ClientSocket,
    transcription: Transcription,
    dialect: LiveDialect,
    onEnd = (error: BelayError | null): void => closeWith(socket, error),
  ) {
    this.#socket = socket;
    this.#onEnd = onEnd;
    this.#transcription = transcription;
    this.#dialect = dialect;
    this.#input = new LiveInput(transcription, dialect.audioHash);
    this.#output = new LiveOutput(socket, dialect, () =>
      transcription.drop(new BelayError('SLOW_READER', 'results went unread: read the socket while sending to it')),
    );
    this.#output.send(dialect.opening?.() ?? []);
    transcription.start(this, this.#input);
  }

  get unreadBytes(): number {
    return this.#output.unreadBytes;
  }

  get resumable(): boolean {
    return this.#transcription.request.resumable === true && !this.#input.decoder.isContainer;
  }

  message(frame: Uint8Array, binary: boolean): void {
    if (this.#inputEnded) return;
    try {
      const { maxFrameBytes = MAX_FRAME_BYTES } = this.#dialect;
      if (frame.length > maxFrameBytes)
        throw new BelayError('TOO_LARGE', `a frame may be ${maxFrameBytes / 2 ** 20} MiB at most`);
      const commands = this.#dialect.read(frame, binary);
      if (commands[0]?.type !== 'audio') this.#countControl(commands);
      for (const command of commands) this.#accept(command);
    } catch (error) {
      this.#inputEnded = true;
      this.#input.afterAudio(() => {
        this.#input.decoder.flush();
        this.#transcription.fail(error);
      });
    }
  }

  pinged(): void {
    if (this.#dialect.pingsKeepAlive && !this.#inputEnded) this.#accept({ type: 'keepAlive' });
  }

  pong(): void {
    this.#input.afterAudio(() => this.#transcription.pong());
  }

  drained(): void {
    this.#output.drained();
  }

  closed(): void {
    this.#transcription.drop();
  }

  event(event: SessionEvent, channel: number): void {
    this.#output.event(event, channel);
  }

  ping(): void {
    this.#socket.ping();
  }

  ended(error: BelayError | null): void {
    this.#inputEnded = true;
    this.#input.close();
    if (error) this.#output.send(this.#dialect.failing?.(error) ?? []);
    else this.#output.send(this.#dialect.closing?.(this.#input.decoder.channels ?? 0) ?? []);
    this.#onEnd(error);
  }

  #accept(command: Command): void {
    if (command.type === 'close') this.#inputEnded = true;
    if (command.type === 'audio') this.#input.audio(command.bytes);
    else if (command.type === 'format') this.#input.changeFormat(command.format);
    else this.#input.afterAudio(() => this.#run(command));
  }

  #run(command: Exclude<Command, { type: 'audio' | 'format' }>): void {
    const transcription = this.#transcription;
    switch (command.type) {
      case 'finalize':
        this.#input.decoder.flush();
        transcription.finalize(command.channel);
        break;
      case 'close':
        this.#input.decoder.end();
        transcription.close();
        break;
      case 'keepAlive':
        transcription.keepAlive();
        break;
      case 'configure':
        transcription.configure(command.settings);
        break;
      case 'reply':
        this.#output.send(command.compose());
        break;
    }
  }

  #countControl(commands: readonly Command[]): void {
    const now = performance.now();
    if (now - this.#controlsSince >= 1000) [this.#controls, this.#controlsSince] = [0, now];
    if (++this.#controls <= MAX_CONTROLS_PER_SECOND) return;
    const code = commands.some(({ type }) => type === 'finalize') ? 'TOO_MANY_FINALIZES' : 'RATE_LIMIT';
    throw new BelayError(code, `more than ${MAX_CONTROLS_PER_SECOND} control messages came in one second`);
  }
}
