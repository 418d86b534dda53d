import type { Pool } from '../../backend/pool.js';
import type { Policy } from '../../contract/policy.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import type { SlotOrTicket } from '../../store/slots.js';
import type { Placement } from '../../store/store.js';
import type { Lease } from '../../tenancy/lease.js';
import type { AdmissionRequest } from '../../tenancy/leases.js';
import type { RequestNote } from '../http/request-note.js';
import type { Services } from '../services.js';

/** How often a claim is tried, since another call may take the room that was counted for it. */
const MAX_CLAIMS = 3;

interface PoolRoute {
  /** The pool that the request chose. The tenant's rights, share and usage go by it. */
  readonly chosen: Pool;
  /** The pool that decodes it, which for a file may be another. */
  readonly pool: Pool;
}

const DEEPGRAM_USES =
  'general|meeting|phonecall|voicemail|finance|conversationalai|video|medical|drivethru|automotive|atc';
/** Apps that were written for Deepgram or OpenAI send these, and mean any pool. */
const VENDOR_MODELS = [
  new RegExp(`^((nova(-[23])?|enhanced|base|2)(-(${DEEPGRAM_USES}))?|${DEEPGRAM_USES}|flux-general-(en|multi))$`),
  /^whisper(-(1|tiny|base|small|medium|large))?$/,
  /^gpt-((4o-(mini-)?|live-)?transcribe(-diarize)?|(4o-(mini-)?)?realtime(-(mini|preview|whisper|[\d.]+))?)(-latest|-\d{4}-\d\d-\d\d)?$/,
];

export const isKnownModel = ({ pools }: Pick<Services, 'pools'>, model: string): boolean =>
  pools.knows(model) || VENDOR_MODELS.some((names) => names.test(model));

/** A mistyped `model` would otherwise go to another pool in silence. */
export function noteUnknownModel(
  services: Pick<Services, 'pools'>,
  note: RequestNote,
  model: string | undefined,
): void {
  if (!model || isKnownModel(services, model)) return;
  note.ignore('model', 'no pool has that name or alias, so another was used. GET /v1/models lists them');
}

/** Throws `UNSUPPORTED_LANGUAGE` when no pool serves the request. */
export function poolFor(
  { pools, tenancy }: Pick<Services, 'pools' | 'tenancy'>,
  tenant: string,
  { model, language }: Pick<StreamRequest, 'model' | 'language'>,
): Pool {
  return pools.choose(model, language, (name) => tenancy.rules.mayUse(tenant, name));
}

/** Takes a lease and a slot for each channel, the lease's own first, or throws the refusal and holds nothing. */
export async function takeLeaseAndSlots(
  { tenancy }: Pick<Services, 'tenancy'>,
  { chosen, pool }: PoolRoute,
  { kind, pausable }: Policy,
  admission: Omit<AdmissionRequest, 'kind' | 'pool' | 'placement' | 'poolCapacity'> & { readonly channels: number },
): Promise<{ lease: Lease; slots: SlotOrTicket[] }> {
  const { principal, channels: channelCount } = admission;
  const placement = pool.placement(kind);
  const claim = async (): Promise<Placement | null> => (pausable ? null : pool.shares.claimRequest(principal.tenant));
  const poolCapacity = chosen.capacity || pool.capacity || (pool.fallback?.capacity ?? 0);
  const request = { ...admission, kind, pool: chosen.name, poolCapacity };

  const admit = (placement: Placement, claims = 0): Promise<Lease> =>
    tenancy.leases.admit({ ...request, placement }).catch(async (refusal) => {
      const full = refusal instanceof BelayError && refusal.code === 'NO_CAPACITY';
      const claimed = full && claims < MAX_CLAIMS && (await claim());
      if (!claimed) throw refusal;
      return admit(claimed, claims + 1);
    });
  const lease = await admit(placement);

  const takeSlot = async (): Promise<SlotOrTicket | null> => {
    const slot = await tenancy.slots.take(placement, lease.slot.owner);
    const claimed = slot ? null : await claim();
    return claimed ? tenancy.slots.take(claimed, lease.slot.owner) : slot;
  };
  const further = await Promise.all(Array.from({ length: channelCount - 1 }, takeSlot));
  const slots = [lease.slot, ...further].filter((slot) => slot !== null);
  const whole = slots.length === channelCount;
  if (whole && (await pool.shares.hasRoomFor(slots, principal.tenant))) return { lease, slots };
  void lease.release();
  const lack = whole ? 'is full' : `has room for ${slots.length} of the ${channelCount} channels`;
  throw new BelayError('NO_CAPACITY', `the pool "${pool.name}" ${lack}`);
}
