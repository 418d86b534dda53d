import type { ClientSample, LegSample } from '../contract/clocks.js';

/** A stretch of the client's audio that a leg heard with nothing added or left out. */
export interface Piece {
  readonly leg: LegSample;
  readonly client: ClientSample;
  length: number;
}

/** Maps between a leg's clock and the client's. A position between two pieces maps to the end of the earlier one. */
export class Timeline {
  readonly #pieces: [Piece, ...Piece[]];
  #latest: Piece;

  constructor(leg: LegSample, client: ClientSample) {
    this.#latest = { leg, client, length: 0 };
    this.#pieces = [this.#latest];
  }

  get latest(): Readonly<Piece> {
    return this.#latest;
  }

  add(leg: LegSample, client: ClientSample, length: number): void {
    const latest = this.#latest;
    if (latest.leg + latest.length === leg && latest.client + latest.length === client) {
      latest.length += length;
    } else {
      this.#latest = { leg, client, length };
      this.#pieces.push(this.#latest);
    }
  }

  toClient(position: LegSample): ClientSample {
    const piece = this.#pieces.findLast(({ leg }) => leg <= position) ?? this.#pieces[0];
    return piece.client + clamp(position - piece.leg, 0, piece.length);
  }

  toLeg(position: ClientSample): LegSample {
    const piece = this.#pieces.findLast(({ client }) => client <= position) ?? this.#pieces[0];
    return piece.leg + clamp(position - piece.client, 0, piece.length);
  }
}

export function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
