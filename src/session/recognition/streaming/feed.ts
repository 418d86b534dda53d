import { resultsDue, samplesFor } from '../../../contract/chunk-grid.js';
import type { ClientSample, LegSample } from '../../../contract/clocks.js';
import type { Leg } from '../../../contract/leg.js';
import type { ReadableAudio } from '../../audio-log.js';
import { clamp } from '../../ranges.js';

/** Enough to keep a recognizer busy. The C++ server has no backpressure, so sending is paced by its results. */
const CHUNKS_IN_FLIGHT = 3;

let scratch = new Int16Array(0);

/** Sends a leg its audio, a whole window at a time, since a recognizer can do nothing with less. */
export class Feed {
  /** The next of the client's samples to go. */
  cursor: ClientSample;
  /** How many results the leg has given. */
  results = 0;
  readonly timeline: Timeline;
  readonly #leg: Leg;
  readonly #audio: ReadableAudio;
  #sent: LegSample = 0;
  #leadInOwed: number;

  constructor(leg: Leg, audio: ReadableAudio, from: ClientSample, leadIn: number) {
    this.#leg = leg;
    this.#audio = audio;
    this.cursor = from;
    this.#leadInOwed = leadIn;
    this.timeline = new Timeline(leadIn, from);
  }

  /** Where the leg will hear the sample at the cursor. */
  get position(): LegSample {
    return this.#sent + this.#leadInOwed;
  }

  /** How many results the audio sent so far must bring. */
  get resultsDue(): number {
    return resultsDue(this.#leg.timing, this.#sent);
  }

  /** The audio that result `count` needs. */
  windowEnd(count: number): LegSample {
    return samplesFor(this.#leg.timing, count);
  }

  /** Where the client's audio completes the next window. */
  get nextWindowAt(): ClientSample {
    return this.cursor + this.windowEnd(this.resultsDue + 1) - this.position;
  }

  hasWindowBefore(limit: ClientSample): boolean {
    return Math.max(limit, this.cursor) >= this.nextWindowAt;
  }

  /** Whether the leg has answered enough to be sent more. */
  get hasRoom(): boolean {
    return this.resultsDue - this.results < (this.#backlog && this.#leg.contended ? 1 : CHUNKS_IN_FLIGHT);
  }

  skipTo(position: ClientSample): void {
    this.cursor = Math.max(this.cursor, position);
  }

  forward(limit: ClientSample): void {
    while (this.hasWindowBefore(limit) && this.hasRoom)
      this.#send(this.windowEnd(this.resultsDue + 1) - this.#sent, limit);
  }

  /**
   * Sends what is left before `limit`, and just enough zeros for the results to reach `target`. Returns their count.
   * A leg that goes on is sent nothing that it does not need, and keeps the rest for its next window.
   */
  pad(limit: ClientSample, target: LegSample, lastAudio: boolean): number {
    const { chunk, serverPadding } = this.#leg.timing;
    const results = Math.ceil(target / chunk);
    const needed = this.windowEnd(results);
    const end = lastAudio ? Math.max(needed - serverPadding, this.legPositionOf(limit)) : needed;
    if (end > this.#sent) this.#send(end - this.#sent, limit);
    return results;
  }

  /** Where the audio before this sample ended for the leg, or will end if nothing more is skipped. */
  legPositionOf(sample: ClientSample): LegSample {
    return sample > this.cursor ? this.position + (sample - this.cursor) : this.timeline.toLeg(sample);
  }

  /** Audio beyond the head request counts too, or a backlog of short turns would pass for a live call. */
  get #backlog(): boolean {
    return this.#audio.end - this.cursor > this.windowEnd(CHUNKS_IN_FLIGHT);
  }

  /** One message: any lead-in that is owed, the client's audio up to `limit`, then zeros. */
  #send(length: number, limit: ClientSample): void {
    const backlog = this.#backlog;
    if (scratch.length < length) scratch = new Int16Array(length);
    const leadIn = Math.min(this.#leadInOwed, length);
    const real = Math.min(length - leadIn, Math.max(0, limit - this.cursor));
    scratch.fill(0, 0, leadIn).fill(0, leadIn + real, length);
    if (real > 0) {
      this.#audio.copy(this.cursor, real, scratch, leadIn);
      this.timeline.add(this.#sent + leadIn, this.cursor, real);
    }
    this.#leadInOwed -= leadIn;
    this.cursor += real;
    this.#sent += length;
    this.#leg.send(scratch.subarray(0, length), backlog);
  }
}

/** A stretch of the client's audio that a leg heard with nothing added or left out. */
interface Stretch {
  readonly leg: LegSample;
  readonly client: ClientSample;
  length: number;
}

/** Maps between a leg's clock and the client's. A position between two stretches maps to the end of the earlier one. */
class Timeline {
  readonly #stretches: [Stretch, ...Stretch[]];
  latest: Stretch;

  constructor(leg: LegSample, client: ClientSample) {
    this.latest = { leg, client, length: 0 };
    this.#stretches = [this.latest];
  }

  add(leg: LegSample, client: ClientSample, length: number): void {
    const { latest } = this;
    if (latest.leg + latest.length === leg && latest.client + latest.length === client) {
      latest.length += length;
    } else {
      this.latest = { leg, client, length };
      this.#stretches.push(this.latest);
    }
  }

  stretchAt(position: LegSample): Readonly<Stretch> {
    return this.#stretches.findLast(({ leg }) => leg <= position) ?? this.#stretches[0];
  }

  toClient(position: LegSample): ClientSample {
    const stretch = this.stretchAt(position);
    return stretch.client + clamp(position - stretch.leg, 0, stretch.length);
  }

  toLeg(position: ClientSample): LegSample {
    const stretch = this.#stretches.findLast(({ client }) => client <= position) ?? this.#stretches[0];
    return stretch.leg + clamp(position - stretch.client, 0, stretch.length);
  }
}
