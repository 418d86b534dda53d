import { chooseBackend, limitReached, RateWindows } from '../store/admission.js';
import type { StoreLink } from '../store/link.js';
import type { Slots } from '../store/slots.js';
import type { Admission, Verdict } from '../store/store.js';
import type { LeaseKeeper } from './lease-keeper.js';

/** Admission while the store is down: this gateway keeps to its share of each limit, counting its live sessions. */
export class LoneAdmission {
  readonly #link: StoreLink;
  readonly #slots: Slots;
  readonly #leases: LeaseKeeper;
  readonly #rates = new RateWindows();

  constructor(link: StoreLink, slots: Slots, leases: LeaseKeeper) {
    this.#link = link;
    this.#slots = slots;
    this.#leases = leases;
  }

  /** Every admission is recorded, whoever decided it, so that an outage does not start with a fresh minute. */
  record(admission: Admission): void {
    this.#rates.record(admission, Date.now());
  }

  decide(admission: Admission): Verdict {
    const { tenant, streams, perMinute, poolSlots, epoch, month } = admission;
    // A resume was admitted once already, perhaps within the share of a gateway that has since died.
    const share = (limit: number): number => (epoch === 0 ? this.#link.share(limit) : limit);

    const limits = { streams: share(streams), perMinute: share(perMinute), poolSlots: poolSlots && share(poolSlots) };
    const load = {
      monthAudioMs: this.#leases.lastKnownAudioMs(tenant, month),
      sessions: this.#leases.sessionsOf(tenant),
      admittedAtMs: this.#rates.timesOf(admission),
    };
    const refusal = limitReached({ ...admission, ...limits }, load, Date.now());
    if (refusal) return refusal;

    const request = epoch === 0 ? this.#slots.ownPart(admission) : admission;
    const backend = chooseBackend(request, (candidate) => this.#slots.heldHere(candidate));
    return backend === null ? { refused: 'capacity' } : { backend, epoch };
  }
}
