// The client for Hugging Face. Its variables, timeouts and retries are those of the hub's own library, huggingface_hub.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { bodyOf, isTimeout, type Message, OutboundError, type Response, request } from '../outbound/client.js';
import type { ModelFile, Repository } from './catalogue.js';

const DEFAULT_TIMEOUT_SECONDS = 10;
const MAX_REDIRECTS = 10;
const MAX_RETRIES = 5;
const MAX_BACKOFF_MS = 8000;
/** The hub counts requests in windows of five minutes. */
const MAX_RETRY_WAIT_MS = 301_000;
/** Requests in a row that may break off without bringing a byte. */
const MAX_EMPTY_TRIES = 3;
const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];
const BROKEN_CONNECTION = /^(ECONNRESET|EPIPE|other side closed|no answer)$/;
const COMMIT = /^[\da-f]{40}$/;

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
interface TransientFailure {
  readonly reason: string;
  readonly retries: number;
  /** How long the hub asked us to wait. */
  readonly waitMs?: number;
}

/** One repository on Hugging Face, or on the mirror that HF_ENDPOINT names. */
export class Hub {
  readonly repository: string;
  revision: string;
  readonly #endpoint: string;
  readonly #env: NodeJS.ProcessEnv;
  #hasAnswered = false;

  constructor({ repository, revision }: Repository, env = process.env) {
    this.repository = repository;
    this.revision = revision;
    this.#endpoint = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
    this.#env = env;
  }

