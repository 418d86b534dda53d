import type { Final, Span, Word } from '../../client/types.js';
import { SubtitleWriter, subtitles } from '../../dialects/subtitles.js';
import { spaceBefore, transcriptOf } from '../../protocol/common.js';

export type Format = 'text' | 'json' | 'srt' | 'vtt';

/** What is written of a final, or of a whole channel of an upload. */
export type Transcript = Pick<Final, 'words' | 'gaps' | 'end' | 'sessionId' | 'model'>;

/** Turns finals into output. Each call returns the text to append. */
export interface Formatter {
  add(final: Transcript, channel: number): string;
  end(complete: boolean): string;
}

interface Layout {
  /** How many channels are transcribed apart. Undefined when they are mixed. */
  readonly channels: number | undefined;
  /** The recording's name, when it shares the output with others. */
  readonly file: string | undefined;
}

/** All of one channel's finals. */
interface Channel {
  readonly words: Word[];
  readonly gaps: Span[];
  last?: Transcript;
}

/** A line of text that has reached this length ends at the next pause. */
const LINE_CHARS = 80;
const PAUSE_SECONDS = 0.6;

const nameOf = (channel: number): string => `Channel ${channel}`;
const speakerOf = ({ speaker }: Word): string | undefined => (speaker === undefined ? undefined : `Speaker ${speaker}`);

export function formatterFor(format: Format, layout: Layout): Formatter {
  const { channels = 1, file } = layout;
  if (format === 'json') return atTheEnd(channels, (all, complete) => json(all, complete, layout));
  if (format === 'text') return headed(channels > 1 ? atTheEnd(channels, dialogue) : textFormatter(), file);
  if (channels > 1) {
    const named = ({ words }: Channel, channel: number): Word[] =>
      words.map((word) => ({ ...word, name: nameOf(channel) }));
    return atTheEnd(channels, (all) => [...subtitles(format, all.map(named))].join(''));
  }
  const writer = new SubtitleWriter(format);
  return {
    add: (final) => writer.add(final.words.map((word) => ({ ...word, name: speakerOf(word) }))),
    end: () => writer.end(),
  };
}

/** Puts the file's name above its text, as `head` does. */
function headed(formatter: Formatter, file: string | undefined): Formatter {
  const headings = file === undefined ? [] : [`==> ${file} <==\n`];
  return {
    add: (final, channel) => (headings.pop() ?? '') + formatter.add(final, channel),
    end: (complete) => (headings.pop() ?? '') + formatter.end(complete),
  };
}

function textFormatter(): Formatter {
  let lineChars = 0;
  let lastEnd = 0;
  let speaker: string | undefined;
  const append = (word: Word): string => {
    const another = speakerOf(word) !== speaker;
    const breaks = lineChars > 0 && (another || (lineChars >= LINE_CHARS && word.start - lastEnd >= PAUSE_SECONDS));
    const separator = breaks ? '\n' : lineChars === 0 ? '' : spaceBefore(word);
    speaker = speakerOf(word);
    const text = another ? `${speaker ?? 'Unknown'}: ${word.text}` : word.text;
    lineChars = breaks ? text.length : lineChars + separator.length + text.length;
    lastEnd = word.end;
    return separator + text;
  };
  return { add: (final) => final.words.map(append).join(''), end: () => (lineChars > 0 ? '\n' : '') };
}

function atTheEnd(count: number, render: (channels: Channel[], complete: boolean) => string): Formatter {
  const channels = Array.from({ length: count }, (): Channel => ({ words: [], gaps: [] }));
  return {
    add(final, index): string {
      const channel = channels[index] as Channel;
      channel.words.push(...final.words);
      channel.gaps.push(...final.gaps);
      channel.last = final;
      return '';
    },
    end: (complete) => render(channels, complete),
  };
}

/** A line for each turn, in the order in which they began. */
function dialogue(channels: readonly Channel[]): string {
  const turns: { channel: number; start: number; words: Word[] }[] = [];
  for (const [channel, { words }] of channels.entries()) {
    for (const [index, word] of words.entries()) {
      const paused = word.start - (words[index - 1]?.end ?? Number.NEGATIVE_INFINITY) >= PAUSE_SECONDS;
      if (paused) turns.push({ channel, start: word.start, words: [] });
      turns.at(-1)?.words.push(word);
    }
  }
  turns.sort((a, b) => a.start - b.start);
  return turns.map(({ channel, words }) => `${nameOf(channel)}: ${transcriptOf(words)}\n`).join('');
}

function json(channels: readonly Channel[], complete: boolean, layout: Layout): string {
  const each = channels.map(({ words, gaps, last }) => ({
    text: transcriptOf(words),
    session: last?.sessionId,
    gaps,
    words: words.map(({ text, start, end, confidence, speaker }) => ({ text, start, end, confidence, speaker })),
  }));
  const { file } = layout;
  const whole = { file, complete, duration: channels[0]?.last?.end ?? 0, model: channels[0]?.last?.model };
  const transcript = layout.channels === undefined ? { ...whole, ...each[0] } : { ...whole, channels: each };
  // Several recordings make JSON Lines.
  return `${JSON.stringify(transcript, null, file === undefined ? 2 : 0)}\n`;
}
