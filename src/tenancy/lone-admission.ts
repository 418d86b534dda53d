import { chooseBackend } from '../store/choose-backend.js';
import type { StoreLink } from '../store/link.js';
import { RateWindows } from '../store/rate-windows.js';
import type { Slots } from '../store/slots.js';
import { type Admission, rateKeyOf, type Verdict } from '../store/store.js';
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
    this.#rates.record(rateKeyOf(admission), Date.now());
  }

  decide(admission: Admission): Verdict {
    const { id, tenant, pool, poolSlots, epoch, month, monthlyAudioMs } = admission;
    // A resume was admitted once already, perhaps within the share of a gateway that has since died.
    const share = (limit: number): number => (epoch === 0 ? this.#link.share(limit) : limit);

    if (monthlyAudioMs !== null && this.#leases.lastKnownAudioMs(tenant, month) >= monthlyAudioMs) {
      return { refused: 'quota' };
    }
    const live = this.#leases.sessionsOf(tenant);
    if (!live.has(id) && live.size >= share(admission.streams)) return { refused: 'streams' };
    if (!live.has(id) && poolSlots !== null && this.#leases.sessionsInPool(tenant, pool) >= share(poolSlots)) {
      return { refused: 'share' };
    }
    const retryAfterMs = this.#rates.waitMs(rateKeyOf(admission), share(admission.perMinute), Date.now());
    if (retryAfterMs > 0) return { refused: 'rate', retryAfterMs };

    const request = epoch === 0 ? this.#slots.ownPart(admission) : admission;
    const backend = chooseBackend(request, (candidate) => this.#slots.heldHere(candidate));
    return backend === null ? { refused: 'capacity' } : { backend, epoch };
  }
}
