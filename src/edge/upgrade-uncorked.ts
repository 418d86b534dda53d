// A way round a fault that uWebSockets.js has in 20.30 and 20.57. It can go once test/edge passes without it on 20.69.
//
// After an upgrade inside `response.cork`, the addon reads the new WebSocket as if it were still an HTTP response, and
// closes it whenever the freed memory happens to say "Connection: close". An upgrade outside any cork is safe, but the
// addon prints a warning for each. Inside the cork of some other response it is both safe and quiet.
import { connect } from 'node:net';
import { type HttpResponse, loadAddon } from './addon.js';

const LOOPBACK = '127.0.0.1';

/** A request that this process makes to itself and never answers. Null if there is no loopback to make it on. */
let standIn: Promise<HttpResponse | null> | undefined;

function openStandIn(): Promise<HttpResponse | null> {
  const addon = loadAddon();
  return new Promise((resolve) => {
    const app = addon.App();
    app.listen(LOOPBACK, 0, (listener) => {
      if (!listener) return resolve(null);
      app.get('/', (response) => {
        response.onAborted(() => {
          standIn = undefined;
        });
        addon.us_listen_socket_close(listener);
        resolve(response);
      });
      const client = connect(addon.us_socket_local_port(listener), LOOPBACK);
      client.on('error', () => resolve(null)).write('GET / HTTP/1.1\r\nhost: self\r\n\r\n');
    });
  });
}

/** Gives the function to run an upgrade in. Only the first call has to wait. */
export async function uncorkedRunner(): Promise<(upgrade: () => void) => void> {
  standIn ??= openStandIn();
  const asked = standIn;
  const response = await asked;
  return (upgrade) => (response && standIn === asked ? response.cork(upgrade) : upgrade());
}
