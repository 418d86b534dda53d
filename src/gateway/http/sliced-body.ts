import { setImmediate } from 'node:timers/promises';
import type { SizedBody } from './transport.js';

/** A slice ends at whichever comes first, and other work then has its turn. */
const SLICE_CHARS = 64 * 1024;
const SLICE_MS = 2;

function* slices(parts: Iterable<string>): Generator<Buffer> {
  let text = '';
  let deadline = performance.now() + SLICE_MS;
  for (const part of parts) {
    text += part;
    if (text.length < SLICE_CHARS && performance.now() < deadline) continue;
    yield Buffer.from(text);
    text = '';
    deadline = performance.now() + SLICE_MS;
  }
  yield Buffer.from(text);
}

/**
 * A body that is never whole in memory, and never holds the event loop for long. A long one is rendered twice, first to
 * learn its length, so `render` must give as many bytes each time.
 */
export async function slicedBody(render: () => Iterable<string>): Promise<Uint8Array | SizedBody> {
  const start: Buffer[] = [];
  let length = 0;
  for (const slice of slices(render())) {
    length += slice.length;
    if (length <= SLICE_CHARS) start.push(slice);
    await setImmediate();
  }
  return length <= SLICE_CHARS ? Buffer.concat(start) : { length, parts: slices(render()) };
}
