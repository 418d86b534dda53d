import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const RELEASES_PER_COLLECTION = 16;
setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');
let releases = 0;

/** sherpa-onnx's streams have no free method, and the collector cannot see the megabytes behind them. */
export function noteStreamReleased(): void {
  if (++releases % RELEASES_PER_COLLECTION === 0) collectGarbage();
}
