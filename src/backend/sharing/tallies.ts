/**
 * Counts that gateways share about a pool. The store keeps each as it keeps a backend's slots, under a name that no
 * backend can have, so they are renewed with the slots and lapse when their gateway dies (G6).
 */
export interface Tallies {
  /** Files that have been admitted, and have not yet asked for a slot. */
  readonly uploads: string;
  /** Calls that were admitted to the fallback, and have no slot yet. */
  readonly onFallback: string;
  /** Calls that wait for a slot. */
  readonly claims: string;
  /** Streams that hold a slot and send no audio. */
  readonly idle: string;
  /** Gateways on which a file waits for a slot. */
  readonly fileQueues: string;
  idleOf(tenant: string): string;
  /** Those of a backend's slots that files hold. */
  filesOn(backend: string): string;
}

export function talliesOf(pool: string): Tallies {
  return {
    uploads: `uploads@${pool}`,
    onFallback: `fallback@${pool}`,
    claims: `claims@${pool}`,
    idle: `idle@${pool}`,
    fileQueues: `file-queues@${pool}`,
    idleOf: (tenant) => `idle@${pool}@${encodeURIComponent(tenant)}`,
    filesOn: (backend) => `files@${backend}`,
  };
}

/** False for a backend's address. */
export const isTally = (name: string): boolean => /^[a-z-]+@/.test(name);
