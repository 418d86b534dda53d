import { resultsDue } from '../../contract/chunk-grid.js';
import type { CutRequest, Leg, LegFailure, LegListener, LegTiming } from '../../contract/leg.js';
import { DONE, DONE_REPLY, DRAINING_PING, HURRY, sherpaResult } from '../../protocol/sherpa.js';
import type { StreamingProfile } from '../canary/spec.js';
import type { PoolSlot } from '../sharing/pool-slot.js';
import { BackendFault, type Connection, parseJson } from '../wire/connection.js';
import { LegText, type SpellingOptions } from '../words/leg-text.js';

/** The one field that changes while the words stand still. */
const BLANK_COUNT = /"num_trailing_blanks": ?\d+/;
/** A live stream's result is late when it takes more than this part of a chunk. */
const LATE_PART_OF_CHUNK = 0.25;

/** A leg to any flavour of server. It counts results against the audio sent, and its flavour says how a stream ends. */
export class SocketLeg implements Leg {
  readonly timing: LegTiming;
  readonly #connection: Connection;
  readonly #profile: StreamingProfile;
  readonly #listener: LegListener;
  readonly #slot: PoolSlot;
  readonly #text: LegText;
  readonly #openedAtMs = performance.now();
  #state: 'streaming' | 'finishing' | 'ended' = 'streaming';
  #sent = 0;
  #due = 0;
  #received = 0;
  #waitingSinceMs = 0;
  #backlog = false;
  #hurried = false;
  #lastMessage = '';
  #quietSweeps = 0;
  #caughtUp: (() => void) | undefined;

