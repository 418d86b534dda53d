import { isJwt } from './tokens.js';

const MIN_LENGTH = 32;
const MAX_LENGTH = 512;
const MIN_BITS = 80;

/**
 * Why a key from elsewhere cannot be used, if it cannot. Only a quick hash of a key is stored, which protects it only
 * as far as the key is random.
 */
export function faultOfKey(key: string): string | undefined {
  if (!/^[!-~]*$/.test(key) || key.includes(',')) return 'it must be visible ASCII with no comma, to fit in a header';
  if (isJwt(key)) return 'it is a JWT, which works as it is';
  if (key.length > MAX_LENGTH) return `it has over ${MAX_LENGTH} characters`;
  if (key.length < MIN_LENGTH) return `it is too weak: a key needs at least ${MIN_LENGTH} random characters`;
  if (estimateBits(key) < MIN_BITS) return 'it is too weak: its characters repeat, or run in sequence';
  return undefined;
}

/** A character counts for nothing if it goes on with a run such as `aaa` or `123`, or repeats an earlier stretch. */
function estimateBits(key: string): number {
  const step = (at: number): number => key.charCodeAt(at) - key.charCodeAt(at - 1);
  const foreseen = (at: number): boolean =>
    (Math.abs(step(at)) <= 1 && step(at) === step(at - 1)) || key.indexOf(key.slice(at - 2, at + 1)) < at - 2;
  const fresh = [...key].filter((_, at) => at < 2 || !foreseen(at));
  return fresh.length * Math.log2(new Set(key).size);
}
