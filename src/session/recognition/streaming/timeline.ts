import type { ClientSample, LegSample } from '../../../contract/clocks.js';
import { clamp } from '../../ranges.js';

/** A stretch of the client's audio that a leg heard with nothing added or left out. */
interface Stretch {
  readonly leg: LegSample;
  readonly client: ClientSample;
  length: number;
}

/** Maps between a leg's clock and the client's. A position between two stretches maps to the end of the earlier one. */
export class Timeline {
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
