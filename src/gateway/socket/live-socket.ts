// One client's WebSocket. Its dialect turns frames into commands, which reach the transcription through `LiveInput`,
// and turns the transcription's events into messages.
//
// Some clients name their model and language only once they are connected. So a socket may carry several
// transcriptions, one after another, and its frames wait here while one closes and the next is admitted.
import type { Command, LiveDialect, StreamRequest } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import type { Checkpoint, Interim, SessionEvent } from '../../session/events.js';
import type { ClientSocket, SocketListener } from '../http/transport.js';
import { type Services, toClientError } from '../services.js';
import type { Account, Holder } from '../streams/budget.js';
import type { Transcription, TranscriptionClient } from '../streams/transcription.js';
import { ITEM_BYTES, LiveInput } from './live-input.js';
import type { MessageBuffer } from './message-buffers.js';

const MAX_FRAME_BYTES = 4 * 1024 * 1024;
const MAX_CONTROL_BYTES = 64 * 1024;
/** An answer costs far more than the message that asks for it, even with no recognizer involved. */
const MAX_CONTROLS_PER_SECOND = 256;
const PINGS_PER_IDLE_TIMEOUT = 3;
/** Finals that a client has not taken, beyond what the network holds. */
const MAX_UNREAD_BYTES = 512 * 1024;
/** How long the network may take nothing at all. */
const MAX_STUCK_MS = 10_000;

const utf8 = new TextDecoder();

/** Admits the same client again. */
type Readmit = (request: StreamRequest) => Promise<Transcription>;

/** The change from one transcription to the next, and the frames that have come meanwhile. */
interface Move {
  readonly request: StreamRequest;
  readonly frames: { readonly frame: Uint8Array; readonly binary: boolean }[];
  readonly holder: Holder & { backlogBytes: number };
  readonly account: Account;
}

export class LiveSocket implements SocketListener, TranscriptionClient {
  readonly #services: Services;
  readonly #socket: ClientSocket;
  readonly #dialect: LiveDialect;
  /** Copied from the dialect, so that a frame of audio does not have to bring that into the processor's cache. */
  readonly #binaryIsAudio: boolean;
  readonly #maxFrameBytes: number;
  readonly #readmit: Readmit;
  readonly #buffer: MessageBuffer;
  readonly #pinger: NodeJS.Timeout | undefined;
  /** By channel. They are rendered only when they are sent, so a dialect knows what its client has seen. */
  readonly #heldInterims = new Map<number, Interim>();
  #unreadBytes = 0;
  #flowingAt = 0;
  #transcription: Transcription;
  #input: LiveInput;
  #move: Move | undefined;
  #checkpoint: Checkpoint | undefined;
  #controls = 0;
  #controlsSince = -Infinity;
  /** Nothing is read after the client has closed the stream, or after a fault. */
  #inputEnded = false;

