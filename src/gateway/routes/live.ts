import { DeepgramLive } from '../../dialects/deepgram/live.js';
import { liveOptions, liveRequest } from '../../dialects/deepgram/options.js';
import { refuseMisleading } from '../../dialects/options.js';
import { warningHeaders } from '../../dialects/warning-headers.js';
import { serverMessage } from '../../protocol/deepgram.js';
import { type Route, socketRoute } from '../http/route.js';
import type { Services } from '../services.js';
import { acceptSocket } from '../socket/live-socket.js';
import { admit } from '../streams/admission.js';

export function liveRoute(services: Services): Route {
  return socketRoute({
    method: 'GET',
    path: '/v1/listen',
    port: 'public',
    scope: 'stt:listen',
    summary: "Transcribe live audio over a WebSocket, in Deepgram's protocol",
    query: liveOptions,
    replies: { 101: { description: 'A WebSocket of these messages', content: { 'application/json': serverMessage } } },
    async upgrade(call) {
      refuseMisleading(call.request.search);
      const transcription = await admit(services, call, liveRequest(call.query), 'live');
      return acceptSocket(
        call,
        transcription,
        new DeepgramLive(transcription, call.query),
        warningHeaders(transcription.warnings),
      );
    },
  });
}
