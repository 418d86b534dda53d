import { BelayError } from '../../protocol/errors.js';
import type { Slot, Slots } from '../../store/slots.js';
import type { SlotRequest } from '../../store/store.js';
import type { Lease } from '../../tenancy/lease.js';

/** A slot for each channel, the lease's own first. If any is missing it gives the lease back, and throws. */
export async function takeChannelSlots(
  slots: Slots,
  lease: Lease,
  placement: SlotRequest,
  channelCount: number,
): Promise<Slot[]> {
  const further = Array.from({ length: channelCount - 1 }, () => slots.take(placement, lease.slot.owner));
  const taken = [lease.slot, ...(await Promise.all(further))].filter((slot) => slot !== null);
  if (taken.length === channelCount) return taken;
  lease.release();
  const message = `the pool "${lease.pool}" has room for ${taken.length} of the ${channelCount} channels`;
  throw new BelayError('NO_CAPACITY', message);
}
