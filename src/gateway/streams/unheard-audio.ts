// The finals that account for audio which never reached a session core.

import { BEGINNING } from '../../session/checkpoint.js';
import type { Final } from '../../session/events.js';

/** Stretches a channel's last final over `samples` more, which it names as a gap. */
export function withGapAtEnd(final: Final, samples: number): Final {
  const end = final.end + samples;
  const adjoining = final.gaps.find((gap) => gap.end === final.end);
  const gaps = [...final.gaps.filter((gap) => gap !== adjoining), { start: adjoining?.start ?? final.end, end }];
  const gapSamples = final.checkpoint.gapSamples + samples;
  const checkpoint = { ...final.checkpoint, cut: end, replayFrom: end, phase: null, anchor: null, gapSamples };
  return { ...final, end, gaps, checkpoint, truncated: true };
}

/** It covers no audio. Its checkpoint lets a client that has had no other final go on in the same session. */
export const OPENING_FINAL: Final = {
  type: 'final',
  start: 0,
  end: 0,
  words: [],
  cause: 'silence',
  speechFinal: false,
  truncated: false,
  gaps: [],
  source: 'stream',
  language: undefined,
  checkpoint: BEGINNING,
  timing: null,
};
