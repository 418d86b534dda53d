import type { Final, Span, Word } from '../../client/types.js';
import { SubtitleWriter } from '../../dialects/subtitles.js';
import { transcriptOf } from '../../dialects/words.js';

export type Format = 'text' | 'json' | 'srt' | 'vtt';

/** Turns finals into output. Each call returns the text to append. */
export interface Formatter {
  add(final: Final): string;
  end(complete: boolean): string;
}

/** A line of text that has reached this length ends at the next pause. */
const LINE_CHARS = 80;
const PAUSE_SECONDS = 0.6;

export function formatterFor(format: Format): Formatter {
  if (format === 'text') return textFormatter();
  if (format === 'json') return jsonFormatter();
  const writer = new SubtitleWriter(format);
  return { add: (final) => writer.add(final.words), end: () => writer.end() };
}

function textFormatter(): Formatter {
  let lineChars = 0;
  let lastEnd = 0;
  const append = (word: Word): string => {
    const breaks = lineChars >= LINE_CHARS && word.start - lastEnd >= PAUSE_SECONDS;
    const separator = breaks ? '\n' : lineChars === 0 || word.joined ? '' : ' ';
    lineChars = breaks ? word.text.length : lineChars + separator.length + word.text.length;
    lastEnd = word.end;
    return separator + word.text;
  };
  return { add: (final) => final.words.map(append).join(''), end: () => (lineChars > 0 ? '\n' : '') };
}

function jsonFormatter(): Formatter {
  const words: Word[] = [];
  const gaps: Span[] = [];
  let last: Final | undefined;
  return {
    add(final): string {
      words.push(...final.words);
      gaps.push(...final.gaps);
      last = final;
      return '';
    },
    end(complete): string {
      const transcript = {
        text: transcriptOf(words),
        complete,
        duration: last?.end ?? 0,
        model: last?.model,
        session: last?.sessionId,
        gaps,
        words: words.map(({ text, start, end, confidence }) => ({ text, start, end, confidence })),
      };
      return `${JSON.stringify(transcript, null, 2)}\n`;
    },
  };
}
