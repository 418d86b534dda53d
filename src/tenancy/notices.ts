import { BelayError } from '../protocol/errors.js';
import type { StoreLink } from '../store/link.js';
import type { Publication } from '../store/store.js';
import { answerOrRefuse, storeUnavailable } from './refusals.js';

const ATTEMPTS = 20;

/** What is removed leaves a mark for this long, or a gateway that missed the removal would restore it. */
export const removalExpiry = (): number => Date.now() + 30 * 86_400_000;

export const seenAt = (link: StoreLink, key: string): number => link.notice(key)?.atMs ?? 0;

/**
 * Publishes what `compose` gives, and reads it back. If another admin has changed one of those notices in the meantime,
 * it composes again from theirs. It rejects unless the store has the change.
 */
export async function publish(link: StoreLink, compose: () => Publication[]): Promise<void> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const notices = compose();
    const published = answerOrRefuse(await link.ask((store) => store.publish(notices)));
    await link.refresh();
    // Until it is read back, this gateway does not enforce it, and could not restore it.
    if (!link.reachable) throw storeUnavailable();
    if (published) return;
  }
  throw new BelayError('CONFLICT', 'others are changing the same thing: try again');
}
