import { type Context, type Span, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AudioError, rawLayout } from '../../audio/format.js';
import type { Pool } from '../../backend/pool.js';
import { CALL_POLICY, FILE_POLICY, type Policy } from '../../contract/policy.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import { parseCheckpoint } from '../../session/checkpoint.js';
import type { Checkpoint } from '../../session/events.js';
import type { SlotOrTicket } from '../../store/slots.js';
import { contextFromTraceparent } from '../../telemetry/telemetry.js';
import type { Lease } from '../../tenancy/lease.js';
import type { Principal } from '../../tenancy/tokens.js';
import { redactableLanguage } from '../../text/settings.js';
import type { RequestNote } from '../http/request-note.js';
import type { IncomingRequest } from '../http/transport.js';
import { spanAttributes, tracer } from '../observe/session-traces.js';
import type { Services } from '../services.js';
import { leaving } from './endings.js';
import { noteUnknownModel, poolFor, takeLeaseAndSlots } from './placement.js';

/** Who asks. A route's `Call` is one. */
export interface Requester {
  readonly principal: Principal;
  readonly requestId: string;
  readonly note: RequestNote;
  /** Only its `traceparent` is read, and whether its client has left. */
  readonly request?: Pick<IncomingRequest, 'headers' | 'search'> & { readonly signal?: AbortSignal };
}

/** A request, with all that admission gave it. */
export interface Admitted {
  readonly request: StreamRequest;
  readonly note: RequestNote;
  readonly policy: Policy;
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
 * Gives a request its policy, its pool, its lease and a slot for each channel, or throws the refusal. It waits only for
 * the store, which has its own deadline.
 */
export async function admit(
  services: Services,
  call: Requester,
  asked: StreamRequest,
  kind: Policy['kind'],
): Promise<Admitted> {
  const { headers, search } = call.request ?? {};
  const parent = contextFromTraceparent(headers?.traceparent ?? search?.get('traceparent') ?? undefined);
  const attributes = { 'belay.session': call.requestId, 'belay.tenant': call.principal.tenant, 'belay.kind': kind };
  const span = tracer.startSpan('belay.admit', { kind: SpanKind.SERVER, attributes }, parent);
  try {
    const reserved = await reserve(services, call, asked, kind === 'live' ? CALL_POLICY : FILE_POLICY, span);
    call.note.admitted = true;
    span.setAttributes(spanAttributes(reserved.lease, reserved.lease.slot.backend));
    // With no trace to continue, the admission is the root that holds the session's spans together.
    return { ...reserved, trace: trace.getSpanContext(parent) ? parent : trace.setSpan(parent, span) };
  } catch (error) {
    span.setStatus({ code: SpanStatusCode.ERROR, message: error instanceof BelayError ? error.code : 'INTERNAL' });
    throw error;
  } finally {
    span.end();
  }
}

async function reserve(
  services: Services,
  call: Requester,
  asked: StreamRequest,
  policy: Policy,
  span: Span,
): Promise<Omit<Admitted, 'trace'>> {
  const { principal, requestId, note } = call;
  if (services.draining && policy.refusedInDrain) throw leaving();
  // A client that gave this attempt up has resumed elsewhere by now, and admission would supersede that connection.
  if (asked.resume !== undefined) call.request?.signal?.throwIfAborted();
  noteUnknownModel(services, note, asked.model);
  const named = languageToRedactIn(services, call, asked);
  const chosen = poolFor(services, principal.tenant, { model: asked.model, language: named });
  const language = named ?? (asked.detectLanguage ? undefined : chosen.defaultLanguage);
  const pool = policy.usesFilesPool ? services.pools.forFile(chosen, language) : chosen;
  span.setAttribute('belay.pool', pool.name);
  checkFormat(asked, policy);

  const { encoding, sampleRate, channels = 1 } = asked.format;
  const { channelCount = 1 } = asked;
  // One channel's checkpoint must not pass for that of the mixed audio.
  const format = [encoding, sampleRate, channelCount > 1 ? 'apart' : channels, pool.config.sampleRate].join('/');
  const binding = { tenant: principal.tenant, pool: pool.name, format };
  const resume = asked.resume === undefined ? null : services.tenancy.openCheckpoint(asked.resume, binding);
  const checkpoint = resume && parseCheckpoint(resume.payload);
  if (resume && !checkpoint) {
    throw new BelayError('BAD_CHECKPOINT', 'the checkpoint in `resume` is from a later release: start a new session');
  }
  const usage = { principal, sessionId: requestId, resume, tags: note.tags(), channels: channelCount };
  const { lease, slots } = await takeLeaseAndSlots(services, { chosen, pool }, policy, usage);
  return { request: { ...asked, language }, note, policy, pool, lease, slots, format, checkpoint };
}

/** Refuses a request whose text could not be redacted as it or its tenant asks (G12). */
function languageToRedactIn({ tenancy }: Services, call: Requester, request: StreamRequest): string | undefined {
  if (call.note.ignored.includes('redact')) {
    throw new BelayError('BAD_OPTION', 'redact is not supported here, and the text would come unredacted: remove it');
  }
  const { options = {} } = tenancy.rules.limitsOf(call.principal.tenant);
  return redactableLanguage(request.language, request.text ?? {}, options);
}

function checkFormat({ format, resume }: StreamRequest, { kind }: Policy): void {
  try {
    if (rawLayout(format, kind) || resume === undefined) return;
  } catch (error) {
    throw error instanceof AudioError ? new BelayError('BAD_OPTION', error.message) : error;
  }
  throw new BelayError('BAD_OPTION', 'resume needs a raw encoding, since a container cannot start in the middle');
}