  get origin(): string {
    if (!/^https?:\/\//.test(this.#endpoint) || !URL.canParse(this.#endpoint)) {
      throw new Error('HF_ENDPOINT is not an address: write it like https://mirror.example.com');
    }
    return new URL(this.#endpoint).origin;
  }

  /** Asks which commit the revision names for this file, and takes all files from that commit from now on. */
  async pin(name: string): Promise<string | undefined> {
    const commit = COMMIT.test(this.revision) ? this.revision : String((await this.#head(name))?.['x-repo-commit']);
    if (!COMMIT.test(commit)) return undefined;
    this.revision = commit;
    return commit;
  }

  /** A file's size and checksum. Undefined if there is no such file. */
  async describe(name: string): Promise<ModelFile | undefined> {
    const headers = await this.#head(name);
    if (!headers) return undefined;
    const tag = String(headers['x-linked-etag'] ?? headers.etag);
    return {
      name,
      bytes: Number(headers['x-linked-size'] ?? headers['content-length']) || undefined,
      sha256: tag.match(/\b[\da-f]{64}\b/)?.[0],
      gitId: tag.match(/\b[\da-f]{40}\b/)?.[0],
    };
  }

  /** A file's bytes from `start` on. The caller checks them against its checksum. */
  async *read({ name, bytes }: ModelFile, start: number, maxBytes: number): AsyncGenerator<Buffer> {
    let [reached, emptyTries] = [start, 0];
    const get = async (offset: number): Promise<Response> => {
      const response = await this.#request('GET', name, offset > 0 ? { range: `bytes=${offset}-` } : {});
      if (response.statusCode < 300) return response;
      response.body.destroy();
      throw this.#refusal(name, response.statusCode);
    };
    const resume = async (offset: number): Promise<Response | undefined> => {
      if (offset === bytes) return undefined;
      emptyTries = offset > reached ? 0 : emptyTries + 1;
      reached = offset;
      if (emptyTries === MAX_EMPTY_TRIES) throw new HubUnavailable(`${this.origin} broke off while sending ${name}`);
      return get(offset);
    };
    yield* bodyOf(await get(start), { offset: start, maxBytes, resume });
  }

  async #head(name: string): Promise<Response['headers'] | undefined> {
    const { statusCode, headers, body } = await this.#request('HEAD', name);
    body.destroy();
    if (statusCode === 404) return undefined;
    if (statusCode >= 400) throw this.#refusal(name, statusCode);
    return headers;
  }

  async #request(method: 'GET' | 'HEAD', name: string, headers = {}): Promise<Response> {
    const path = `${this.repository}/resolve/${encodeURIComponent(this.revision)}/${name}`;
    const url = new URL(`${this.#endpoint}/${path}`, this.origin);
    for (let retries = 0; ; retries++) {
      const outcome = await this.#try(url, { method, headers: { 'accept-encoding': 'identity', ...headers } });
      if (!('retries' in outcome)) return outcome;
      const waitMs = outcome.waitMs ?? Math.min(MAX_BACKOFF_MS, 1000 * 2 ** retries);
      const seconds = Math.ceil(waitMs / 1000);
      if (retries >= outcome.retries || waitMs > MAX_RETRY_WAIT_MS) {
        const advice = `try again in ${seconds} s, or set HF_TOKEN for a higher limit`;
        throw new HubUnreachable(outcome.reason, outcome.waitMs === undefined ? undefined : advice);
      }
      console.error(`${outcome.reason}: trying again in ${seconds} s`);
      await sleep(waitMs);
    }
  }

  async #try(url: URL, message: Message): Promise<Response | TransientFailure> {
    const token = this.#token();
    let { origin } = url;
    try {
      const response = await request(url, message, {
        env: this.#env,
        idleMs: 1000 * (Number(this.#env.HF_HUB_DOWNLOAD_TIMEOUT) || DEFAULT_TIMEOUT_SECONDS),
        maxRedirects: MAX_REDIRECTS,
        route: async (next, isRedirect) => {
          origin = next.origin;
          this.#hasAnswered ||= isRedirect;
          // Redirects lead to stores that are not the hub's, and those must not see the token.
          return token && origin === url.origin ? { headers: { authorization: `Bearer ${token}` } } : {};
        },
        // A large file's size and checksum come with the redirect to its store, and the store has others.
        follows: ({ statusCode, headers }) =>
          statusCode >= 300 && statusCode < 400 && !(message.method === 'HEAD' && headers['x-linked-size']),
      });
      this.#hasAnswered = true;
      const { statusCode, body } = response;
      if (!TRANSIENT_STATUSES.includes(statusCode)) return response;
      body.destroy();
      const reason = `${origin} ${statusCode === 429 ? 'is limiting requests' : 'is failing'} (status ${statusCode})`;
      return { reason, retries: MAX_RETRIES, waitMs: askedWaitMs(response) };
    } catch (error) {
      if (error instanceof OutboundError) throw new HubUnavailable(`${url.origin} gave redirects that lead nowhere`);
      const cause = isTimeout(error) ? 'no answer' : rootCause(error as Error);
      // A hub that was never reached gets few tries or none, so that `belay dev` with no way out falls back soon.
      const retries = this.#hasAnswered ? MAX_RETRIES : Number(BROKEN_CONNECTION.test(cause));
      return { reason: `${origin} cannot be reached (${cause})`, retries };
    }
  }

  /** From the environment, or else the file that `hf auth login` writes. */
  #token(): string {
    const { HF_TOKEN, HF_TOKEN_PATH, HF_HOME, XDG_CACHE_HOME } = this.#env;
    const home = HF_HOME || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'huggingface');
    const path = HF_TOKEN_PATH || join(home, 'token');
    const token = (HF_TOKEN || (existsSync(path) ? readFileSync(path, 'utf8') : '')).trim();
    if (/[^!-~]/.test(token)) throw new Error('HF_TOKEN is not a token: it has a space or an unusual character');
    return token;
  }

  #refusal(name: string, status: number): HubUnavailable {
    const reason = `${this.origin} refused ${this.repository}/${name} with status ${status}`;
    if (status !== 401 && status !== 403) return new HubUnavailable(reason);
    const access = this.#token() ? ' and HF_TOKEN' : ', set HF_TOKEN if it is private or gated';
    return new HubUnavailable(reason, `check the name${access}, set HF_ENDPOINT to a mirror, or give --model a folder`);
  }
}

/** RateLimit gives the whole seconds until a spent quota is renewed. Retry-After is a number of seconds or a date. */
function askedWaitMs({ headers }: Response): number | undefined {
  const [, renewal] = /;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)/.exec(String(headers.ratelimit)) ?? [];
  if (renewal) return 1000 * (Number(renewal) + 1);
  const value = String(headers['retry-after']);
  const waitMs = /^\d+$/.test(value) ? 1000 * Number(value) : Date.parse(value) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}

function rootCause(error: NodeJS.ErrnoException): string {
  if (error.cause instanceof Error) return rootCause(error.cause);
  // undici's own codes say less than its messages, which name a proxy's refusal for one.
  return typeof error.code === 'string' && !error.code.startsWith('UND_') ? error.code : error.message;
}
