// Whether this machine has room for a model, checked first, since running out halfway gives no useful message.
import { statfsSync } from 'node:fs';
import { totalmem } from 'node:os';

/** Node and ONNX Runtime with a decode under way, beside a large model's weights. Converting needs less than this. */
export const WORKING_BYTES = 300e6;
const SMALLER = 'or choose a smaller model, such as --model whisper-base';

const gigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(1)} GB`;

/** Throws unless `bytes` more fit in `folder`, which exists. */
export function requireDisk(folder: string, bytes: number): void {
  const { bavail, bsize } = statfsSync(folder);
  if (bavail * bsize >= bytes) return;
  const lack = `${folder} has ${gigabytes(bavail * bsize)} free, and the model needs ${gigabytes(bytes)}`;
  throw new Error(`${lack}: make room, set BELAY_MODEL_CACHE to a larger disk, ${SMALLER}`);
}

/**
 * Throws if this process lacks memory for weights of that size. A small model needs less working memory beside them, and
 * a container's limit counts.
 */
export function requireMemory(name: string, weightBytes: number, working = Math.min(WORKING_BYTES, weightBytes)): void {
  const needed = weightBytes + working;
  const limit = Math.min(process.constrainedMemory() || Number.POSITIVE_INFINITY, totalmem());
  if (limit >= needed) return;
  throw new Error(
    `${name} needs ${gigabytes(needed)} of memory, and there is ${gigabytes(limit)}: allow more, ${SMALLER}`,
  );
}
