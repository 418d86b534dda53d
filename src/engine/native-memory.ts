// V8 runs its collector by the size of its own heap. An engine's memory lies outside that, in sherpa-onnx's streams and
// in buffers of audio. Tens of megabytes of those would pile up dead, and the allocator keeps whatever it once needed.
// So the engine says when to collect.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const RELEASES_PER_COLLECTION = 16;
const BYTES_PER_MINOR_COLLECTION = 512 * 1024;
/** Buffers that live long enough to grow old are freed only by a full collection, which takes some 10 ms. */
const OLD_BYTES_PER_COLLECTION = 4 * 1024 * 1024;

setFlagsFromString('--expose-gc');
// Almost nothing here outlives its message, so a larger young generation would only hold more garbage.
setFlagsFromString('--semi-space-growth-factor=1');
const collectGarbage: (options?: { type: 'minor' }) => void = runInNewContext('gc');

let releases = 0;
let receivedBytes = 0;
/** The least memory outside the heap since the last full collection. */
let leastExternalBytes = Number.POSITIVE_INFINITY;

/** sherpa-onnx's streams have no free method, and V8 does not count the megabytes behind them. */
export function noteStreamReleased(): void {
  if (++releases % RELEASES_PER_COLLECTION === 0) collectGarbage();
}

/** Audio is copied into several buffers on its way to the model, most of them dead within milliseconds. */
export function noteAudioReceived(byteLength: number): void {
  receivedBytes += byteLength;
  if (receivedBytes < BYTES_PER_MINOR_COLLECTION) return;
  receivedBytes = 0;
  setImmediate(collectBuffers);
}

function collectBuffers(): void {
  collectGarbage({ type: 'minor' });
  const externalBytes = getHeapStatistics().external_memory;
  leastExternalBytes = Math.min(leastExternalBytes, externalBytes);
  if (externalBytes - leastExternalBytes < OLD_BYTES_PER_COLLECTION) return;
  collectGarbage();
  leastExternalBytes = Number.POSITIVE_INFINITY;
}
