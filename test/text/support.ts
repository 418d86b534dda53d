import { transcriptOf } from '../../src/protocol/common.js';
import type { ForcedOptions, TextOptions } from '../../src/protocol/text-options.js';
import { BEGINNING } from '../../src/session/checkpoint.js';
import type { Checkpoint, Final, Interim, Word } from '../../src/session/events.js';
import { textSettings } from '../../src/text/settings.js';
import { TextStage } from '../../src/text/stage.js';

export const WORD_SAMPLES = 100;

/** The model is sure of each word, unless it is given as "lift~40", with its confidence in percent. */
export const spoken = (text: string, from = 0) =>
  text
    .split(' ')
    .filter(Boolean)
    .map((word, index) => {
      const start = (from + index) * WORD_SAMPLES;
      const [spelt, percent = 90] = word.split('~');
      return { text: spelt, start, end: start + 80, confidence: Number(percent) / 100, joined: false } as Word;
    });

const rangeOf = (words: readonly Word[]) => ({ start: words[0]?.start ?? 0, end: words.at(-1)?.end ?? 0 });

export const finalOf = (words: readonly Word[], cause: Final['cause'], rest: Partial<Final> = {}) =>
  ({
    type: 'final',
    ...rangeOf(words),
    words,
    cause,
    speechFinal: cause !== 'length',
    truncated: false,
    gaps: [],
    source: 'stream',
    language: undefined,
    checkpoint: BEGINNING,
    timing: null,
    ...rest,
  }) as Final;

export const interimOf = (words: readonly Word[], settled = 0) =>
  ({ type: 'interim', ...rangeOf(words), words, settled }) as Interim;

interface Setting {
  forced?: ForcedOptions;
  language?: string;
  live?: boolean;
  resume?: Checkpoint | null;
  channels?: number;
}

export const stageFor = (
  options: TextOptions,
  { forced = {}, language, live = true, resume = null, channels }: Setting = {},
) => new TextStage(textSettings(options, forced, language), live, resume, channels);

export const wordsFrom = (stage: TextStage, event: Final | Interim) =>
  stage.take(event, true).flatMap((told) => ('words' in told ? told.words : []));

/** The text of a stream that says this much and is closed. */
export const written = (text: string, options: TextOptions, setting?: Setting) =>
  transcriptOf(wordsFrom(stageFor(options, setting), finalOf(spoken(text), 'close')));
