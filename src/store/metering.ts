// What a report adds to a session's bill (G7). lua/report.lua does the same sum in Redis.

/**
 * A resume decodes some audio again, and nothing shows that it is the same audio. So only this much of it is free:
 * enough for the open sentences of a few dropped connections, and never more than the session's own length.
 */
export const FREE_REPLAY_MS = 15_000;
/** A long call may drop more often, so this part of its length is free as well. */
export const FREE_REPLAY_SHARE = 0.1;

export interface MeteredAudio {
  /** The furthest point that any of the session's connections has reached. */
  readonly furthestMs: number;
  /** Audio that was decoded again and not billed, less any that was billed before it was reported. */
  readonly forgivenMs: number;
}

/**
 * Audio may be decoded and billed, and only later given up. While the session goes on, its next audio makes up for
 * that. A connection's last report takes back what is left, from `markMs` to `toMs`, unless another has gone further.
 */
export function retreat(meter: MeteredAudio, markMs: number, toMs: number): ReturnType<typeof advance> | undefined {
  if (toMs >= markMs || markMs !== meter.furthestMs) return undefined;
  return { ...meter, furthestMs: toMs, billedMs: toMs - markMs };
}

/** Moves one connection on from `fromMs` to `toMs`, in the session's metered audio. */
export function advance(
  meter: MeteredAudio,
  fromMs: number,
  toMs: number,
): MeteredAudio & { readonly billedMs: number } {
  const furthestMs = Math.max(meter.furthestMs, toMs);
  const againMs = Math.max(0, Math.min(toMs, meter.furthestMs) - fromMs);
  const allowanceMs = Math.min(furthestMs, FREE_REPLAY_MS) + Math.floor(furthestMs * FREE_REPLAY_SHARE);
  // After a retreat, more may have been forgiven than is now allowed.
  const freeMs = Math.min(againMs, Math.max(0, allowanceMs - meter.forgivenMs));
  const billedMs = furthestMs - meter.furthestMs + againMs - freeMs;
  // A resume also pays for what an earlier connection has yet to report, so that report must not pass for a repeat.
  const prepaidMs = Math.max(0, fromMs - meter.furthestMs);
  return { furthestMs, forgivenMs: meter.forgivenMs + freeMs - prepaidMs, billedMs };
}
