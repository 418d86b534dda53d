// All that differs between the kinds of server. A canary finds out which kind a backend is. The rest of the code asks
// a flavour what it does, never which it is.
import { EMPTY_REPLY, type OfflineResult, offlineResult } from '../../protocol/sherpa-offline.js';
import { parseJson } from './connection.js';

interface Flavour {
  readonly id: 'engine' | 'cpp' | 'python';
  readonly name: string;
  /** A server can take a moment to notice that the last connection in a slot has gone. */
  readonly retriesWhenFullMs: readonly number[];
}

export interface StreamingFlavour extends Flavour {
  /** It serves a stream first when told that someone waits for it. */
  readonly takesHurry: boolean;
  /**
   * How the answer to `Done` is known to be whole. `flag`: by `is_eof`. `count`: by that, or by the number of results.
   * `close`: one result comes, however many chunks are left, and then a clean close.
   */
  readonly ending: 'flag' | 'count' | 'close';
  /** The silence that it adds after `Done`. `counted`: that depends on its flags, so a canary counts the results. */
  readonly paddingMs: number | 'counted';
  /** It holds a result back until the last is acknowledged, which takes 40 ms unless something is sent to it. */
  readonly waitsForAck: boolean;
}

export interface OfflineFlavour extends Flavour {
  /** It takes each job's options, orders its jobs by priority, skips interims when busy, and lets a job be cancelled. */
  readonly takesOptions: boolean;
  /** Undefined when the reply is not a result. */
  parse(reply: string): OfflineResult | undefined;
}

const ENGINE: Flavour = { id: 'engine', name: "Belay's engine", retriesWhenFullMs: [5, 15] };
const CPP: Flavour = { id: 'cpp', name: "sherpa-onnx's C++ server", retriesWhenFullMs: [5, 15] };
const PYTHON: Flavour = { id: 'python', name: "sherpa-onnx's Python server", retriesWhenFullMs: [10, 20, 40, 80, 160] };

export const STREAMING_FLAVOURS: Readonly<Record<Flavour['id'], StreamingFlavour>> = {
  engine: { ...ENGINE, takesHurry: true, ending: 'flag', paddingMs: 0, waitsForAck: false },
  // Its `Done!` can overtake its last result, and that result can lack `is_eof`.
  cpp: { ...CPP, takesHurry: false, ending: 'count', paddingMs: 'counted', waitsForAck: true },
  python: { ...PYTHON, takesHurry: false, ending: 'close', paddingMs: 300, waitsForAck: false },
};

const parseResult = (reply: string): OfflineResult | undefined => parseJson(offlineResult, reply);

export const OFFLINE_FLAVOURS: Readonly<Record<Flavour['id'], OfflineFlavour>> = {
  engine: { ...ENGINE, takesOptions: true, parse: parseResult },
  cpp: { ...CPP, takesOptions: false, parse: parseResult },
  python: { ...PYTHON, takesOptions: false, parse: (reply) => ({ text: reply === EMPTY_REPLY ? '' : reply }) },
};
