import type { ServerMessage } from '../../src/protocol/deepgram.js';
import type { Gateway } from '../../test/support/gateway.js';
import { transcript } from '../../test/support/live.js';
import type { Dial } from './line.js';

/** A voice agent's client: one socket for the call, interims on by default, and `Finalize` at the end of each turn. */
export function dialBelay(gateway: Gateway, query: Record<string, string | boolean> = {}): Dial {
  return async (onInterim) => {
    const live = await gateway.connect({ interim_results: true, ...query });
    const answers: ((text: string) => void)[] = [];
    const finals: string[] = [];
    // The test client keeps every message, which a thousand calls cannot afford.
    live.socket.removeAllListeners('message').on('message', (data) => {
      const message: ServerMessage = JSON.parse(`${data}`);
      if (message.type !== 'Results') return;
      if (message.is_final) finals.push(transcript(message));
      else onInterim(message.start + message.duration);
      if (message.from_finalize) answers.shift()?.(finals.splice(0).filter(Boolean).join(' '));
    });
    return {
      send: (frame) => live.socket.send(frame),
      finalize() {
        live.control('Finalize');
        return new Promise((resolve) => answers.push(resolve));
      },
      hangUp: () => live.socket.terminate(),
    };
  };
}
