import type { ServerEvent } from '../../src/protocol/realtime.js';
import { type Gateway, token } from '../../test/support/gateway.js';
import { COMPLETED, Realtime } from '../../test/support/realtime.js';
import type { Dial } from './line.js';

/** From 16 to 24 kHz, by straight lines between the samples. */
function upsample(frame: Buffer): Buffer {
  const last = frame.length / 2 - 1;
  const output = Buffer.alloc(frame.length * 1.5);
  for (let index = 0; index < output.length / 2; index++) {
    const at = index / 1.5;
    const before = frame.readInt16LE(2 * Math.floor(at));
    const after = frame.readInt16LE(2 * Math.min(Math.ceil(at), last));
    output.writeInt16LE(Math.round(before + (after - before) * (at % 1)), 2 * index);
  }
  return output;
}

/** A client of `/v1/realtime` that commits at the end of each turn. A delta has no time, so it reports no interims. */
export function dialRealtime(gateway: Gateway): Dial {
  return async () => {
    const client = (await Realtime.connect(gateway.url, await token())).update({ turn_detection: null });
    const answers: ((text: string) => void)[] = [];
    // The test client checks and keeps every event, which would count against the gateway.
    client.socket.removeAllListeners('message').on('message', (data) => {
      const event: ServerEvent = JSON.parse(`${data}`);
      if (event.type === COMPLETED) answers.shift()?.(event.transcript);
    });
    return {
      send: (frame) => void client.append(upsample(frame)),
      finalize() {
        client.commit();
        return new Promise((resolve) => answers.push(resolve));
      },
      hangUp: () => client.socket.terminate(),
    };
  };
}
