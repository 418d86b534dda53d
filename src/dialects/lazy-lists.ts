// Lists that are worked out only as far as they are read, since a long transcript has too many words to do at once.

export function* mapped<T, U>(items: Iterable<T>, change: (item: T, index: number) => U): Generator<U> {
  let index = 0;
  for (const item of items) yield change(item, index++);
}

/** Cuts a list wherever `breaks` is true of two neighbours. `run` has the items since the last cut, up to `last`. */
export function* runsOf<T>(
  items: Iterable<T>,
  breaks: (last: T, next: T, run: readonly [T, ...T[]]) => boolean,
): Generator<[T, ...T[]]> {
  let run: [T, ...T[]] | undefined;
  for (const item of items) {
    if (run && !breaks(run.at(-1) as T, item, run)) run.push(item);
    else {
      if (run) yield run;
      run = [item];
    }
  }
  if (run) yield run;
}

/** Merges lists that are each in order. */
export function* inOrder<T>(lists: readonly Iterable<T>[], start: (item: T) => number): Generator<T> {
  const heads = lists.map((list) => list[Symbol.iterator]()).map((rest) => ({ rest, next: rest.next() }));
  for (let open = heads; ; ) {
    open = open.filter(({ next }) => !next.done);
    if (open.length === 0) return;
    const first = open.reduce((a, b) => (start(b.next.value) < start(a.next.value) ? b : a));
    yield first.next.value;
    first.next = first.rest.next();
  }
}
