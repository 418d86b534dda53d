// The log's lines for requests that leave no session: refusals, and an admin's changes.

import type { BelayError } from '../../protocol/errors.js';
import type { Logger } from '../../telemetry/logger.js';
import { Denial } from '../../tenancy/refusals.js';
import { keyIdOf, type Principal } from '../../tenancy/tokens.js';
import type { Services } from '../services.js';
import { Tally } from '../tally.js';
import type { RequestNote } from './request-note.js';
import type { Route } from './route.js';

const WINDOW_MS = 10_000;
/** In a window. Requests with no valid token count as one tenant. */
const MAX_FOR_TENANT = 20;
const MAX_IN_ALL = 500;
/** A message may quote the name of a field, which the client chose. */
const MAX_MESSAGE_CHARS = 300;

/** Logs and records refusals, at a rate that a client in a retry loop cannot raise. The metric counts them all. */
export class RefusalLog {
  readonly #services: Services;
  #written = new Tally();
  #skipped = 0;

  constructor(services: Services) {
    this.#services = services;
  }

  add(route: Route, note: RequestNote, authenticated: Principal | null, error: BelayError): void {
    const { log, tenancy } = this.#services;
    const principal = error instanceof Denial ? error.principal : authenticated;
    if (note.admitted || !this.#hasRoom(principal?.tenant ?? '')) return;
    const [outcome, cause] = [error.code, error.message.slice(0, MAX_MESSAGE_CHARS)];
    const who = principal && { tenant: principal.tenant, key: keyIdOf(principal) };
    log.info({ request: note.id, route: note.route, ...who, outcome, cause }, 'request refused');
    const kind = 'upgrade' in route ? 'live' : route.upload && 'file';
    if (principal && kind) tenancy.requests.add(note.refusal(principal, kind, outcome, cause));
  }

  #hasRoom(tenant: string): boolean {
    const written = this.#written;
    if (written.total === 0) setTimeout(() => this.#closeWindow(), WINDOW_MS).unref();
    const room = written.of(tenant) < MAX_FOR_TENANT && written.total < MAX_IN_ALL;
    if (room) written.add(tenant, 1);
    else this.#skipped++;
    return room;
  }

  #closeWindow(): void {
    const count = this.#skipped;
    if (count > 0) this.#services.log.info({ count }, 'more requests were refused, and not logged');
    this.#written = new Tally();
    this.#skipped = 0;
  }
}

/** Every change that an admin makes is logged with the key or token that made it. */
export function audit(log: Logger, admin: Principal, message: string, fields: object): void {
  log.info({ ...fields, admin: admin.tenant, adminJti: admin.tokenIds[0] }, message);
}
