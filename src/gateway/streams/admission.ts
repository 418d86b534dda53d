import { type Context, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AudioError, rawLayout } from '../../audio/format.js';
import type { Pool } from '../../backend/pool.js';
import type { SessionConfig } from '../../config/schema.js';
import type { Policy } from '../../contract/policy.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import { parseCheckpoint } from '../../session/checkpoint.js';
import type { Checkpoint } from '../../session/events.js';
import type { SlotOrTicket } from '../../store/slots.js';
import type { Placement } from '../../store/store.js';
import { contextFromTraceparent } from '../../telemetry/telemetry.js';
import type { AdmissionRequest, Lease } from '../../tenancy/leases.js';
import { redactableLanguage } from '../../text/settings.js';
import type { Requester, RequestNote } from '../http/request-note.js';
import { spanAttributes, tracer } from '../observe/session-traces.js';
import { leaving, type Services } from '../services.js';
import { noteUnknownModel, poolFor } from './pool-choice.js';

/** How often a claim is tried, since another call may take the room that was counted for it. */
const MAX_CLAIMS = 3;

/** A request, with all that admission gave it. */
export interface Admitted {
  readonly request: StreamRequest;
  readonly note: RequestNote;
  readonly policy: Policy;
  /** As the config had them at admission, with the request's own idle timeout. */
  readonly settings: SessionConfig;
  readonly pool: Pool;
  readonly lease: Lease;
  /** One for each channel. */
  readonly slots: readonly SlotOrTicket[];
  /** What a checkpoint is bound to. */
  readonly format: string;
  readonly checkpoint: Checkpoint | null;
  readonly trace: Context;
}

/**
 * Gives a request its pool, its lease and a slot for each channel, or throws the refusal. It waits only for the store,
 * which has its own deadline.
 */
export async function admit(
  services: Services,
  call: Requester,
  asked: StreamRequest,
  policy: Policy,
): Promise<Admitted> {
  const { principal, note } = call;
  const { headers, search, signal } = call.request;
  const parent = contextFromTraceparent(headers.traceparent ?? search.get('traceparent') ?? undefined);
  const attributes = { 'belay.session': note.id, 'belay.tenant': principal.tenant, 'belay.kind': policy.kind };
  const span = tracer.startSpan('belay.admit', { kind: SpanKind.SERVER, attributes }, parent);
  try {
    if (services.draining && policy.refusedInDrain) throw leaving();
    // A client that gave this attempt up has resumed elsewhere by now, and admission would supersede that connection.
    if (asked.resume !== undefined) signal?.throwIfAborted();
    noteUnknownModel(services, call, asked.model);
    const named = languageToRedactIn(services, call, asked);
    // The tenant's rights, share and usage go by the pool that it chose, though another may decode a file.
    const chosen = poolFor(services, principal.tenant, asked.model, named);
    const language = named ?? (asked.detectLanguage ? undefined : chosen.defaultLanguage);
    const pool = policy.usesFilesPool ? services.pools.forFile(chosen, language) : chosen;
    span.setAttribute('belay.pool', pool.name);

    const format = checkedFormat(asked, policy, pool);
    const binding = { tenant: principal.tenant, pool: pool.name, format };
    const resume = asked.resume === undefined ? null : services.tenancy.openCheckpoint(asked.resume, binding);
    const checkpoint = resume && parseCheckpoint(resume.payload);
    if (resume && !checkpoint) {
      throw new BelayError('BAD_CHECKPOINT', 'the checkpoint in `resume` is from a later release: start a new session');
    }

    const usage = { principal, sessionId: note.id, resume, tags: note.tags(), channels: asked.channelCount ?? 1 };
    const poolCapacity = chosen.capacity || pool.capacity || (pool.helper('fallback')?.capacity ?? 0);
    const wanted = { ...usage, kind: policy.kind, pool: chosen.name, poolCapacity };
    const { lease, slots } = await takeLeaseAndSlots(services, pool, policy, wanted);
    note.admitted = true;
    span.setAttributes(spanAttributes(lease, lease.slot.backend));
    // With no trace to continue, the admission is the root that holds the session's spans together.
    const context = trace.getSpanContext(parent) ? parent : trace.setSpan(parent, span);
    const { session } = services.config;
    const settings = { ...session, idleTimeoutMs: asked.idleTimeoutMs ?? session.idleTimeoutMs };
    const request = { ...asked, language };
    return { request, note, policy, settings, pool, lease, slots, format, checkpoint, trace: context };
  } catch (error) {
    span.setStatus({ code: SpanStatusCode.ERROR, message: error instanceof BelayError ? error.code : 'INTERNAL' });
    throw error;
  } finally {
    span.end();
  }
}

/** Refuses a request whose text could not be redacted as it or its tenant asks (G12). */
function languageToRedactIn({ tenancy }: Services, call: Requester, request: StreamRequest): string | undefined {
  if (call.note.ignored.includes('redact')) {
    throw new BelayError('BAD_OPTION', 'redact is not supported here, and the text would come unredacted: remove it');
  }
  const { options = {} } = tenancy.rules.limitsOf(call.principal.tenant);
  return redactableLanguage(request.language, request.text ?? {}, options);
}

/** Refuses a format that cannot be decoded or resumed, and gives the name that a checkpoint is bound to. */
function checkedFormat({ format, resume, channelCount = 1 }: StreamRequest, { kind }: Policy, pool: Pool): string {
  try {
    if (!rawLayout(format, kind) && resume !== undefined) {
      throw new BelayError('BAD_OPTION', 'resume needs a raw encoding, since a container cannot start in the middle');
    }
  } catch (error) {
    throw error instanceof AudioError ? new BelayError('BAD_OPTION', error.message) : error;
  }
  const { encoding, sampleRate, channels = 1 } = format;
  // One channel's checkpoint must not pass for that of the mixed audio.
  return [encoding, sampleRate, channelCount > 1 ? 'apart' : channels, pool.config.sampleRate].join('/');
}

/** Takes a lease and a slot for each channel, the lease's own first, or throws the refusal and holds nothing. */
async function takeLeaseAndSlots(
  { tenancy }: Services,
  pool: Pool,
  { kind, pausable }: Policy,
  request: Omit<AdmissionRequest, 'placement'> & { readonly channels: number },
): Promise<Pick<Admitted, 'lease' | 'slots'>> {
  const { principal, channels: channelCount } = request;
  const placement = pool.placement(kind);
  const claim = async (): Promise<Placement | null> => (pausable ? null : pool.shares.claimRequest(principal.tenant));

  const takeLease = (placement: Placement, claims = 0): Promise<Lease> =>
    tenancy.leases.admit({ ...request, placement }).catch(async (refusal) => {
      const full = refusal instanceof BelayError && refusal.code === 'NO_CAPACITY';
      const claimed = full && claims < MAX_CLAIMS && (await claim());
      if (!claimed) throw refusal;
      return takeLease(claimed, claims + 1);
    });
  const lease = await takeLease(placement);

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
