import type { BelayError } from '../../protocol/errors.js';
import { Denial } from '../../tenancy/refusals.js';
import { keyIdOf, type Principal } from '../../tenancy/tokens.js';
import type { Services } from '../services.js';
import type { RequestNote } from './request-note.js';
import type { Route } from './route.js';

const WINDOW_MS = 10_000;
/** In a window. Requests with no valid token count as one tenant. */
const MAX_FOR_TENANT = 20;
const MAX_IN_ALL = 500;
/** A message may quote the name of a field, which the client chose. */
const MAX_MESSAGE_CHARS = 300;

export interface Refused {
  readonly requestId: string;
  readonly route: Route;
  readonly note: RequestNote;
  readonly principal: Principal | null;
  readonly error: BelayError;
}

/** Logs and records refusals, at a rate that a client in a retry loop cannot raise. The metric counts them all. */
export class RefusalLog {
  readonly #services: Pick<Services, 'log' | 'tenancy'>;
  readonly #counts = new Map<string | null, number>();
  #written = 0;
  #skipped = 0;

  constructor(services: Pick<Services, 'log' | 'tenancy'>) {
    this.#services = services;
  }

  add({ requestId, route, note, error, ...refused }: Refused): void {
    const principal = error instanceof Denial ? error.principal : refused.principal;
    if (note.admitted || !this.#hasRoom(principal?.tenant ?? null)) return;
    const [outcome, message] = [error.code, error.message.slice(0, MAX_MESSAGE_CHARS)];
    const who = principal && { tenant: principal.tenant, key: keyIdOf(principal) };
    const line = { request: requestId, route: `${route.method} ${route.path}`, ...who, outcome, cause: message };
    this.#services.log.info(line, 'request refused');

    const kind = 'upgrade' in route ? 'live' : route.upload && 'file';
    if (!principal || !kind) return;
    const unknown = { session_id: null, pool: null, trace_id: null };
    this.#services.tenancy.requests.add({
      ...note.opening(principal),
      ...unknown,
      kind,
      refused: true,
      outcome,
      error: message,
    });
  }

  #hasRoom(tenant: string | null): boolean {
    if (this.#written === 0) setTimeout(() => this.#closeWindow(), WINDOW_MS).unref();
    const count = this.#counts.get(tenant) ?? 0;
    if (count >= MAX_FOR_TENANT || this.#written >= MAX_IN_ALL) {
      this.#skipped++;
      return false;
    }
    this.#counts.set(tenant, count + 1);
    this.#written++;
    return true;
  }

  #closeWindow(): void {
    if (this.#skipped > 0)
      this.#services.log.info({ count: this.#skipped }, 'more requests were refused, and not logged');
    this.#counts.clear();
    this.#written = 0;
    this.#skipped = 0;
  }
}
