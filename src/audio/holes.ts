// A file's audio may start after its video, or have holes in its timestamps where a microphone was muted or packets were
// lost. Words must have the times that a player shows, so holes are filled with silence. Audio is never dropped to fit:
// timestamps that step back, or leap further than any hole, are taken for a new clock.

/** Less than this is the jitter of a recorder's clock. */
const MIN_HOLE_SECONDS = 0.1;
const MAX_HOLE_SECONDS = 3600;
const STEP_BACK_SECONDS = 1;
/** ffmpeg holds a hole's silence in memory, so a longer one is spread over the next few frames. */
const MAX_FILL_SECONDS = 600;

/** Finds the holes in a track that this process decodes. */
export class HoleFinder {
  /** The timestamp less the time in the decoded audio. */
  #offset: number | undefined;

  /** Takes a timestamp and the time that the audio has reached, and gives the silence that is missing, in seconds. */
  before(timestamp: number, reached: number): number {
    this.#offset ??= timestamp - reached;
    const hole = timestamp - this.#offset - reached;
    if (hole > MAX_HOLE_SECONDS || hole < -STEP_BACK_SECONDS) this.#offset += hole;
    else if (hole > MIN_HOLE_SECONDS) return hole;
    return 0;
  }
}

/**
 * The same rule as ffmpeg filters. `lateSeconds` is how long after its file the track starts, if a probe has told.
 * aresample alone would drop audio that steps back, so asetpts first makes the timestamps rise.
 */
export function holeFilters(sampleRate: number, lateSeconds: number | undefined, minHole = MIN_HOLE_SECONDS): string {
  // ffmpeg builds its filters anew when a track's format changes, and only the first of them may add the late start.
  const origin = lateSeconds === undefined ? '0' : `T-lte(T,${lateSeconds + 1})*${lateSeconds}`;
  // Variable 0 is the silence so far, 1 is the clock's origin, and 2 is this frame's hole.
  const isNewClock = `gt(ld(2),${MAX_HOLE_SECONDS})+lt(ld(2),-${STEP_BACK_SECONDS})`;
  const fill = `if(gt(ld(2),${minHole}),st(0,ld(0)+min(ld(2),${MAX_FILL_SECONDS})))`;
  const steps = [
    `if(not(N),st(1,${origin}))`,
    'st(2,T-ld(1)-N/SR-ld(0))',
    `if(${isNewClock},st(1,ld(1)+ld(2)),${fill})`,
    '(N/SR+ld(0))/TB',
  ];
  return `aresample=${sampleRate},asetpts='${steps.join(';')}',aresample=async=1:min_hard_comp=0.005:first_pts=0`;
}
