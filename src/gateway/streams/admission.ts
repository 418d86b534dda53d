import { type Span, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AudioError, rawLayout } from '../../audio/format.js';
import type { StreamRequest } from '../../dialects/dialect.js';
import { BelayError } from '../../protocol/errors.js';
import { parseCheckpoint } from '../../session/checkpoint.js';
import { contextFromTraceparent } from '../../telemetry/telemetry.js';
import type { Principal } from '../../tenancy/tokens.js';
import { redactableLanguage } from '../../text/settings.js';
import type { RequestNote } from '../http/request-note.js';
import type { IncomingRequest } from '../http/transport.js';
import { spanAttributes, tracer } from '../observe/session-traces.js';
import type { Services } from '../services.js';
import type { Admitted } from './admitted.js';
import { leaving } from './endings.js';
import { noteUnknownModel, poolRouteOf, takeLeaseAndSlots } from './placement.js';
import { Transcription } from './transcription.js';

/** Who asks. A route's `Call` is one. */
export interface Requester {
  readonly principal: Principal;
  readonly requestId: string;
  readonly note: RequestNote;
  /** Only its `traceparent` is read, and whether its client has left. */
  readonly request?: Pick<IncomingRequest, 'headers' | 'search'> & { readonly signal?: AbortSignal };
}

/**
 * Gives a request its pool, its lease and a slot for each channel, or throws the refusal. It waits only for the store, which has its
 * own deadline. The caller must `start` or `drop` the transcription.
 */
export async function admit(
  services: Services,
  call: Requester,
  asked: StreamRequest,
  kind: 'live' | 'file',
): Promise<Transcription> {
  const { headers, search } = call.request ?? {};
  const parent = contextFromTraceparent(headers?.traceparent ?? search?.get('traceparent') ?? undefined);
  const attributes = { 'belay.session': call.requestId, 'belay.tenant': call.principal.tenant, 'belay.kind': kind };
  const span = tracer.startSpan('belay.admit', { kind: SpanKind.SERVER, attributes }, parent);
  try {
    // A file is admitted once it has been read, so its route checks for a drain as it arrives.
    if (services.draining && kind === 'live') throw leaving();
    // A client that gave this attempt up has resumed elsewhere by now, and admission would supersede that connection.
    if (asked.resume !== undefined) call.request?.signal?.throwIfAborted();
    noteUnknownModel(services, call.note, asked.model);
    const request = withDefaultLanguage(services, call, withRedactableLanguage(services, call, asked));
    const reserved = await reserve(services, call, request, kind, span);
    call.note.admitted = true;
    span.setAttributes(spanAttributes(reserved.lease, reserved.lease.slot.backend));
    // With no trace to continue, the admission is the root that holds the session's spans together.
    const context = trace.getSpanContext(parent) ? parent : trace.setSpan(parent, span);
    return new Transcription(services, {
      ...reserved,
      request,
      note: call.note,
      live: kind === 'live',
      trace: context,
    });
  } catch (error) {
    span.setStatus({ code: SpanStatusCode.ERROR, message: error instanceof BelayError ? error.code : 'INTERNAL' });
    throw error;
  } finally {
    span.end();
  }
}

async function reserve(
  services: Services,
  { principal, requestId, note }: Requester,
  request: StreamRequest,
  kind: 'live' | 'file',
  span: Span,
): Promise<Pick<Admitted, 'pool' | 'lease' | 'slots' | 'format' | 'checkpoint'>> {
  const { tenancy } = services;
  checkFormat(request, kind === 'file' ? 'file' : 'live');
  const route = poolRouteOf(services, principal.tenant, request, kind);
  const { pool } = route;
  span.setAttribute('belay.pool', pool.name);

  const { encoding, sampleRate, channels = 1 } = request.format;
  const { channelCount = 1 } = request;
  // One channel's checkpoint must not pass for that of the mixed audio.
  const format = [encoding, sampleRate, channelCount > 1 ? 'apart' : channels, pool.config.sampleRate].join('/');
  const binding = { tenant: principal.tenant, pool: pool.name, format };
  const resume = request.resume === undefined ? null : tenancy.openCheckpoint(request.resume, binding);
  const checkpoint = resume && parseCheckpoint(resume.payload);
  if (resume && !checkpoint) {
    throw new BelayError('BAD_CHECKPOINT', 'the checkpoint in `resume` is from a later release: start a new session');
  }
  const usage = { kind, tags: note.tags(), channels: channelCount };
  const { lease, slots } = await takeLeaseAndSlots(services, route, {
    principal,
    sessionId: requestId,
    resume,
    ...usage,
  });
  return { pool, lease, slots, format, checkpoint };
}

/** Refuses a request whose text could not be redacted as it or its tenant asks (G12). */
function withRedactableLanguage({ tenancy }: Services, call: Requester, request: StreamRequest): StreamRequest {
  if (call.note.ignored.includes('redact')) {
    throw new BelayError('BAD_OPTION', 'redact is not supported here, and the text would come unredacted: remove it');
  }
  const { options = {} } = tenancy.rules.limitsOf(call.principal.tenant);
  return { ...request, language: redactableLanguage(request.language, request.text ?? {}, options) };
}

function withDefaultLanguage(services: Services, { principal }: Requester, request: StreamRequest): StreamRequest {
  if (request.language !== undefined || request.detectLanguage) return request;
  const { chosen } = poolRouteOf(services, principal.tenant, request, 'live');
  return { ...request, model: chosen.name, language: chosen.defaultLanguage };
}

function checkFormat({ format, resume }: StreamRequest, kind: 'live' | 'file'): void {
  try {
    if (rawLayout(format, kind) || resume === undefined) return;
  } catch (error) {
    throw error instanceof AudioError ? new BelayError('BAD_OPTION', error.message) : error;
  }
  throw new BelayError('BAD_OPTION', 'resume needs a raw encoding, since a container cannot start in the middle');
}
