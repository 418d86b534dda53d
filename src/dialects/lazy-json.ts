// JSON that is written a little at a time, so that a long transcript never stalls the calls beside it.

/** A string that comes in parts. */
export class LazyText {
  readonly parts: Iterable<string>;

  constructor(parts: Iterable<string>) {
    this.parts = parts;
  }
}

/** A value in which any array may be an iterable, and any string a `LazyText`. */
export type Lazy<T> = T extends string
  ? T | LazyText
  : T extends readonly (infer Item)[]
    ? Iterable<Lazy<Item>>
    : T extends object
      ? { [Key in keyof T]: Lazy<T[Key]> }
      : T;

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** The text that `JSON.stringify` would give, in short parts. */
export function* jsonParts(value: unknown): Generator<string> {
  if (value instanceof LazyText) {
    yield '"';
    for (const part of value.parts) yield JSON.stringify(part).slice(1, -1);
    yield '"';
  } else if (isObject(value) && Symbol.iterator in value) {
    let before = '[';
    for (const item of value as Iterable<unknown>) {
      yield before;
      yield* jsonParts(item);
      before = ',';
    }
    yield before === '[' ? '[]' : ']';
  } else if (isObject(value) && Object.values(value).some(isObject)) {
    let before = '{';
    for (const [key, field] of Object.entries(value)) {
      if (field === undefined) continue;
      yield `${before}${JSON.stringify(key)}:`;
      yield* jsonParts(field);
      before = ',';
    }
    yield '}';
  } else yield JSON.stringify(value);
}
