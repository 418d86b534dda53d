import { CALL_POLICY, FILE_POLICY } from '../../../src/contract/policy.js';
import { RequestNote } from '../../../src/gateway/http/request-note.js';
import { Transcription } from '../../../src/gateway/streams/transcription.js';
import type { SessionEvent } from '../../../src/session/events.js';
import { RATE } from '../scenario.js';
import { type Fleet, type GatewayLife, RULES, type Stay } from './fleet.js';
import { channelsOf, type Part } from './plan.js';
import { Host } from './world.js';

/** Time enough to read the end of a connection that has already been closed. */
const AUTHENTICATION_MS = 1;

export interface Asked {
  readonly tag: string;
  readonly resume?: string;
  /** In place of its tenant's usual one. */
  readonly token?: string;
}

export interface LinkListener {
  opened(): void;
  /** A final comes with its sealed checkpoint. */
  event(event: SessionEvent, channel: number, sealed: string | undefined): void;
  /** `why` is `closed`, `reset` or an error's code. */
  closed(why: string): void;
}

/** One connection from a client to a gateway. It stands in for the edge and the dialect, and all behind them is real. */
export class Link {
  readonly host: Host;
  readonly #fleet: Fleet;
  readonly #part: Part;
  readonly #listener: LinkListener;
  readonly #client: Host;
  readonly #up;
  readonly #down;
  readonly #queue = { queuedBytes: 0, arrivedSamples: 0, flushBatch() {} };
  #transcription: Transcription | undefined;
  #stay: Stay | undefined;
  readonly #left = new AbortController();

  constructor(fleet: Fleet, life: GatewayLife, part: Part, asked: Asked, listener: LinkListener) {
    this.host = life.host;
    this.#fleet = fleet;
    this.#part = part;
    this.#listener = listener;
    this.#client = new Host(fleet.world);
    this.#up = fleet.world.wire(life.host, 20);
    this.#down = fleet.world.wire(this.#client, 20);
    life.host.onDeath.add(() => this.#close('reset'));
    const authenticate = () => life.host.after(AUTHENTICATION_MS, () => void this.#admit(life, asked));
    this.#up.send(() => (life.gateway ? authenticate() : this.#close('reset')));
  }

  send(input: (transcription: Transcription) => void) {
    this.#up.send(() => input(this.#transcription));
  }

  audio(from: number, to: number) {
    this.send(() => this.#hear(from, to));
  }

  /** The gateway reads a file no faster than it has room for it. */
  upload() {
    const { length } = this.#part.scenario.speech;
    this.send(async (transcription) => {
      for (let at = 0; at < length && (await transcription.room()); at += RATE)
        this.#hear(at, Math.min(at + RATE, length));
      transcription.close();
    });
  }

  /** The client hears no more, and the gateway finds that out when it next reads. */
  abandon() {
    this.#client.kill();
    this.#up.send(() => {
      this.#left.abort();
      this.#transcription?.drop();
    });
  }

  async #admit({ gateway, startedInOutage }: GatewayLife, { tag, resume, token }: Asked) {
    const { tenant, kind, resumable, scenario } = this.#part;
    const requestId = `${this.#part.name}@${++this.#fleet.requestsMade}`;
    const note = new RequestNote('GET /v1/listen', requestId);
    note.read([['tag', tag]], undefined);
    const format = { encoding: 'linear16', sampleRate: 16_000 };
    const channelCount = channelsOf(this.#fleet.plan, this.#part).length;
    const request = { format, resume, resumable, channelCount, endpointingMs: scenario.options.endpointingMs };
    const { signal } = this.#left;
    if (resume && signal.aborted && this.#wentOnElsewhere) this.#fleet.resumesGivenUp++;
    // A file's route checks for a drain as it arrives.
    if (gateway.draining && kind === 'upload') return this.#close('DRAINING');
    if (startedInOutage && this.#fleet.storePaused) this.#fleet.cameBeforeRules++;
    try {
      const principal = await gateway.tenancy.authenticate(token ?? `eyJ.${tenant}.usual`, 'stt:listen');
      this.#transcription = await Transcription.open(
        gateway,
        { principal, note, request: { headers: {}, search: new URLSearchParams(), signal } },
        request,
        kind === 'upload' ? FILE_POLICY : CALL_POLICY,
      );
    } catch (error) {
      return this.#close(error.code ?? error.stack);
    }
    const ruled = gateway.tenancy.rules.limitsOf('modest').maxSessionSeconds === RULES.modest.maxSessionSeconds;
    if (!ruled) this.#fleet.unruly.push(`${this.#part.name} was served by a gateway that lacked the rules`);
    this.#start(this.#transcription);
  }

  get #wentOnElsewhere() {
    const { stays } = this.#fleet;
    return stays.some(({ part, host, untilMs }) => part === this.#part && host !== this.host && untilMs === Infinity);
  }

  #start(transcription: Transcription) {
    const { kind, resumable } = this.#part;
    this.#stay = this.#fleet.admitted(this.#part, transcription.id);
    this.#down.send(() => this.#listener.opened());
    const client = {
      resumable,
      event: (event: SessionEvent, channel: number) => {
        const sealed = resumable && event.type === 'final' ? transcription.seal(event.checkpoint) : undefined;
        this.#down.send(() => this.#listener.event(event, channel, sealed));
      },
      ping: () => this.#down.send(() => this.send(() => transcription.pong())),
      ended: (error) => {
        this.#stay.untilMs = performance.now();
        this.#close(error?.code ?? 'closed');
      },
    };
    transcription.start(client, kind === 'upload' ? undefined : this.#queue);
    if (this.#left.signal.aborted) transcription.drop();
  }

  #hear(from: number, to: number) {
    this.#stay.audioAtMs = performance.now();
    this.#queue.arrivedSamples += to - from;
    for (const { base, channel } of channelsOf(this.#fleet.plan, this.#part)) {
      for (let at = from; at < to; at++) this.#fleet.arrivedAtMs[base + at + 1] = performance.now();
      this.#transcription.audio(
        Int16Array.from({ length: to - from }, (_, n) => base + from + n + 1),
        channel,
      );
    }
  }

  #close(why: string) {
    this.#down.send(() => {
      this.#client.kill();
      this.#listener.closed(why);
    });
  }
}
