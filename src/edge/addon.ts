import { createRequire } from 'node:module';
import type * as Addon from '@trufflesuite/uws-js-unofficial';

export type { HttpRequest, HttpResponse, WebSocket, WebSocketBehavior } from '@trufflesuite/uws-js-unofficial';

/** Real JWTs and cookies pass the default of 4,096. The addon reads this as it loads; the repack ignores it. */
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
