import { randomUUID } from 'node:crypto';
import type { z } from 'zod';
import { tagOption } from '../../dialects/options.js';
import type { Warning } from '../../protocol/common.js';
import { BelayError } from '../../protocol/errors.js';
import type { RequestRecord } from '../../protocol/requests.js';
import { type ForcedOptions, redactNames } from '../../protocol/text-options.js';
import { keyIdOf, type Principal } from '../../tenancy/tokens.js';
import { fieldsOf, withoutBrackets } from './query.js';
import type { IncomingRequest } from './transport.js';

const MAX_NAMES = 40;
const MAX_CHARS = 64;
/** Any other option may hold a customer's words or a secret, as `keyterm` and `callback` do (G11). */
const PLAIN_OPTION =
  /^(model|language|encoding|channels|redact|endpointing|response_format)$|_(ms|rate|threshold|hint)$/;

type Noted = 'id' | 'tenant' | 'key_id' | 'tags' | 'started' | 'route' | 'options' | 'ignored';

/** Who asks for a transcript. A route's `Call` is one. */
export interface Requester {
  readonly principal: Principal;
  readonly note: RequestNote;
  /** Only its `traceparent` is read, and whether its client has left. */
  readonly request: Pick<IncomingRequest, 'headers' | 'search'> & { readonly signal?: AbortSignal };
}

/** What a request asked for, noted as it arrives, for the record that it leaves. */
export class RequestNote {
  /** After admission the session writes the record, and an error no longer counts as a refusal. */
  admitted = false;
  /** As it was written, for a callback that has more to add to it. */
  record: RequestRecord | undefined;
  readonly id: string;
  readonly route: string;
  readonly #startedAtMs = Date.now();
  readonly #options = new Map<string, string>();
  readonly #ignored = new Map<string, Warning>();
  readonly #lacking = new Map<string, Warning>();
  readonly #givenTags: string[] = [];

  constructor(route: string, id: string = randomUUID()) {
    this.id = id;
    this.route = route;
  }

  /** Notes a query, or a form's fields. Those that `schema` names count as acted on. */
  read(given: Iterable<[string, string]>, schema: z.ZodType | undefined): this {
    const known = fieldsOf(schema);
    for (const [name, value] of withoutBrackets(given)) {
      if (name === 'tag') this.#givenTags.push(value);
      else if (Object.hasOwn(known, name)) this.#actOn(name, value);
      else if (name !== 'redact' || redactNames([value]).length > 0) this.ignore(name);
    }
    return this;
  }

  /** Notes the options that the tenant's limits add to every request. */
  force(options: ForcedOptions = {}): void {
    for (const [name, value] of Object.entries(options)) this.#actOn(name, String(value));
  }

  /** Also for an option that the route knows, and that turns out not to apply. */
  ignore(name: string, reason = 'Belay does not act on it here'): void {
    this.#options.delete(name);
    // Past the bound, `redact` is still noted, since admission refuses to ignore it.
    if (this.#ignored.size >= MAX_NAMES && name !== 'redact') return;
    const parameter = name.slice(0, MAX_CHARS);
    this.#ignored.set(parameter, { parameter, type: 'ignored', message: `${parameter} was not applied: ${reason}` });
  }

  /** For a field of the reply that holds only a stand-in. */
  lacks(field: string, reason: string): void {
    this.#lacking.set(field, { parameter: field, type: 'unavailable', message: `${field} is not known: ${reason}` });
  }

  get ignored(): string[] {
    return [...this.#ignored.keys()];
  }

  get warnings(): Warning[] {
    return [...this.#ignored.values(), ...this.#lacking.values()];
  }

  /** Throws the refusal if they are not valid. */
  tags(): string[] {
    const { data = [], error } = tagOption.safeParse(this.#givenTags);
    if (error) throw new BelayError('BAD_OPTION', `tag: ${error.issues[0]?.message}`);
    return data;
  }

  /** Makes its record, from what it asked for and how it ended. */
  end(principal: Principal, ending: Omit<RequestRecord, Noted>): RequestRecord {
    this.record = {
      id: this.id,
      tenant: principal.tenant,
      key_id: keyIdOf(principal),
      tags: tagOption.safeParse(this.#givenTags).data ?? [],
      started: new Date(this.#startedAtMs).toISOString(),
      route: this.route,
      options: Object.fromEntries(this.#options),
      ignored: this.ignored,
      ...ending,
    };
    return this.record;
  }

  /** The record of a request that never became a session. */
  refusal(principal: Principal, kind: RequestRecord['kind'], outcome: string, error: string): RequestRecord {
    return this.end(principal, { session_id: null, pool: null, trace_id: null, kind, refused: true, outcome, error });
  }

  #actOn(name: string, value: string): void {
    const shown = PLAIN_OPTION.test(name) || /^(true|false)$/i.test(value) ? value : '...';
    const earlier = name === 'redact' ? this.#options.get(name) : undefined;
    this.#options.set(name, (earlier ? `${earlier},${shown}` : shown).slice(0, MAX_CHARS));
  }
}
