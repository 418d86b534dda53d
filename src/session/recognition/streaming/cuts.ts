// The cuts that nobody asks for. They are made between words, since a model's word times are too rough to cut by.
import type { ClientSample, LegSample } from '../../../contract/clocks.js';
import { ANCHOR_WORDS, letters } from '../../alignment.js';
import type { Origin } from '../../events.js';
import type { Lengths } from '../../lengths.js';
import { clip, totalLength } from '../../ranges.js';
import type { RecognitionContext } from '../recognition.js';
import type { LegState } from './leg-state.js';
import type { OpenSegment } from './open-segment.js';

/** A model that writes nothing for this much speech is stuck, or "blank". */
const BLANK_MS = 2000;
/** This much is enough when it is all that the caller said, as a "yes" is, or when a cut is about to close it. */
const BLANK_UTTERANCE_MS = 300;
/** A shorter silence may lie inside a phrase. */
const PAUSE_MS = 200;

/** A place to cut: `count` words were written before `boundary`. */
interface WordGap {
  readonly count: number;
  readonly boundary: LegSample;
}

/** Finds a cut that no request asks for: when noise hides the end of a turn, and when the open segment grows long. */
export function findCut(
  context: RecognitionContext,
  segment: OpenSegment,
  leg: LegState,
): (WordGap & { readonly endsTurn: boolean }) | null {
  const { turn, lengths } = context;
  const ended = turn.endedBy(segment.words, segment.decoded);
  const long = isLong(context, segment, leg);
  // A click or a breath has opened the gate, and only a cut closes it again.
  const wordless = leg.open.length === 0 && !turn.open;
  const strayNoise = turn.gates && wordless && segment.settled - turn.sounds.lastEnd >= lengths.second;
  if (!ended && !long && !strayNoise) return null;

  // A replay can only find the seam again inside audio that was heard unbroken.
  const unbroken = leg.timeline.latest;
  const from = Math.max(leg.timeline.toLeg(segment.origin.cut), unbroken.leg) + leg.wordDelay;
  const latest = Math.min(leg.decoded - leg.timing.tail - leg.blur, unbroken.leg + unbroken.length + leg.wordDelay);
  const trailing = trailingGap(leg, from, latest, lengths);
  if (trailing) return { ...trailing, endsTurn: ended === 'turn' };
  const widest = long ? widestGap(leg, from, latest, lengths) : null;
  return widest && { ...widest, endsTurn: false };
}

/** The gap after the newest word, once that word can no longer be growing. It lies after `from`, and by `latest`. */
function trailingGap(leg: LegState, from: LegSample, latest: LegSample, lengths: Lengths): WordGap | null {
  const { open, decoded } = leg;
  const newest = open.at(-1)?.lastToken;
  if (newest === undefined) return latest > from ? { count: 0, boundary: latest } : null;
  const boundary = Math.min(Math.ceil((newest + decoded) / 2), latest);
  const clear = decoded - newest >= lengths.wordSettles && boundary > Math.max(from, newest);
  return clear ? { count: open.length, boundary } : null;
}

/** The widest gap between words, within the same bounds. Recent ones come first, since an early cut frees little. */
function widestGap(leg: LegState, from: LegSample, latest: LegSample, lengths: Lengths): WordGap | null {
  const all = leg.open
    .map((word, count) => {
      const width = word.firstToken - (leg.open[count - 1]?.lastToken ?? from);
      // Before the first word there is only silence to deliver, so take nearly all of it.
      const margin = Math.floor(count === 0 ? Math.min(width / 2, lengths.preRoll) : width / 2);
      return { count, width, boundary: word.firstToken - margin };
    })
    .filter(({ width, boundary }) => width > 0 && boundary > from && boundary <= latest);
  const distinct = all.filter((gap) => !followsRepeats(leg, gap));
  const gaps = distinct.some(({ count }) => count > 0) ? distinct : all;
  const recent = gaps.filter(({ boundary }) => boundary - from >= lengths.longSegment / 2);
  if (recent.length === 0) return gaps.findLast(({ count }) => count > 0) ?? null;
  return recent.reduce((widest, gap) => (gap.width >= widest.width ? gap : widest));
}