  constructor(connection: Connection, slot: PoolSlot, listener: LegListener, spelling: SpellingOptions) {
    this.#connection = connection;
    this.#profile = slot.backend.profile as StreamingProfile;
    this.timing = this.#profile.timing;
    this.#listener = listener;
    this.#slot = slot;
    this.#text = new LegText(spelling);

    connection.listen({
      message: (text) => this.#onMessage(text),
      ping: (payload) => payload === DRAINING_PING && slot.backend.draining(),
      pong: () => {
        this.#quietSweeps = 0;
      },
    });
    void connection.closed.then((code) => this.#onClose(code));
  }

  get paceMs(): number {
    return this.#slot.backend.pace.allowanceMs;
  }

  get contended(): boolean {
    return this.#slot.backend.pace.contended;
  }

  get ended(): boolean {
    return this.#state === 'ended';
  }

  send(samples: Int16Array, backlog: boolean): void {
    if (this.#state !== 'streaming') return;
    this.#connection.sendAudio(samples);
    this.#sent += samples.length;
    this.#backlog = backlog;
    this.#expect(this.#sent);
  }

  hurry(request: CutRequest): void {
    if (this.#state !== 'streaming') return;
    this.#hurried = true;
    // Nobody waits for a turn that ended long ago, and a backlog of them must not go before other callers' last words.
    if (!this.#profile.flavour.takesHurry || (request.cause === 'endpoint' && this.#backlog)) return;
    const traceparent = this.#slot.user.traceparent(request);
    this.#connection.sendText(traceparent ? `${HURRY} ${traceparent}` : HURRY);
  }

  finish(): void {
    if (this.#state !== 'streaming') return;
    this.#state = 'finishing';
    this.#hurried = true;
    this.#connection.sendText(DONE);
    this.#expect(this.#sent + this.#profile.countedPadding);
    if (this.#countedOut) process.nextTick(() => this.#report(true));
  }

  close(reason: 'spent' | 'stalled'): void {
    if (reason === 'stalled' && !this.ended) this.#slot.backend.stalled();
    this.#end();
    if (reason === 'stalled') this.#connection.terminate();
    else void this.#connection.close();
  }

  /** Gives the leg up as lost, without blaming its backend again. */
  abandon(cause: LegFailure): void {
    if (this.ended) return;
    this.#end();
    this.#connection.terminate();
    this.#listener.failed(cause);
  }

  /** Calls back once the backend owes nothing for what the session has to send, or the leg has ended. */
  whenCaughtUp(callback: () => void): void {
    if (this.ended || this.#received >= this.#due) callback();
    else this.#caughtUp = callback;
  }

  /** Called every few seconds. Pings keep an idle leg open, and find a dead one before its session needs it. */
  sweep(): void {
    if (this.#state !== 'streaming' || this.#received < this.#due) return;
    this.#quietSweeps++;
    if (this.#quietSweeps === 2) this.#connection.ping();
    if (this.#quietSweeps === 4) this.#fail('died', 'it does not answer pings');
  }

  get #countedOut(): boolean {
    return this.#state === 'finishing' && this.#profile.flavour.ending === 'count' && this.#received >= this.#due;
  }

  #expect(samples: number): void {
    if (this.#received >= this.#due) this.#waitingSinceMs = performance.now();
    this.#due = resultsDue(this.timing, samples);
  }

  #onMessage(message: string): void {
    if (this.ended || message === DONE_REPLY) return;
    const { chunk } = this.timing;
    const finishing = this.#state === 'finishing';
    const index = ++this.#received;
    if (!finishing && index > resultsDue(this.timing, this.#sent + chunk / 2)) {
      this.#fail('broken', 'it sends more results than there is audio for: run `belay doctor` on it');
      return;
    }
    const last = finishing && this.#profile.flavour.ending === 'close' && index > resultsDue(this.timing, this.#sent);
    if (last) this.#received = Math.max(index, this.#due);

    let eof = false;
    const comparable = message.replace(BLANK_COUNT, '');
    if (comparable !== this.#lastMessage) {
      const result = parseJson(sherpaResult, message);
      if (!result) {
        this.#fail('broken', 'it sent something that is not a result');
        return;
      }
      this.#lastMessage = comparable;
      this.#text.update(result, Math.max(0, Math.min(index, this.#due) - 1) * chunk, this.#results * chunk);
      if (result.draining) this.#slot.backend.draining();
      eof = finishing && result.is_eof === true;
    }

    this.#measure();
    if (last) return;
    const terminal = eof || this.#countedOut;
    if (this.#received >= this.#due) this.#hurried = false;
    if (this.#hurried && !terminal && this.#profile.flavour.waitsForAck) this.#connection.pong();
    this.#report(terminal);
  }

  #measure(): void {
    const nowMs = performance.now();
    const lagMs = nowMs - this.#waitingSinceMs;
    const chunkMs = (1000 * this.timing.chunk) / this.#slot.pool.config.sampleRate;
    const late = !this.#slot.user.file && !this.#backlog && lagMs > LATE_PART_OF_CHUNK * chunkMs;
    this.#slot.backend.pace.heard(lagMs, late, nowMs);
    this.#slot.backend.decoded(this.#openedAtMs);
    this.#waitingSinceMs = nowMs;
    this.#quietSweeps = 0;
  }

  #onClose(code: number): void {
    const answered = this.#state === 'finishing' && this.#received > resultsDue(this.timing, this.#sent);
    if (answered && code === 1000) this.#report(true);
    else this.#fail('died', `a connection was lost (close code ${code})`);
  }

  /** A reply to `Done` that decoded nothing is a message, but not a chunk. */
  get #results(): number {
    return Math.min(this.#received, this.#due);
  }

  #report(terminal: boolean): void {
    if (this.ended) return;
    if (terminal) this.#end();
    this.#listener.result({ words: this.#text.words, results: this.#results, terminal });
    if (this.#received >= this.#due) this.#settle();
  }

  #fail(cause: LegFailure, message: string): void {
    if (this.ended) return;
    this.#slot.backend.failed(new BackendFault(cause, message));
    this.abandon(cause);
  }

  #end(): void {
    this.#state = 'ended';
    this.#settle();
  }

  #settle(): void {
    this.#caughtUp?.();
    this.#caughtUp = undefined;
  }
}
