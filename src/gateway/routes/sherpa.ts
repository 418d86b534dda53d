import { refuseMisleading } from '../../dialects/options.js';
import { SherpaLive, sherpaMessage, sherpaOptions, sherpaRequest } from '../../dialects/sherpa/live.js';
import { warningHeaders } from '../../dialects/warning-headers.js';
import { type Route, socketRoute } from '../http/route.js';
import type { Services } from '../services.js';
import { acceptSocket } from '../socket/live-socket.js';
import { admit } from '../streams/admission.js';

export function sherpaRoute(services: Services): Route {
  return socketRoute({
    method: 'GET',
    path: '/v1/sherpa',
    port: 'public',
    scope: 'stt:listen',
    summary: "Transcribe live audio over a WebSocket, in the protocol of sherpa-onnx's servers",
    query: sherpaOptions,
    replies: {
      101: {
        description: 'A WebSocket of these messages, then `Done!`',
        content: { 'application/json': sherpaMessage },
      },
    },
    async upgrade(call) {
      refuseMisleading(call.request.search);
      const request = sherpaRequest(call.query);
      const transcription = await admit(services, call, request, 'live');
      return acceptSocket(
        call,
        transcription,
        new SherpaLive(transcription, request),
        warningHeaders(transcription.warnings),
      );
    },
  });
}