/** Speech that a leg has decoded with no word to show for it. `count` of the open words come before it. */
interface Blank {
  readonly at: ClientSample;
  readonly count: number;
  readonly afterPause: boolean;
}

/** After a sentence and some silence, a transducer can stay blank through the next one, or through all that follow. */
export function findBlank(context: RecognitionContext, segment: OpenSegment, leg: LegState): Blank | null {
  const { turn, lengths } = context;
  const { words, origin } = segment;
  const pause = lengths.ofMs(PAUSE_MS);
  for (let count = 0; count <= words.length; count++) {
    const written = leg.wordBefore(count);
    const wordsEnd = Math.max(origin.cut, written ? leg.timeline.toClient(written.lastToken + leg.blur) : 0);
    const end = words[count]?.start ?? leg.settled;
    if (end - wordsEnd < lengths.ofMs(BLANK_UTTERANCE_MS)) continue;
    const speech = turn.sounds.within({ start: wordsEnd, end }).filter((sound) => sound.speech);
    const speechIn = (from: ClientSample, to: ClientSample): number => totalLength(clip(speech, from, to));

    // A fresh leg that starts in mid-word writes the fragment as a word. So it starts in a pause, if one is near.
    const quietFrom = wordsEnd === origin.cut && !origin.anchor ? wordsEnd - pause : wordsEnd;
    const next = speech.find(({ start }, index) => start - (speech[index - 1]?.end ?? quietFrom) >= pause);
    const afterPause = next !== undefined && speechIn(wordsEnd, next.start) < lengths.second;
    const at = afterPause ? Math.max(wordsEnd, next.start - pause) : wordsEnd;

    const soundEnd = turn.requests.head?.soundEnd ?? turn.sounds.lastEnd;
    const alone = afterPause && words.length === 0 && written !== undefined;
    const lastChance = alone && (end >= soundEnd || isLong(context, segment, leg));
    if (speechIn(at, end) >= lengths.ofMs(lastChance ? BLANK_UTTERANCE_MS : BLANK_MS)) return { at, count, afterPause };
  }
  return null;
}

const isLong = ({ lengths }: RecognitionContext, { origin }: OpenSegment, leg: LegState): boolean =>
  leg.decoded - leg.timeline.toLeg(origin.cut) > lengths.longSegment;

/** How a new leg would go on from a cut at `boundary`, which `count` of the open words come before. */
export function originBetweenWords(
  { turn, lengths }: RecognitionContext,
  last: Origin,
  leg: LegState,
  { count, boundary }: WordGap,
): Origin {
  const { timeline } = leg;
  const cut = Math.max(timeline.toClient(boundary - leg.wordDelay), last.cut);
  const overlap = lengths.overlap + leg.blur;
  const unbroken = timeline.stretchAt(boundary - leg.wordDelay);
  const replayFrom = Math.max(cut - overlap, Math.min(unbroken.client, cut), last.replayFrom);
  const phase = timeline.toLeg(replayFrom) % leg.timing.chunk;
  // A silent overlap holds no word to find again. The sounds before the last cut are no longer known.
  const known = turn.gates && (replayFrom >= last.cut || !last.anchor);
  const silent = known && turn.sounds.within({ start: replayFrom, end: cut + leg.wordDelay }).length === 0;
  // Words that all lie before a break are not heard again, and their offsets would count its padding.
  const words = leg.anchorAt(count, boundary);
  const anchor = words.some(({ offset }) => boundary + offset >= unbroken.leg) ? words : [];
  return { cut, replayFrom, phase, anchor: silent ? null : anchor };
}

/**
 * Whether a gap comes right after "five five five". Its anchor would match as well a word earlier or later, so another
 * model that went on from there could lose or repeat one.
 */
function followsRepeats(leg: LegState, { count, boundary }: WordGap): boolean {
  const anchor = leg.anchorAt(count, boundary).map(({ text }) => letters(text));
  return anchor.length === ANCHOR_WORDS && new Set(anchor).size === 1;
}
