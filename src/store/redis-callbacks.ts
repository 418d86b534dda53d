import {
  CALLBACK_RETENTION_MS,
  type CallbackHold,
  type CallbackRef,
  type CallbackStore,
  type StoredCallback,
  type TakenCallback,
} from './callbacks.js';
import { encode } from './redis-encoding.js';

type RunScript = (input: object) => Promise<unknown>;
type TakeReply = [id: string, tenant: string, sealed: string, losses: number, holders: number] | null;

const encodeRef = ({ id, tenant }: CallbackRef): CallbackRef => ({ id, tenant: encode(tenant) });

/** Each method is the action of that name in lua/callbacks.lua. */
export class RedisCallbacks implements CallbackStore {
  readonly #runScript: RunScript;

  constructor(runScript: RunScript) {
    this.#runScript = runScript;
  }

  async add(job: StoredCallback, holder: string | null, max: number | null): Promise<boolean> {
    return (await this.#run('add', { job: encodeRef(job), sealed: job.sealed, holder, max })) === 1;
  }

  async take(holder: string, exceptTenants: readonly string[]): Promise<TakenCallback | null> {
    const reply = await this.#run<TakeReply>('take', { holder, except: exceptTenants.map(encode) });
    if (!reply) return null;
    const [id, tenant, sealed, losses, holders] = reply;
    return { id, tenant: decodeURIComponent(tenant), sealed, losses, begun: holders > 1 };
  }

  renew(holder: string, jobs: readonly CallbackRef[]): Promise<CallbackHold[]> {
    return this.#run('renew', { holder, jobs: jobs.map(encodeRef) });
  }

  async handBack(holder: string, job: CallbackRef): Promise<void> {
    await this.#run('handBack', { holder, job: encodeRef(job) });
  }

  async remove(job: CallbackRef): Promise<void> {
    await this.#run('remove', { job: encodeRef(job) });
  }

  #run<Reply>(action: keyof CallbackStore, input: object): Promise<Reply> {
    return this.#runScript({ action, keepMs: CALLBACK_RETENTION_MS, ...input }) as Promise<Reply>;
  }
}
