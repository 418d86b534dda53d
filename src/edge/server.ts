import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import type { Config } from '../config/schema.js';
import type { Site } from '../gateway/http/transport.js';
import { loadAddon } from './addon.js';
import { Exchange } from './exchange.js';
import { socketBehavior } from './socket.js';

type Address = Config['listen'];

/** Without it, a second process would share the port in silence. */
const EXCLUSIVE_PORT = 1;

/** Serves a site until the process ends, and gives the port. */
export function listen({ host, port, tls }: Address, site: Site): number {
  const addon = loadAddon();
  if (tls) checkCertificate(tls);
  const app = tls ? addon.SSLApp({ cert_file_name: tls.certFile, key_file_name: tls.keyFile }) : addon.App();

  app.ws('/*', socketBehavior(site));
  app.any('/*', async (response, request) => {
    const exchange = new Exchange(response, request);
    exchange.receiveBody();
    const reply = await site.request(exchange.request);
    // Lets the addon hand over the body that came with the head.
    await setImmediate();
    await exchange.reply(reply);
  });

  let bound = 0;
  // The addon takes a host and options together, though its types do not say so. It calls back at once.
  Reflect.apply(app.listen, app, [
    host,
    port,
    EXCLUSIVE_PORT,
    (socket: object | false) => {
      if (socket) bound = addon.us_socket_local_port(socket);
    },
  ]);
  if (bound > 0) return bound;
  throw new Error(`cannot listen on ${host}:${port}: stop the program that uses that port, or choose another address`);
}

/** The addon reports any fault in these files as "App construction failed". Node names it. */
function checkCertificate({ certFile, keyFile }: NonNullable<Address['tls']>): void {
  try {
    createSecureContext({ cert: readFileSync(certFile), key: readFileSync(keyFile) });
  } catch (error) {
    throw new Error(`listen.tls needs a PEM certificate and its unencrypted key: ${(error as Error).message}`);
  }
}
