import { createRequire } from 'node:module';
import { connect } from 'node:net';
import type * as Addon from '@trufflesuite/uws-js-unofficial';

export type { HttpRequest, HttpResponse, WebSocket, WebSocketBehavior } from '@trufflesuite/uws-js-unofficial';

/** Real JWTs and cookies exceed the default of 4,096. The addon reads this as it loads; the repack ignores it. */
const MAX_HEADER_BYTES = 32_768;

/** Whether this Node runs the repack, and not the makers' own build. */
const IS_REPACK = Number.parseInt(process.versions.node, 10) < 22;

function adviceFor(missing: boolean): string {
  if (IS_REPACK) return 'install again with optional dependencies, or use Node 22, 24 or 26';
  const fallback = 'Node 20 can do without, but is past its end of life';
  if (!missing) return `it needs Node 22, 24 or 26, and glibc 2.38 or later, as in Belay's image. ${fallback}`;
  return (
    'it was not installed. It comes from GitHub, and npm 12 skips git dependencies in silence: install again with ' +
    `--allow-git=all, with optional dependencies, and with git and GitHub in reach. ${fallback}`
  );
}

/**
 * Loads uWebSockets.js: its makers' build on Node 22 and later, and Truffle's repack of 20.30 on Node 20. The repack's
 * binary is named outright, because its entry point falls back on an imitation when the binary does not load.
 */
export function loadAddon(): typeof Addon {
  const { platform, arch, versions } = process;
  const repack = `@trufflesuite/uws-js-unofficial/binaries/uws_${platform}_${arch}_${versions.modules}.node`;
  process.env.UWS_HTTP_MAX_HEADERS_SIZE ??= String(MAX_HEADER_BYTES);
  try {
    return createRequire(import.meta.url)(IS_REPACK ? repack : 'uWebSockets.js');
  } catch (cause) {
    const fix = adviceFor((cause as NodeJS.ErrnoException).code === 'MODULE_NOT_FOUND');
    throw new Error(`uWebSockets.js does not load on Node ${versions.node} (${platform} ${arch}): ${fix}`, { cause });
  }
}

// The rest is a way round a fault that uWebSockets.js has in 20.30 and 20.57. It can go once test/edge passes without it
// on 20.69. After an upgrade inside `response.cork`, the addon reads the new WebSocket as if it were still an HTTP
// response, and closes it whenever the freed memory happens to say "Connection: close". An upgrade outside any cork is
// safe, but the addon prints a warning for each. Inside the cork of some other response it is both safe and quiet.

const LOOPBACK = '127.0.0.1';

/** A request that this process makes to itself and never answers. Null if there is no loopback to make it on. */
let standIn: Promise<Addon.HttpResponse | null> | undefined;

function openStandIn(): Promise<Addon.HttpResponse | null> {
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
