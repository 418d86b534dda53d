import { randomUUID } from 'node:crypto';
import { decodeJwt } from 'jose';
import type { LiveProtocol, Offer, StreamRequest } from '../../dialects/dialect.js';
import { warningHeaders } from '../../dialects/errors.js';
import { refuseMisleading } from '../../dialects/options.js';
import { isJwt } from '../../tenancy/tokens.js';
import { credentialOf, subprotocolOf } from '../http/access.js';
import { RequestNote } from '../http/request-note.js';
import { type Route, route } from '../http/route.js';
import { idHeaders } from '../http/router.js';
import type { Services } from '../services.js';
import { LiveSocket } from '../socket/live-socket.js';
import { Transcription } from '../streams/transcription.js';

/** Serves one live protocol: it admits what the handshake asks for, and gives the socket to the protocol's dialect. */
export function liveRoute(services: Services, protocol: LiveProtocol): Route {
  const { path, summary, query, messages, errors } = protocol;
  return route(`GET ${path}`, 'stt:listen', {
    summary,
    query,
    errors,
    replies: { 101: { description: 'A WebSocket of these messages', content: { 'application/json': messages } } },
    async upgrade(call) {
      const { headers, search } = call.request;
      const { tenant } = call.principal;
      refuseMisleading(search);
      services.messageBuffers.refuseIfShed(tenant);
      const token = credentialOf(headers);
      const { request, open } = protocol.negotiate({
        ...offerTo(services, tenant),
        query: call.query,
        claims: isJwt(token) ? decodeJwt(token) : {},
        idleTimeoutMs: services.config.session.idleTimeoutMs,
      });
      const transcription = await Transcription.open(services, call, request, 'live');

      // Each stream on a socket is a request of its own, with its own record.
      const readmit = (next: StreamRequest): Promise<Transcription> => {
        const note = new RequestNote(randomUUID(), `GET ${path}`).read(search, query);
        return Transcription.open(services, { ...call, requestId: note.id, note }, next, 'live');
      };
      return {
        protocol: subprotocolOf(headers),
        headers: { ...idHeaders(transcription.id), ...warningHeaders(transcription.warnings) },
        open: (socket) => new LiveSocket(socket, transcription, open(transcription), { services, tenant, readmit }),
        abandon(fault): void {
          if (fault) transcription.fail(fault);
          transcription.drop();
        },
      };
    },
  });
}

export function offerTo({ pools, tenancy }: Services, tenant: string): Offer {
  const forced = tenancy.rules.limitsOf(tenant).options ?? {};
  return { pools, forced, mayUse: (pool) => tenancy.rules.mayUse(tenant, pool) };
}
