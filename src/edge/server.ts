// The public port, on uWebSockets.js ("the addon"). This folder adapts it to the gateway's `Site`, and hides its
// pitfalls from all other code. Each request is an `Exchange`, whose reply is written in reply.ts, and a handshake
// that is accepted becomes a socket in socket.ts.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import type { Config } from '../config/schema.js';
import type { Site } from '../gateway/http/transport.js';
import { loadAddon } from './addon.js';
import { Exchange } from './exchange.js';
import { sendReply } from './reply.js';
import { socketBehavior } from './socket.js';

type Address = Config['listen'];
type Tls = NonNullable<Address['tls']>;
type App = ReturnType<ReturnType<typeof loadAddon>['App']>;

/** Without it, a second process would share the port in silence. */
const EXCLUSIVE_PORT = 1;

export interface Listener {
  readonly port: number;
  /**
   * Gives new connections the certificate that is in these files now, and tells whether it is a new one. If it
   * rejects, the old one stays. Call it once at a time.
   */
  renewCertificate(tls: Tls): Promise<boolean>;
}

/** Serves a site until the process ends. */
export function serveSite({ host, port: asked, tls }: Address, site: Site): Listener {
  const addon = loadAddon();
  let pem = tls && readCertificate(tls);
  let app = createApp(site, tls);
  let socket: object | undefined = bind(app, host, asked);
  const port = addon.us_socket_local_port(socket);

  const handPortTo = (next: App): void => {
    if (socket) addon.us_listen_socket_close(socket);
    // Closing it twice would crash, so it is forgotten before a bind that may throw.
    socket = undefined;
    socket = bind(next, host, port);
  };
  // The addon sets SO_REUSEADDR only on a port that is named. Without it, open connections would block a renewal.
  if (tls && asked === 0) handPortTo(app);

  return {
    port,
    // The addon can swap a certificate only for clients that send SNI. So a new app takes over the port, and the old
    // one goes on serving the connections that it has.
    async renewCertificate(files: Tls): Promise<boolean> {
      const nextPem = readCertificate(files, pem);
      // The addon never frees an app.
      if (nextPem === pem) return false;
      const next = createApp(site, files);
      // Closing the port resets the connections that wait on it. A whole pass of the event loop accepts them first.
      await setImmediate();
      await setImmediate();
      try {
        handPortTo(next);
      } catch (error) {
        handPortTo(app);
        throw error;
      }
      [app, pem] = [next, nextPem];
      return true;
    },
  };
}

function createApp(site: Site, tls: Tls | undefined): App {
  const addon = loadAddon();
  const app = tls ? addon.SSLApp({ cert_file_name: tls.certFile, key_file_name: tls.keyFile }) : addon.App();
  app.ws('/*', socketBehavior(site));
  app.any('/*', async (response, request) => {
    const exchange = new Exchange(response, request);
    exchange.receiveBody();
    const reply = await site.request(exchange.request);
    // Lets the addon hand over the body that came with the head.
    await setImmediate();
    await sendReply(exchange, reply);
  });
  return app;
}

/** Gives the listening socket. */
function bind(app: App, host: string, port: number): object {
  let bound: object | false = false;
  const keep = (socket: object | false): void => {
    bound = socket;
  };
  // The addon takes a host and options together, though its types do not say so. It calls back at once.
  Reflect.apply(app.listen, app, [host, port, EXCLUSIVE_PORT, keep]);
  if (bound) return bound;
  throw new Error(`cannot listen on ${host}:${port}: stop the program that uses that port, or choose another address`);
}

/**
 * Gives the bytes of both files, or `checked` if they are the same. The addon reports any fault in them as
 * "App construction failed", and Node names it.
 */
export function readCertificate({ certFile, keyFile }: Tls, checked?: Buffer): Buffer {
  try {
    const [cert, key] = [readFileSync(certFile), readFileSync(keyFile)];
    const pem = Buffer.concat([cert, key]);
    if (checked?.equals(pem)) return checked;
    createSecureContext({ cert, key });
    // OpenSSL compares the two only when they are of one type.
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error('they are not a pair');
    return pem;
  } catch (error) {
    throw new Error(`listen.tls needs a PEM certificate and its unencrypted key: ${(error as Error).message}`);
  }
}
