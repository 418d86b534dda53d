// Transcripts as text, JSON or subtitles.
import type { Final, Span, Word } from '../../client/types.js';
import { runsOf } from '../../dialects/lazy-lists.js';
import { SubtitleWriter, subtitles } from '../../dialects/subtitles.js';
import { spaceBefore, transcriptOf } from '../../protocol/common.js';

export type Format = 'text' | 'json' | 'srt' | 'vtt';

/** A final, or a whole channel of a call or an upload. */
export type Transcript = Pick<Final, 'words' | 'gaps' | 'end' | 'sessionId' | 'model'>;

/** Turns finals into output. Each call returns the text to append. */
interface Formatter {
  add(final: Transcript, channel: number): string;
  end(complete: boolean): string;
}

/** A line of text that has reached this length ends at the next pause. */
const LINE_CHARS = 80;
const PAUSE_SECONDS = 0.6;

const pauseBetween = (last: Word, word: Word): boolean => word.start - last.end >= PAUSE_SECONDS;
const speakerOf = ({ speaker }: Word): string | undefined => (speaker === undefined ? undefined : `Speaker ${speaker}`);

/**
 * One channel's text and subtitles are written as they come. The rest can be put in order only at the end. `channels` is
 * how many are transcribed apart, if they are not mixed. `file` names a recording that shares the output with others.
 */
export function formatterFor(format: Format, channels?: number, file?: string): Formatter {
  if (format === 'json' || (channels ?? 1) > 1) {
    const finals = Array.from({ length: channels ?? 1 }, (): Transcript[] => []);
    return {
      add(final, channel): string {
        finals[channel]?.push(final);
        return '';
      },
      end(complete): string {
        if (format === 'json') return json(finals, complete, channels, file);
        const named = finals.map((own, channel) =>
          wordsOf(own).map((word) => ({ ...word, name: `Channel ${channel}` })),
        );
        return format === 'text' ? dialogue(named) : [...subtitles(format, named)].join('');
      },
    };
  }
  if (format === 'text') return textFormatter();
  const writer = new SubtitleWriter(format);
  return {
    add: (final) => writer.add(final.words.map((word) => ({ ...word, name: speakerOf(word) }))),
    end: () => writer.end(),
  };
}

const wordsOf = (finals: readonly Transcript[]): Word[] => finals.flatMap(({ words }) => words);

function textFormatter(): Formatter {
  let lineChars = 0;
  let last: Word | undefined;
  const append = (word: Word): string => {
    const another = word.speaker !== last?.speaker;
    const breaks = last && (another || (lineChars >= LINE_CHARS && pauseBetween(last, word)));
    const separator = breaks ? '\n' : last ? spaceBefore(word) : '';
    const text = another ? `${speakerOf(word) ?? 'Unknown'}: ${word.text}` : word.text;
    lineChars = breaks ? text.length : lineChars + separator.length + text.length;
    last = word;
    return separator + text;
  };
  return { add: (final) => final.words.map(append).join(''), end: () => (last ? '\n' : '') };
}

/** A line for each turn, in the order in which they began. */
function dialogue(channels: readonly (readonly (Word & { name: string })[])[]): string {
  const turns = channels.flatMap((words) => [...runsOf(words, pauseBetween)]);
  turns.sort(([one], [other]) => one.start - other.start);
  return turns.map((words) => `${words[0].name}: ${transcriptOf(words)}\n`).join('');
}

function json(finals: readonly Transcript[][], complete: boolean, channels?: number, file?: string): string {
  const each = finals.map((own) => ({
    text: transcriptOf(wordsOf(own)),
    session: own.at(-1)?.sessionId,
    gaps: own.flatMap(({ gaps }) => gaps),
    words: wordsOf(own).map(({ text, start, end, confidence, speaker }) => ({ text, start, end, confidence, speaker })),
  }));
  const last = finals[0]?.at(-1);
  const whole = { file, complete, duration: last?.end ?? 0, model: last?.model };
  const transcript = channels === undefined ? { ...whole, ...each[0] } : { ...whole, channels: each };
  // Several recordings make JSON Lines.
  return `${JSON.stringify(transcript, null, file === undefined ? 2 : 0)}\n`;
}

/** The audio of a final that may have lost words. */
export const missingIn = (final: Final): readonly Span[] =>
  final.truncated && final.gaps.length === 0 ? [final] : final.gaps;

export function describeMissing(spans: readonly Span[]): string {
  const named = spans.slice(0, 5).map(({ start, end }) => `${start.toFixed(1)} to ${end.toFixed(1)} s`);
  const rest = spans.length > named.length ? ` and ${spans.length - named.length} more` : '';
  return `the transcript is incomplete: no recognizer heard ${named.join(', ')}${rest}; run it again`;
}
