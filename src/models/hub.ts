import { setTimeout as sleep } from 'node:timers/promises';
import type { Response } from 'undici';
import { createProxyFetch, type Fetch } from '../outbound/proxy.js';

/** Short, so that `belay dev` on a machine with no way out falls back within seconds. */
const ANSWER_TIMEOUT_MS = 5000;
const MAX_REDIRECTS = 10;
const MAX_RETRIES = 5;
/** The hub counts requests in windows of five minutes. */
const MAX_RETRY_WAIT_MS = 300_000;

export interface Repository {
  /** `OWNER/NAME`. */
  readonly repository: string;
  readonly revision: string;
}

export interface HubFile {
  readonly name: string;
  /** These are absent where the hub or the catalogue does not give them. */
  readonly bytes?: number;
  readonly sha256?: string;
  /** The id of a Git blob, which is the hub's checksum for a file outside LFS. */
  readonly gitId?: string;
}

/** The hub refused or could not be reached, or it sent something other than the model. */
export class HubUnavailable extends Error {
  override readonly name = 'HubUnavailable';
  /** What happened, without the advice. */
  readonly reason: string;

  constructor(reason: string, advice = 'try again, set HF_ENDPOINT to a mirror, or give --model a folder') {
    super(`${reason}: ${advice}`);
    this.reason = reason;
  }
}

/** The failure is the hub's as a whole, so asking it for another model is of no use. */
export class HubUnreachable extends HubUnavailable {}

interface HubRequest {
  readonly method: 'GET' | 'HEAD';
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
}

/** Hugging Face, or the mirror that HF_ENDPOINT names. */
export class Hub {
  readonly #endpoint: string;
  readonly #token: string | undefined;
  readonly #fetch: Fetch;
  readonly #notify: (message: string) => void;

  constructor(env: NodeJS.ProcessEnv, notify: (message: string) => void) {
    this.#endpoint = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
    this.#token = env.HF_TOKEN?.trim();
    this.#fetch = createProxyFetch(env);
    this.#notify = notify;
  }

  get origin(): string {
    if (!/^https?:\/\//.test(this.#endpoint) || !URL.canParse(this.#endpoint)) {
      throw new Error('HF_ENDPOINT is not an address: write it like https://mirror.example.com');
    }
    return new URL(this.#endpoint).origin;
  }

  /** Asks for a file from `offset` on. The reply has the status 206 if the hub skipped that far. */
  async open(source: Repository, name: string, offset: number, signal: AbortSignal): Promise<Response> {
    const headers = offset > 0 ? { range: `bytes=${offset}-` } : undefined;
    const response = await this.#request(source, name, { method: 'GET', headers, signal });
    if (!response.ok) throw this.#refusal(source, name, response.status);
    return response;
  }

  /** A file's size and checksum, and the commit that the revision now names. Undefined if there is no such file. */
  async describe(source: Repository, name: string): Promise<{ file: HubFile; commit?: string } | undefined> {
    const { status, headers } = await this.#request(source, name, { method: 'HEAD' });
    if (status === 404) return undefined;
    if (status >= 400) throw this.#refusal(source, name, status);
    const tag = headers.get('x-linked-etag') ?? headers.get('etag') ?? '';
    const file = {
      name,
      bytes: Number(headers.get('x-linked-size') ?? headers.get('content-length')) || undefined,
      sha256: tag.match(/\b[\da-f]{64}\b/)?.[0],
      gitId: tag.match(/\b[\da-f]{40}\b/)?.[0],
    };
    return { file, commit: headers.get('x-repo-commit')?.match(/^[\da-f]{40}$/)?.[0] };
  }

  async #request({ repository, revision }: Repository, name: string, request: HubRequest): Promise<Response> {
    const url = new URL(`${this.#endpoint}/${repository}/resolve/${encodeURIComponent(revision)}/${name}`, this.origin);
    for (let retries = 0; ; retries++) {
      const response = await this.#follow(url, request);
      if (response.status !== 429) return response;
      await response.body?.cancel();
      const waitMs = retryAfterMs(response) ?? 1000 * 2 ** retries;
      const seconds = Math.ceil(waitMs / 1000);
      if (retries === MAX_RETRIES || waitMs > MAX_RETRY_WAIT_MS) {
        const reason = `${this.origin} is limiting requests (status 429)`;
        throw new HubUnreachable(reason, `try again in ${seconds} s, or set HF_TOKEN for a higher limit`);
      }
      this.#notify(`${this.origin} is limiting requests: trying again in ${seconds} s`);
      await sleep(waitMs);
    }
  }

  async #follow(first: URL, request: HubRequest): Promise<Response> {
    let url: URL | null = first;
    for (let redirects = 0; url && redirects <= MAX_REDIRECTS; redirects++) {
      const response = await this.#send(url, request);
      const location = response.status >= 300 && response.status < 400 ? response.headers.get('location') : null;
      // A large file's size and checksum come with the redirect to its store, and the store has others.
      if (!location || (request.method === 'HEAD' && response.headers.has('x-linked-size'))) return response;
      await response.body?.cancel();
      url = URL.parse(location, url.href);
    }
    throw new HubUnavailable(`${this.origin} gave redirects that lead nowhere`);
  }

  async #send(url: URL, { method, headers, signal }: HubRequest): Promise<Response> {
    const authorization = this.#authorization(url);
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), ANSWER_TIMEOUT_MS);
    signal?.addEventListener('abort', () => patience.abort(), { once: true });
    try {
      const all = { 'accept-encoding': 'identity', ...headers, ...authorization };
      return await this.#fetch(url, { method, headers: all, redirect: 'manual', signal: patience.signal });
    } catch (error) {
      const cause = patience.signal.aborted ? 'no answer' : rootCause(error as Error);
      throw new HubUnreachable(`${url.origin} cannot be reached (${cause})`);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Redirects lead to stores that are not the hub's, and those must not see the token. */
  #authorization(url: URL): Record<string, string> {
    if (!this.#token || url.origin !== this.origin) return {};
    // fetch would refuse the header with a message that repeats it.
    if (/[^!-~]/.test(this.#token)) throw new Error('HF_TOKEN is not a token: it has a space or an unusual character');
    return { authorization: `Bearer ${this.#token}` };
  }

  #refusal({ repository }: Repository, name: string, status: number): HubUnavailable {
    const reason = `${this.origin} refused ${repository}/${name} with status ${status}`;
    if (status !== 401 && status !== 403) return new HubUnavailable(reason);
    const access = this.#token
      ? 'check the name and HF_TOKEN'
      : 'check the name, set HF_TOKEN if it is private or gated';
    return new HubUnavailable(reason, `${access}, set HF_ENDPOINT to a mirror, or give --model a folder`);
  }
}

/** Retry-After is a number of seconds or a date. */
function retryAfterMs({ headers }: Response): number | undefined {
  const value = headers.get('retry-after') ?? '';
  const waitMs = /^\d+$/.test(value) ? 1000 * Number(value) : Date.parse(value) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}

function rootCause(error: NodeJS.ErrnoException): string {
  if (error.cause instanceof Error) return rootCause(error.cause);
  // undici's own codes say less than its messages, which name a proxy's refusal for one.
  return typeof error.code === 'string' && !error.code.startsWith('UND_') ? error.code : error.message;
}