  constructor(services: Services, socket: ClientSocket, dialect: LiveDialect, first: Transcription, readmit: Readmit) {
    this.#services = services;
    this.#socket = socket;
    this.#dialect = dialect;
    this.#binaryIsAudio = !dialect.audioInText;
    this.#maxFrameBytes = dialect.audioInText?.maxFrameBytes ?? MAX_FRAME_BYTES;
    this.#readmit = readmit;
    this.#transcription = first;
    this.#input = new LiveInput(first, dialect.audioHash);
    this.#buffer = services.messageBuffers.open(first.tenant, this);
    this.#send(dialect.opening?.());
    first.start(this, this.#input);
    if (dialect.keptAliveBy === 'pong') {
      this.#pinger = setInterval(() => socket.ping(), services.config.session.idleTimeoutMs / PINGS_PER_IDLE_TIMEOUT);
    }
  }

  get heldBytes(): number {
    return this.#unreadBytes + this.#buffer.keptBytes;
  }

  get resumable(): boolean {
    return this.#transcription.request.resumable === true && !this.#input.decoder.isContainer;
  }

  get moving(): boolean {
    return this.#move !== undefined;
  }

  message(frame: Uint8Array, binary: boolean): void {
    const now = performance.now();
    // Read before the budget is updated: if this frame ends the session, its audio is then named as a gap.
    this.#read(frame, binary, now);
    if (this.#buffer.received(frame.length, now)) this.#transcription.account();
  }

  pinged(): void {
    if (this.#dialect.keptAliveBy === 'ping' && !this.#inputEnded) this.#accept({ type: 'keepAlive' });
  }

  pong(): void {
    this.#buffer.ponged();
    this.#input.afterAudio(() => this.#transcription.pong());
    if (this.#dialect.keptAliveBy === 'pong') this.#accept({ type: 'keepAlive' });
  }

  drained(): void {
    this.#flowingAt = performance.now();
    this.#unreadBytes = this.#socket.bufferedBytes;
    if (this.#unreadBytes > 0) return;
    for (const [channel, interim] of [...this.#heldInterims]) this.event(interim, channel);
  }

  closed(): void {
    this.#inputEnded = true;
    clearInterval(this.#pinger);
    this.#services.messageBuffers.close(this.#buffer);
    this.#endMove();
    this.#transcription.drop();
  }

  /** A client that reads slowly gets only the newest interim, and one that stops reading is dropped. */
  event(event: SessionEvent, channel: number): void {
    if (event.type === 'final') this.#checkpoint = event.checkpoint;
    if (event.type === 'interim' || event.type === 'final') this.#heldInterims.delete(channel);
    if (event.type === 'interim' && this.#unreadBytes > 0 && !this.#stuck) this.#heldInterims.set(channel, event);
    else this.#send(this.#dialect.render(event, channel));
  }

  ping(): void {
    this.#socket.ping();
  }

  ended(error: BelayError | null): void {
    this.#input.close();
    if (error || !this.#move) this.#close(error);
    else this.#finishMove(this.#move).catch((thrown) => this.#close(toClientError(thrown, this.#services.log)));
  }

  shed(error: BelayError): void {
    this.#transcription.drop(error);
    this.#send(this.#dialect.failing?.(error));
    this.#socket.terminate();
  }

  #close(error: BelayError | null): void {
    this.#inputEnded = true;
    if (error) this.#send(this.#dialect.failing?.(error));
    else this.#send(this.#dialect.closing?.(this.#input.decoder.channels ?? 0));
    this.#socket.close(error?.closeCode ?? 1000, error ? `${error.code}: ${error.message}` : '');
  }

  #send(messages: readonly string[] = []): void {
    if (messages.length === 0) return;
    if (this.#unreadBytes === 0) this.#flowingAt = performance.now();
    for (const message of messages) this.#socket.send(message);
    this.#unreadBytes = this.#socket.bufferedBytes;
    if (this.#unreadBytes > MAX_UNREAD_BYTES || (this.#unreadBytes > 0 && this.#stuck)) {
      this.#transcription.drop(
        new BelayError('SLOW_READER', 'results went unread: read the socket while sending to it'),
      );
    }
  }

  get #stuck(): boolean {
    return performance.now() - this.#flowingAt > MAX_STUCK_MS;
  }

  #read(frame: Uint8Array, binary: boolean, now = performance.now()): void {
    if (this.#inputEnded) return;
    const move = this.#move;
    if (move) {
      move.frames.push({ frame: frame.slice(), binary });
      move.holder.backlogBytes += frame.length + ITEM_BYTES;
      move.account.update(move.holder.backlogBytes);
      return;
    }
    try {
      if (frame.length > this.#maxFrameBytes) {
        throw new BelayError('TOO_LARGE', `a frame may be ${this.#maxFrameBytes / 2 ** 20} MiB at most`);
      }
      if (binary && this.#binaryIsAudio) this.#input.audio(frame, now);
      else for (const command of this.#commandsIn(frame, binary)) this.#accept(command);
    } catch (error) {
      this.#inputEnded = true;
      this.#input.afterAudio(() => {
        this.#input.decoder.flush();
        this.#transcription.fail(error);
      });
    }
  }

  #accept(command: Command): void {
    if (command.type === 'close') this.#inputEnded = true;
    if (command.type === 'move') this.#beginMove(command.request);
    if (command.type === 'audio') this.#input.audio(command.bytes);
    else if (command.type === 'format') this.#input.changeFormat(command.format);
    else this.#input.afterAudio(() => this.#run(command));
  }

  #run(command: Exclude<Command, { type: 'audio' | 'format' }>): void {
    const transcription = this.#transcription;
    if (command.type === 'keepAlive') transcription.keepAlive();
    else if (command.type === 'configure') transcription.configure(command.settings);
    else if (command.type === 'reply') this.#send(command.compose());
    else if (command.type === 'finalize') {
      this.#input.decoder.flush();
      transcription.finalize(command.channel);
    } else {
      this.#input.decoder.end();
      transcription.close();
    }
  }

  #beginMove(request: StreamRequest): void {
    const { budget, tenancy } = this.#services;
    const { tenant } = this.#transcription;
    const holder = { backlogBytes: 0, fail: (error: BelayError) => this.#close(error) };
    const account = budget.open(holder, tenant, tenancy.rules.limitsOf(tenant).maxBufferedMiB);
    this.#move = { request, frames: [], holder, account };
  }

  async #finishMove({ request, frames }: Move): Promise<void> {
    const transcription = await this.#readmit({ ...request, after: this.#checkpoint });
    if (this.#inputEnded) return transcription.drop();
    this.#endMove();
    this.#transcription = transcription;
    this.#input = new LiveInput(transcription, this.#dialect.audioHash);
    this.#send(this.#dialect.moved?.(transcription));
    transcription.start(this, this.#input);
    for (const { frame, binary } of frames) this.#read(frame, binary);
  }

  #endMove(): void {
    this.#move?.account.close();
    this.#move = undefined;
  }

  /** For any frame that is not plain audio. */
  #commandsIn(frame: Uint8Array, binary: boolean): readonly Command[] {
    const { audioInText } = this.#dialect;
    if (!audioInText && frame.length > MAX_CONTROL_BYTES) {
      throw new BelayError('DATA-0000', 'a text message may be 64 KiB at most');
    }
    const commands = binary && audioInText ? audioInText.refuseBinary() : this.#dialect.read(utf8.decode(frame));
    if (commands[0]?.type === 'audio') return commands;
    const now = performance.now();
    if (now - this.#controlsSince >= 1000) [this.#controls, this.#controlsSince] = [0, now];
    if (++this.#controls <= MAX_CONTROLS_PER_SECOND) return commands;
    const code = commands.some(({ type }) => type === 'finalize') ? 'TOO_MANY_FINALIZES' : 'RATE_LIMIT';
    throw new BelayError(code, `more than ${MAX_CONTROLS_PER_SECOND} control messages came in one second`);
  }
}
