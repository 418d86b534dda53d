import type { StreamRequest } from '../../dialects/dialect.js';
import type { RealtimeLive } from '../../dialects/realtime/live.js';
import type { BelayError } from '../../protocol/errors.js';
import { toClientError } from '../client-error.js';
import type { ClientSocket, SocketListener } from '../http/transport.js';
import type { Services } from '../services.js';
import type { Account } from '../streams/budget.js';
import type { Transcription } from '../streams/transcription.js';
import { closeWith, LiveSocket } from './live-socket.js';

const PINGS_PER_IDLE_TIMEOUT = 3;
/** What a held frame costs beyond its bytes, so that a flood of tiny ones counts too. */
const FRAME_OVERHEAD_BYTES = 128;

export interface RealtimeCall {
  readonly services: Services;
  readonly tenant: string;
  readonly dialect: RealtimeLive;
  /** Admits the same client again. */
  readmit(request: StreamRequest): Promise<Transcription>;
}

/**
 * What the Realtime protocol needs beyond a `LiveSocket`. It has no `KeepAlive`, so a pong stands for one. And its
 * clients name their model and language only once they are connected, so one socket may carry several transcriptions
 * in turn: frames wait here while one closes and the next is admitted.
 */
export class RealtimeSocket implements SocketListener {
  backlogBytes = 0;
  readonly #socket: ClientSocket;
  readonly #call: RealtimeCall;
  readonly #pinger: NodeJS.Timeout;
  #transcription: Transcription;
  #current: LiveSocket;
  #held: { readonly frame: Uint8Array; readonly binary: boolean }[] = [];
  #account: Account | undefined;
  #closed = false;

  constructor(socket: ClientSocket, transcription: Transcription, call: RealtimeCall) {
    this.#socket = socket;
    this.#call = call;
    this.#transcription = transcription;
    this.#current = this.#carry(transcription);
    const pingMs = call.services.config.session.idleTimeoutMs / PINGS_PER_IDLE_TIMEOUT;
    this.#pinger = setInterval(() => socket.ping(), pingMs);
  }

  message(frame: Uint8Array, binary: boolean): void {
    if (this.#closed) return;
    const { dialect, services, tenant } = this.#call;
    if (!dialect.successor) {
      this.#current.message(frame, binary);
      return;
    }
    this.#held.push({ frame: frame.slice(), binary });
    this.backlogBytes += frame.length + FRAME_OVERHEAD_BYTES;
    this.#account ??= services.budget.open(this, tenant, services.tenancy.rules.limitsOf(tenant).maxBufferedMiB);
    this.#account.update(this.backlogBytes);
  }

  pong(): void {
    this.#current.pong();
    this.#transcription.keepAlive();
  }

  drained(): void {
    this.#current.drained();
  }

  closed(): void {
    this.#closed = true;
    clearInterval(this.#pinger);
    this.#takeHeld();
    this.#current.closed();
  }

  fail(error: BelayError): void {
    closeWith(this.#socket, error);
  }

  #carry(transcription: Transcription): LiveSocket {
    return new LiveSocket(this.#socket, transcription, this.#call.dialect, (error) => {
      const { successor } = this.#call.dialect;
      if (error || !successor) closeWith(this.#socket, error);
      else this.#move(successor).catch((thrown) => this.fail(toClientError(thrown, this.#call.services.log)));
    });
  }

  async #move(request: StreamRequest): Promise<void> {
    const transcription = await this.#call.readmit(request);
    if (this.#closed) return transcription.drop();
    this.#call.dialect.continueWith(transcription);
    this.#transcription = transcription;
    this.#current = this.#carry(transcription);
    for (const { frame, binary } of this.#takeHeld()) this.message(frame, binary);
  }

  #takeHeld(): { readonly frame: Uint8Array; readonly binary: boolean }[] {
    this.#account?.close();
    this.#account = undefined;
    this.backlogBytes = 0;
    return this.#held.splice(0);
  }
}
