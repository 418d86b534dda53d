export interface Page<T> {
  readonly items: T[];
  /** The cursor of the next page, if there is one. */
  readonly next?: string;
}

export const compare = (a: string, b: string): number => Number(a > b) - Number(a < b);

/** In order of name. A cursor names the last item seen, so one that is added or removed meanwhile shifts no other. */
export function pageOf<T>(
  all: readonly T[],
  nameOf: (item: T) => string,
  { cursor = '', limit }: { cursor?: string | undefined; limit: number },
): Page<T> {
  const after = Buffer.from(cursor, 'base64url').toString();
  const rest = all.filter((item) => nameOf(item) > after).sort((a, b) => compare(nameOf(a), nameOf(b)));
  const items = rest.slice(0, limit);
  const last = rest.length > limit ? items.at(-1) : undefined;
  return last === undefined ? { items } : { items, next: Buffer.from(nameOf(last)).toString('base64url') };
}
