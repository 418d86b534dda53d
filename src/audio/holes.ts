// A file's audio may start after its video, or have holes in its timestamps where a microphone was muted or packets were
// lost. Words must have the times that a player shows, so holes are filled with silence. Audio is never dropped to fit:
// timestamps that step back, or leap further than any hole, are taken for a new clock.
//
// A gap is how far a timestamp is ahead of the decoded audio, in seconds.
const JITTER = 0.1;
const [MIN_GAP, MAX_GAP] = [-1, 3600];
/** ffmpeg holds a hole's silence in memory, so a longer one is spread over the next few frames. */
const MAX_FILL = 600;

/** For a track that this process decodes. Give it each timestamp less the time in the audio, to get the hole before it. */
export function holeFinder(): (lead: number) => number {
  let origin: number | undefined;
  return (lead) => {
    if (origin === undefined || lead - origin <= MIN_GAP || lead - origin > MAX_GAP) origin = lead;
    return lead - origin > JITTER ? lead - origin : 0;
  };
}

/**
 * Has ffmpeg do the same, since its output no longer shows the timestamps. `lateSeconds` is how long after its file the
 * track starts, if a probe has told. aresample alone would drop audio that steps back, so asetpts first makes the
 * timestamps rise.
 */
export function holeFilters(sampleRate: number, lateSeconds: number | undefined, jitter = JITTER): string {
  // ffmpeg builds its filters anew when a track's format changes, and only the first of them may add the late start.
  const origin = lateSeconds === undefined ? '0' : `T-lte(T,${lateSeconds + 1})*${lateSeconds}`;
  // Variable 0 is the silence so far, 1 is the clock's origin, and 2 is this frame's gap.
  const fill = `if(gt(ld(2),${jitter}),st(0,ld(0)+min(ld(2),${MAX_FILL})))`;
  const rule = `if(lte(ld(2),${MIN_GAP})+gt(ld(2),${MAX_GAP}),st(1,ld(1)+ld(2)),${fill})`;
  const steps = [`if(not(N),st(1,${origin}))`, 'st(2,T-ld(1)-N/SR-ld(0))', rule, '(N/SR+ld(0))/TB'];
  return `aresample=${sampleRate},asetpts='${steps.join(';')}',aresample=async=1:min_hard_comp=0.005:first_pts=0`;
}
