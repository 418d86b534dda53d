// The client for Hugging Face. Its variables, timeouts and retries are those of the hub's own library, huggingface_hub.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Response } from 'undici';
import { createProxyFetch, type Fetch } from '../outbound/proxy.js';

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_REDIRECTS = 10;
const MAX_RETRIES = 5;
const MAX_BACKOFF_MS = 8000;
/** The hub counts requests in windows of five minutes. */
const MAX_RETRY_WAIT_MS = 301_000;
const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
const BROKEN_CONNECTION = /^(ECONNRESET|EPIPE|other side closed|no answer)$/;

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

/** A failure that another try may mend. */
interface Setback {
  readonly reason: string;
  readonly retries: number;
  /** How long the hub asked to be left alone. */
  readonly waitMs?: number;
}

interface HubRequest {
  readonly method: 'GET' | 'HEAD';
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
}

/** Hugging Face, or the mirror that HF_ENDPOINT names. */
export class Hub {
  /** How long the hub may be silent, before an answer or within one. */
  readonly timeoutMs: number;
  readonly #endpoint: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #fetch: Fetch;
  readonly #notify: (message: string) => void;
  #hasAnswered = false;

  constructor(env: NodeJS.ProcessEnv, notify: (message: string) => void) {
    this.#endpoint = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
    this.timeoutMs = 1000 * (Number(env.HF_HUB_DOWNLOAD_TIMEOUT) || DEFAULT_TIMEOUT_SECONDS);
    this.#env = env;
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
      const outcome = await this.#follow(url, request);
      if (!('retries' in outcome)) return outcome;
      const waitMs = outcome.waitMs ?? Math.min(MAX_BACKOFF_MS, 1000 * 2 ** retries);
      const seconds = Math.ceil(waitMs / 1000);
      if (retries >= outcome.retries || waitMs > MAX_RETRY_WAIT_MS) {
        const advice = `try again in ${seconds} s, or set HF_TOKEN for a higher limit`;
        throw new HubUnreachable(outcome.reason, outcome.waitMs === undefined ? undefined : advice);
      }
      this.#notify(`${outcome.reason}: trying again in ${seconds} s`);
      await sleep(waitMs);
    }
  }

  async #follow(first: URL, request: HubRequest): Promise<Response | Setback> {
    let url: URL | null = first;
    for (let redirects = 0; url && redirects <= MAX_REDIRECTS; redirects++) {
      const response = await this.#send(url, request);
      if ('retries' in response) return response;
      if (PASSING_STATUSES.includes(response.status)) {
        await response.body?.cancel();
        const trouble = response.status === 429 ? 'is limiting requests' : 'is failing';
        const reason = `${url.origin} ${trouble} (status ${response.status})`;
        return { reason, retries: MAX_RETRIES, waitMs: askedWaitMs(response) };
      }
      const location = response.status >= 300 && response.status < 400 ? response.headers.get('location') : null;
      // A large file's size and checksum come with the redirect to its store, and the store has others.
      if (!location || (request.method === 'HEAD' && response.headers.has('x-linked-size'))) return response;
      await response.body?.cancel();
      url = URL.parse(location, url.href);
    }
    throw new HubUnavailable(`${this.origin} gave redirects that lead nowhere`);
  }

  async #send(url: URL, { method, headers, signal }: HubRequest): Promise<Response | Setback> {
    const authorization = this.#authorization(url);
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), this.timeoutMs);
    signal?.addEventListener('abort', () => patience.abort(), { once: true });
    try {
      const all = { 'accept-encoding': 'identity', ...headers, ...authorization };
      const response = await this.#fetch(url, { method, headers: all, redirect: 'manual', signal: patience.signal });
      this.#hasAnswered = true;
      return response;
    } catch (error) {
      const cause = patience.signal.aborted ? 'no answer' : rootCause(error as Error);
      // A hub that was never reached gets few tries or none, so that `belay dev` with no way out falls back soon.
      const retries = this.#hasAnswered ? MAX_RETRIES : Number(BROKEN_CONNECTION.test(cause));
      return { reason: `${url.origin} cannot be reached (${cause})`, retries };
    } finally {
      clearTimeout(timer);
    }
  }

  /** From the environment, or else the file that `hf auth login` writes. */
  get #token(): string {
    const { HF_TOKEN, HF_TOKEN_PATH, HF_HOME, XDG_CACHE_HOME } = this.#env;
    const home = HF_HOME || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
    const path = HF_TOKEN_PATH || join(home, 'token');
    return (HF_TOKEN || (existsSync(path) ? readFileSync(path, 'utf8') : '')).trim();
  }

  /** Redirects lead to stores that are not the hub's, and those must not see the token. */
  #authorization(url: URL): Record<string, string> {
    const token = this.#token;
    if (!token || url.origin !== this.origin) return {};
    // fetch would refuse the header with a message that repeats it.
    if (/[^!-~]/.test(token)) throw new Error('HF_TOKEN is not a token: it has a space or an unusual character');
    return { authorization: `Bearer ${token}` };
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

/** RateLimit gives the whole seconds until a spent quota is renewed. Retry-After is a number of seconds or a date. */
function askedWaitMs({ headers }: Response): number | undefined {
  const [, renewal] = /;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)/.exec(headers.get('ratelimit') ?? '') ?? [];
  if (renewal) return 1000 * (Number(renewal) + 1);
  const value = headers.get('retry-after') ?? '';
  const waitMs = /^\d+$/.test(value) ? 1000 * Number(value) : Date.parse(value) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}

function rootCause(error: NodeJS.ErrnoException): string {
  if (error.cause instanceof Error) return rootCause(error.cause);
  // undici's own codes say less than its messages, which name a proxy's refusal for one.
  return typeof error.code === 'string' && !error.code.startsWith('UND_') ? error.code : error.message;
}
