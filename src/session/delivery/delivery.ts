// Turns cuts into finals, and the open words into interims.
//
// Each cut becomes a segment, which passes through the session's revisers in order before it is sent. A reviser may
// rewrite a segment, join it to the next, or keep it waiting. The events between finals pass through them too, and so
// keep their place. Checkpoints follow what has been sent, so a client that resumes loses nothing that a reviser held.
import type { ClientSample, WallMs } from '../../contract/clocks.js';
import { BEGINNING } from '../checkpoint.js';
import type { Checkpoint, Range, Word } from '../events.js';
import { speechIn } from '../offline/speech.js';
import { clamp, clip, fitted, totalLength } from '../ranges.js';
import type { OpenText, RecognitionContext } from '../recognition/recognition.js';
import type { MadeCut, Outgoing, Reviser, Segment } from './reviser.js';

export class Delivery {
  readonly #context: RecognitionContext;
  readonly #revisers: readonly Reviser[];
  /** The position of the last cut that was made. */
  #cut: ClientSample;
  /** The checkpoint of the last cut that was sent. */
  #checkpoint: Checkpoint;
  #lastWordEnd: ClientSample | null = null;
  /** The open words that the last interim was made from, and all the words that it showed. */
  #shownOpen: readonly Word[] | null = null;
  #shown: readonly Word[] = [];

  constructor(context: RecognitionContext, revisers: readonly Reviser[]) {
    this.#context = context;
    this.#revisers = revisers;
    this.#checkpoint = context.options.resume ?? BEGINNING;
    this.#cut = this.#checkpoint.cut;
  }

  /** A final is waiting for a reviser's backend. */
  get busy(): boolean {
    return this.#revisers.some(({ busy }) => busy);
  }

  /** It needs no audio before this. */
  get keepFrom(): ClientSample {
    return this.#revisers.reduce((least, { keepFrom = Infinity }) => Math.min(least, keepFrom), Infinity);
  }

  get dueAt(): WallMs {
    let dueAt = Infinity;
    for (const reviser of this.#revisers) {
      dueAt = Math.min(dueAt, reviser.dueAt);
      if (reviser.busy) break;
    }
    return dueAt;
  }

  /** The length of all gaps before a position, since the session first began. `uncut` are the recognition's own. */
  gapSamplesBefore(position: ClientSample, uncut: readonly Range[]): number {
    const unsent = this.#revisers.flatMap(({ held }) => held).flatMap(({ gaps }) => gaps);
    return this.#checkpoint.gapSamples + totalLength(unsent) + totalLength(clip(uncut, this.#cut, position));
  }

  /** Takes the next cut, in which no word ends after `soundEnd`, and gives the segment that it made of it. */
  add(cut: MadeCut, soundEnd: ClientSample, now: WallMs): Segment {
    const [start, end] = [this.#cut, cut.origin.cut];
    const words = this.#fit(cut.words, clamp(soundEnd, start, end));
    const segment: Segment = { ...cut, type: 'segment', start, words, sound: speechIn(this.#context, { start, end }) };
    this.#cut = end;
    this.#shownOpen = null;
    this.send([segment], now);
    return segment;
  }

  /** Takes these, and sends all that the revisers are done with. `impatient`: no backend is waited for. */
  send(added: readonly Outgoing[], now: WallMs, impatient = false): void {
    let items = added;
    for (const reviser of this.#revisers) {
      items = reviser.revise(items, now, impatient);
      // The revisers after this one may be holding words for the very segment that it is working on.
      if (reviser.busy && items.length === 0) return;
    }
    for (const item of items) {
      if (item.type === 'segment') this.#sendFinal(item);
      else if (item.type !== 'utteranceEnd') this.#context.report(item);
      else this.#context.report({ ...item, lastWordEnd: this.#lastWordEnd ?? item.lastWordEnd });
    }
  }

  /** Sends an interim, if the unsent words with the open ones after them are not what the client was last shown. */
  show({ words: open, decoded, settled: settledTo }: OpenText): void {
    if (open === this.#shownOpen || this.busy) return;
    this.#shownOpen = open;
    const words: Word[] = [];
    let settled: number | undefined;
    for (const { held, rewrites } of this.#revisers.toReversed()) {
      if (rewrites) settled ??= words.length;
      for (const segment of held) words.push(...segment.words);
    }
    // The newest word may still be growing.
    settled ??= words.length + open.findLastIndex(({ end }, index) => end < settledTo && index < open.length - 1) + 1;
    words.push(...this.#fit(open, decoded));

    const shown = this.#shown;
    if (words.length === shown.length && words.every(({ text }, index) => text === shown[index]?.text)) return;
    this.#shown = words;
    this.#context.report({ type: 'interim', start: this.#checkpoint.cut, end: decoded, words, settled });
  }

  close(): void {
    for (const reviser of this.#revisers) reviser.close?.();
  }

  /** No word begins before the first sound. */
  #fit(words: readonly Word[], end: ClientSample): Word[] {
    const { first } = this.#context.turn.sounds;
    return fitted(words, { start: first < end ? first : this.#cut, end });
  }

  #sendFinal({ origin, endsTurn, sound, ...segment }: Segment): void {
    const { words, gaps, cause } = segment;
    const { language } = this.#context;
    const spoke = words.length > 0 || this.#checkpoint.turnOpen;
    const speechFinal = cause === 'finalize' || (endsTurn && spoke);
    this.#checkpoint = {
      cut: origin.cut,
      replayFrom: origin.replayFrom,
      phase: origin.phase,
      anchor: origin.anchor,
      ...(origin.nextWord && { nextWord: origin.nextWord }),
      turnOpen: spoke && !speechFinal,
      gapSamples: this.#checkpoint.gapSamples + totalLength(gaps),
      ...(language.found && { language: language.found }),
    };
    this.#lastWordEnd = words.at(-1)?.end ?? this.#lastWordEnd;
    this.#shown = [];
    this.#context.report({
      ...segment,
      type: 'final',
      end: origin.cut,
      // An endpoint after a sound that held no word ends no turn.
      cause: cause === 'endpoint' && !spoke ? 'silence' : cause,
      speechFinal,
      language: language.likeliest,
      checkpoint: this.#checkpoint,
    });
  }
}
