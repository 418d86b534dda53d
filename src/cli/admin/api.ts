import { readSecrets } from '../../tenancy/secrets.js';
import { mintToken } from '../../tenancy/tokens.js';
import { findDev, savedDevSecret } from '../dev/state.js';

const DEFAULT_URL = 'http://127.0.0.1:9090';
const ANSWER_WITHIN_MS = 60_000;
const ADMIN_CLAIMS = { tenant: 'belay-admin', scopes: ['stt:admin'], ttlSeconds: 300 } as const;

type Query = Readonly<Record<string, string | number | readonly string[] | undefined>>;
type Page<T> = Record<string, T[]> & { next?: string };
type TextFlag = 'url' | 'token' | 'name' | 'expires' | 'tenant' | 'id' | 'key' | 'outcome' | 'from' | 'to';

/** The flags of all the admin commands. */
type AdminFlags = Partial<
  Record<TextFlag, string> &
    Record<'scope' | 'tag' | 'groupBy', string[]> &
    Record<'json' | 'csv' | 'import', boolean> & { limit: number }
>;

/** A gateway's admin port. Every failure is an error of one line that names its cause. */
export class AdminApi {
  readonly flags: AdminFlags;
  readonly #origin: string;
  readonly #token: () => string | Promise<string>;

  constructor(flags: AdminFlags) {
    this.flags = flags;
    const { url, token } = flags;
    const dev = url ? undefined : findDev();
    const address = url || dev?.adminUrl || DEFAULT_URL;
    this.#origin = (address.includes('://') ? address : `http://${address}`).replace(/\/(admin\/?)?$/, '');
    if (!/^https?:$/.test(URL.parse(this.#origin)?.protocol ?? '')) {
      throw new Error(`--url takes an address such as ${DEFAULT_URL}`);
    }
    const secret = process.env.BELAY_SECRET || (dev && savedDevSecret());
    const credential = token?.trim() || (secret && readSecrets({ BELAY_SECRET: secret })) || process.env.BELAY_TOKEN;
    if (!credential) throw new Error('no admin token: give --token, or set BELAY_ADMIN_TOKEN or BELAY_SECRET');
    this.#token = () => (typeof credential === 'string' ? credential : mintToken(credential, ADMIN_CLAIMS));
  }

  /** `path` is what follows `/admin`, in parts that are not yet encoded. A reply that is not JSON is given as text. */
  async call<T>(method: string, path: readonly string[], options: { query?: Query; body?: unknown } = {}): Promise<T> {
    const dots = path.find((part) => /^\.{0,2}$/.test(part));
    if (dots !== undefined) throw new Error(`"${dots}" cannot be named in a URL`);
    const url = new URL(`${this.#origin}/admin/${path.map(encodeURIComponent).join('/')}`);
    for (const [name, values] of Object.entries(options.query ?? {})) {
      for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
    }
    const headers = { authorization: `Bearer ${await this.#token()}`, 'content-type': 'application/json' };
    const signal = AbortSignal.timeout(ANSWER_WITHIN_MS);
    const body = JSON.stringify(options.body);
    const response = await fetch(url, { method, headers, body, signal }).catch((error) => {
      throw new Error(`cannot reach ${url.origin} (${error.cause?.code ?? error.message}): check --url`);
    });
    const isJson = response.headers.get('content-type')?.includes('json');
    const reply = await (isJson ? response.json() : response.text());
    if (response.ok) return reply as T;
    const { err_msg: cause = response.statusText } = reply as { err_msg?: string };
    const advice =
      cause === 'this port serves no such path' ? ': give --url the admin port of a gateway of this version' : '';
    throw new Error(`${url.origin} answered ${response.status}: ${cause}${advice}`);
  }

  /** The items under `field` in each page of a list. */
  async *items<T>(path: readonly string[], field: string, query: Query = {}): AsyncGenerator<T> {
    let cursor: string | undefined;
    do {
      const page: Page<T> = await this.call('GET', path, { query: { ...query, cursor } });
      yield* page[field] ?? [];
      cursor = page.next;
    } while (cursor);
  }

  async list<T>(path: readonly string[], field: string, query: Query = {}, limit = Infinity): Promise<T[]> {
    const items: T[] = [];
    for await (const item of this.items<T>(path, field, { ...query, limit: Math.min(limit, 1000) })) {
      if (items.push(item) >= limit) break;
    }
    return items;
  }
}
