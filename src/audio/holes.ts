// A file's audio may start after its video, or have holes in its timestamps where a microphone was muted or packets were
// lost. Words must have the times that a player shows, so holes are filled with silence. Audio is never dropped to fit:
// timestamps that step back, or leap further than any hole, are taken for a new clock.

/** ffmpeg holds a hole's silence in memory, so a longer one is spread over the next few frames. */
const MAX_FILL_SECONDS = 600;

type Meaning = 'newClock' | 'jitter' | 'hole';

/** The rule: what it means when a timestamp is ahead of the decoded audio by up to so many seconds. */
const gapsUpTo = (jitterSeconds = 0.1): [seconds: number, meaning: Meaning][] => [
  [-1, 'newClock'],
  [jitterSeconds, 'jitter'],
  [3600, 'hole'],
  [Number.POSITIVE_INFINITY, 'newClock'],
];
const GAPS = gapsUpTo();

/** Applies the rule to a track that this process decodes. */
export class HoleFinder {
  /** The timestamp less the time in the decoded audio. */
  #offset: number | undefined;

  /** Takes a timestamp and the time that the audio has reached, and gives the silence that is missing, in seconds. */
  before(timestamp: number, reached: number): number {
    this.#offset ??= timestamp - reached;
    const gap = timestamp - this.#offset - reached;
    const meaning = GAPS.find(([seconds]) => gap <= seconds)?.[1];
    if (meaning === 'newClock') this.#offset += gap;
    return meaning === 'hole' ? gap : 0;
  }
}

/**
 * Has ffmpeg apply the rule, since its output no longer shows the timestamps. `lateSeconds` is how long after its file the
 * track starts, if a probe has told. aresample alone would drop audio that steps back, so asetpts first makes the
 * timestamps rise.
 */
export function holeFilters(sampleRate: number, lateSeconds: number | undefined, jitterSeconds?: number): string {
  // ffmpeg builds its filters anew when a track's format changes, and only the first of them may add the late start.
  const origin = lateSeconds === undefined ? '0' : `T-lte(T,${lateSeconds + 1})*${lateSeconds}`;
  // Variable 0 is the silence so far, 1 is the clock's origin, and 2 is this frame's gap.
  const actions = { newClock: 'st(1,ld(1)+ld(2))', jitter: '0', hole: `st(0,ld(0)+min(ld(2),${MAX_FILL_SECONDS}))` };
  const rule = gapsUpTo(jitterSeconds).reduceRight(
    (otherwise, [seconds, meaning]) => `if(lte(ld(2),${seconds}),${actions[meaning]},${otherwise})`,
    '0',
  );
  const steps = [`if(not(N),st(1,${origin}))`, 'st(2,T-ld(1)-N/SR-ld(0))', rule, '(N/SR+ld(0))/TB'];
  return `aresample=${sampleRate},asetpts='${steps.join(';')}',aresample=async=1:min_hard_comp=0.005:first_pts=0`;
}
