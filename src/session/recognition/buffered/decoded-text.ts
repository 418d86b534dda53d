import type { ClientSample } from '../../../contract/clocks.js';
import { letters } from '../../alignment.js';
import { cleanCut } from '../../checkpoint.js';
import type { Origin, Range, Word } from '../../events.js';
import type { Lengths } from '../../lengths.js';
import { anchorOf, countBefore, countDelivered } from '../../offline/seams.js';
import { clip, withRange } from '../../ranges.js';
import type { Cut, OpenText } from '../recognition.js';
import type { PieceEnd } from './piece-end.js';

const textOf = (words: readonly Word[]): string => words.map((word) => letters(word.text)).join(' ');

/** The words since the last cut: those of the pieces that are done, and then a draft of the rest. */
export class DecodedText implements OpenText {
  readonly #lengths: Lengths;
  /** The last cut. */
  origin: Origin;
  /** The end of the last piece that is done. */
  doneTo: Origin;
  words: readonly Word[];
  gaps: readonly Range[] = [];
  #done: readonly Word[] = [];
  #draft: Pick<OpenText, 'words' | 'decoded'>;
  #unchanged: (Range & { readonly text: string }) | null = null;

  /** `draft` is what another recognition had heard since `origin`. */
  constructor(lengths: Lengths, origin: Origin, draft: Pick<OpenText, 'words' | 'decoded'>) {
    this.#lengths = lengths;
    this.origin = origin;
    this.doneTo = origin;
    this.#draft = { words: draft.words, decoded: draft.decoded };
    this.words = draft.words;
  }

  get decoded(): ClientSample {
    return Math.max(this.doneTo.cut, this.#draft.decoded);
  }

  /** A draft may change in any word. */
  get settled(): ClientSample {
    return this.doneTo.cut;
  }

  /** The audio over which the drafts' text has stayed the same. Null while there is no text. */
  get wordless(): Range | null {
    return this.#unchanged;
  }

  /** Takes a job's words for the audio that follows the pieces that are done. */
  setDraft(words: readonly Word[], decoded: ClientSample): void {
    // A word that ended before `settled` would be shown as one that cannot change.
    const open = this.#unheard(words).map((word) => ({ ...word, end: Math.max(word.end, this.settled) }));
    this.#draft = { words: open, decoded };
    this.words = [...this.#done, ...open];
    const text = textOf(this.words);
    if (this.#unchanged?.text === text) this.#unchanged = { ...this.#unchanged, end: decoded };
    else this.#unchanged = text ? { text, start: decoded, end: decoded } : null;
  }

  /** Takes the next piece's words, or null if it could not be decoded. */
  addPiece({ at, overlap }: PieceEnd, replayFrom: ClientSample, heard: readonly Word[] | null): void {
    const inSpeech = overlap > 0;
    if (!heard) this.addGap({ start: this.doneTo.cut, end: at });
    const fresh = this.#unheard(heard ?? []);
    const words = inSpeech ? fresh.slice(0, countBefore(fresh, at)) : fresh;
    this.doneTo = { cut: at, replayFrom, phase: null, anchor: inSpeech ? anchorOf(words, at) : null };
    this.#done = [...this.#done, ...words];
    if (!inSpeech) this.#unchanged = null;
    this.#draft = { words: [], decoded: this.#draft.decoded };
    this.words = this.#done;
  }

  addGap(gap: Range): void {
    this.gaps = withRange(this.gaps, gap);
  }

  /** Cuts at a position in the pieces that are done. Inside one, that is in a pause whose middle is at `between`. */
  cut(at: ClientSample, between: ClientSample = at): Omit<Cut, 'source'> {
    const inside = at < this.doneTo.cut;
    const count = inside ? countBefore(this.#done, between) : this.#done.length;
    const words = this.#done.slice(0, count);
    this.#done = this.#done.slice(count);
    this.words = this.words.slice(count);
    // The turn goes on after a cut in mid-speech, and may have had its last word.
    this.#unchanged &&= { ...this.#unchanged, text: textOf(this.words) };
    return this.#closeAt(inside ? cleanCut(at) : this.doneTo, words);
  }

  /** Cuts with all the words at hand, and names the audio that no finished piece covers. */
  giveUp(at: ClientSample): Omit<Cut, 'source'> {
    const { words } = this;
    this.addGap({ start: this.doneTo.cut, end: at });
    this.doneTo = cleanCut(at);
    this.#draft = { words: [], decoded: at };
    this.#unchanged = null;
    this.words = this.#done = [];
    return this.#closeAt(this.doneTo, words);
  }

  #closeAt(origin: Origin, words: readonly Word[]): Omit<Cut, 'source'> {
    const gaps = clip(this.gaps, this.origin.cut, origin.cut);
    this.gaps = clip(this.gaps, origin.cut, Number.POSITIVE_INFINITY);
    // An overlap may reach back past an endpoint, but a client has let go of the audio before that.
    this.origin = { ...origin, replayFrom: Math.max(origin.replayFrom, this.origin.replayFrom) };
    return { origin: this.origin, words, gaps };
  }

  /** Without the words of the overlap. */
  #unheard(words: readonly Word[]): readonly Word[] {
    return words.slice(countDelivered(words, this.doneTo, this.#lengths));
  }
}
