import type { SessionEvent } from '../../../src/session/events.js';
import { MS_PER_SAMPLE } from '../scenario.js';
import type { Fleet } from './fleet.js';
import { Link } from './link.js';
import { channelsOf, type Part } from './plan.js';

const RETRY_MS = 700;
const KEEP_ALIVE_MS = 3000;
const RUSH_SPEED = 15;
/** After these a client can go on at another gateway, if it resumes. */
const GATEWAY_LEFT = ['reset', 'DRAINING'];

/** Plays one client. A resuming client sends again what its last checkpoint asks for, and an upload starts again. */
export class Caller {
  /** Its first channel. */
  readonly part: Part;
  /** What it has been sent, for each channel. */
  channels: SessionEvent[][] = [];
  /** `cutOff`: its gateway left, and it cannot resume. */
  outcome: 'running' | 'ended' | 'cutOff' = 'running';
  sealed: string | undefined;
  resumes = 0;
  /** Marks its usage. A client that has to start again is another session, and is billed as one. */
  tag = '';
  readonly #fleet: Fleet;
  readonly #refused: (code: string) => void;
  #link: Link | undefined;
  /** How much of the audio and how many of the Finalizes this connection has had, once it is open. */
  #sent: { samples: number; finalizes: number } | undefined;
  #began = false;
  #spoken = 0;
  #closing = false;

  constructor(fleet: Fleet, part: Part, refused: (code: string) => void) {
    this.part = part;
    this.#fleet = fleet;
    this.#refused = refused;
    this.#after(part.atMs, () => this.#connect());
    this.#after(part.atMs, () => this.#keepAlive());
  }

  get events() {
    return this.channels.flat();
  }

  hangUp() {
    if (this.#closing) return;
    this.#closing = true;
    this.#transmit();
  }

  #connect() {
    const { world, gateways, plan } = this.#fleet;
    if (!this.sealed) {
      this.channels = channelsOf(plan, this.part).map(() => []);
      this.tag = `${this.part.name}-${Math.floor(world.clock.now)}`;
    }
    const asked = { tag: this.tag, resume: this.sealed };
    this.#link = new Link(this.#fleet, world.random.pick(gateways), this.part, asked, {
      opened: () => this.#opened(),
      closed: (why) => this.#closed(why),
      event: (event, channel, sealed) => {
        this.channels[channel].push(event);
        this.sealed = sealed ?? this.sealed;
      },
    });
  }

  #opened() {
    const finals = this.events.filter((event) => event.type === 'final');
    const finalizes = finals.filter(({ cause }) => cause === 'finalize').length;
    this.#sent = { samples: finals.at(-1)?.checkpoint.replayFrom ?? 0, finalizes };
    if (this.sealed) this.resumes++;
    if (this.part.kind === 'upload') return this.#link.upload();
    if (!this.#began && this.part.kind !== 'mute') this.#after(this.part.silentMs, () => this.#speak());
    this.#began = true;
    this.#transmit();
  }

  #closed(why: string) {
    const wasOpen = this.#sent !== undefined;
    [this.#link, this.#sent] = [undefined, undefined];
    const left = GATEWAY_LEFT.includes(why);
    const { resumable, kind } = this.part;
    // A client that has its last final has nothing to resume.
    const whole = this.#closing && this.events.some((event) => event.type === 'final' && event.cause === 'close');
    if (!wasOpen) {
      this.#refused(why);
      this.#after(RETRY_MS, () => this.#connect());
    } else if (left && (kind === 'upload' || (resumable && !whole))) this.#connect();
    else if (left && !resumable) this.outcome = 'cutOff';
    else {
      for (const events of this.channels) events.push({ type: 'ended', cause: left ? 'closed' : why } as SessionEvent);
      this.outcome = 'ended';
    }
  }

  #keepAlive() {
    if (this.#link?.host.state === 'frozen' && (this.part.resumable || !this.#sent)) {
      this.#link.abandon();
      this.#closed('reset');
    }
    if (this.#sent && this.part.kind !== 'upload') this.#link.send((transcription) => transcription.keepAlive());
    this.#after(KEEP_ALIVE_MS, () => this.#keepAlive());
  }

  #speak() {
    const { client, speech, random } = this.part.scenario;
    const restAt = client.rests.find((position) => position > this.#spoken) ?? speech.length;
    this.#spoken = Math.min(this.#spoken + client.frameSamples, restAt, speech.length);
    if (this.#spoken === speech.length) return this.hangUp();
    this.#transmit();
    const restMs = this.#spoken === restAt ? random.int(500, random.pick([4000, 4000, 40_000])) : 0;
    const speed = this.part.kind === 'rush' ? RUSH_SPEED : 1;
    this.#after(restMs + (client.frameSamples * MS_PER_SAMPLE) / speed, () => this.#speak());
  }

  #transmit() {
    const [link, sent] = [this.#link, this.#sent];
    if (!sent) return;
    for (;;) {
      const finalizeAt = this.part.scenario.client.finalizes[sent.finalizes] ?? Infinity;
      const to = Math.min(this.#spoken, finalizeAt);
      if (to > sent.samples) link.audio(sent.samples, to);
      sent.samples = to;
      if (finalizeAt > this.#spoken) break;
      sent.finalizes++;
      link.send((transcription) => transcription.finalize());
    }
    if (this.#closing) link.send((transcription) => transcription.close());
  }

  #after(delayMs: number, task: () => void) {
    this.#fleet.world.clock.after(delayMs, () => this.outcome === 'running' && task());
  }
}
