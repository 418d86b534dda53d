// Chooses where to split audio into pieces, when no request has split it.
import type { ClientSample } from '../../../contract/clocks.js';
import type { Range } from '../../events.js';
import { quietestIn, wordSounds } from '../../offline/speech.js';
import type { OwnCut, RecognitionContext } from '../recognition.js';

/** The pause after which another language may begin, and the speech that a model needs to tell one. */
const PHRASE = { pauseMs: 500, speechMs: 1500 };

export interface PieceEnd {
  readonly at: ClientSample;
  /** In mid-speech, how much of this piece the next one hears again. Zero in a pause. */
  readonly overlap: number;
  /** The cut to make there. Null where a request makes it. */
  readonly cut: Pick<OwnCut, 'cause' | 'endsTurn'> | null;
}

/** The end of the piece that starts at `open.start`, once there is enough audio in `open` to tell. */
export function findPieceEnd(context: RecognitionContext, open: Range, longest: number): PieceEnd | null {
  const sounds = wordSounds(context, { start: open.start, end: Math.min(open.end, open.start + longest) });
  return (
    afterSilence(context, open, sounds) ??
    afterPhrase(context, open, sounds, longest) ??
    afterLongPause(context, open, sounds, longest) ??
    (open.end - open.start >= longest + context.lengths.overlap ? atLength(context, open.start, sounds, longest) : null)
  );
}

/** Silence is passed in pieces that need no job, up to the pre-roll of whatever follows it. */
function afterSilence({ turn, lengths }: RecognitionContext, open: Range, sounds: Range[]): PieceEnd | null {
  const at = Math.min(sounds[0]?.start ?? open.end, open.end, open.start + 2 * lengths.silentFinal) - lengths.preRoll;
  if (!turn.gates || at - open.start < lengths.silentFinal) return null;
  return { at, overlap: 0, cut: { cause: 'silence', endsTurn: turn.endedBy([], at) === 'turn' } };
}

/** A model hears a piece in one language, and would translate the rest of it. */
function afterPhrase(context: RecognitionContext, open: Range, sounds: Range[], longest: number): PieceEnd | null {
  const { turn, lengths, language } = context;
  if (!language.mixed || !turn.gates) return null;
  const pause = lengths.ofMs(PHRASE.pauseMs);
  const earliest = Math.max(open.start, sounds[0]?.start ?? 0) + lengths.ofMs(PHRASE.speechMs);
  const last = beforePauses(open, sounds, longest, pause).find(({ end }) => end >= earliest);
  if (!last) return null;
  const request = turn.requests.lastEndpointIn({ start: last.end, end: last.end + pause });
  if (request) return { at: request.at, overlap: 0, cut: null };
  return { at: last.end + Math.floor(pause / 2), overlap: 0, cut: { cause: 'length', endsTurn: false } };
}

/** The sounds of the open piece that a pause of this length is known to follow. */
function beforePauses(open: Range, sounds: Range[], longest: number, pause: number): Range[] {
  const known = Math.min(open.end, open.start + longest);
  return sounds.filter(({ end }, index) => (sounds[index + 1]?.start ?? known) - end >= pause);
}

/** A model gains nothing from the far side of a long pause, and the words before it should not wait for that. */
function afterLongPause(context: RecognitionContext, open: Range, sounds: Range[], longest: number): PieceEnd | null {
  const { turn, lengths } = context;
  const long = lengths.wordSettles + (turn.endpointing ?? 0);
  const [last] = beforePauses(open, sounds, longest, long);
  if (!last) return null;
  const request = turn.requests.lastEndpointIn({ start: last.end, end: last.end + long });
  if (request) return { at: request.at, overlap: 0, cut: null };
  const endsTurn = turn.endpointing !== null;
  return {
    at: last.end + lengths.preRoll,
    overlap: 0,
    cut: { cause: endsTurn ? 'endpoint' : 'length', endsTurn },
  };
}

/** In the piece's later part: at an endpoint, or in the widest pause, or at the quietest point. */
function atLength(context: RecognitionContext, start: ClientSample, sounds: Range[], longest: number): PieceEnd {
  const { turn, lengths } = context;
  const later = { start: start + Math.ceil(longest / 2), end: start + longest };
  const request = turn.requests.lastEndpointIn(later);
  if (request) return { at: request.at, overlap: 0, cut: null };

  const cut = { cause: 'length', endsTurn: false } as const;
  const [widest] = [{ start, end: start }, ...sounds]
    .map(({ end }, index) => ({ start: Math.max(end, later.start), end: sounds[index]?.start ?? later.end }))
    .sort((a, b) => b.end - b.start - (a.end - a.start));
  if (turn.gates && widest && widest.end - widest.start >= 2 * lengths.shortPause) {
    return { at: Math.floor((widest.start + widest.end) / 2), overlap: 0, cut };
  }
  return { at: quietestIn(context, later).at, overlap: lengths.overlap, cut };
}
