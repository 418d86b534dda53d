import type { OfflineResult } from 'sherpa-onnx-node';
import type { OfflineResult as WireResult } from '../../protocol/sherpa-offline.js';

/** Whole characters. One that begins a word begins with a space. */
export interface ModelToken {
  readonly text: string;
  /** In seconds from the start of the audio, where the model says. */
  readonly start?: number;
  readonly end?: number;
  readonly logProb?: number;
}

export interface ModelOutput {
  readonly tokens: readonly ModelToken[];
  readonly language?: string;
}

/** How sherpa-onnx shows bytes that are not a whole character. */
const LOOSE_BYTES = /(?:\uFFFD|<0x[0-9A-F]{1,2}>)+/;
/** sherpa-onnx drops the space before all punctuation, and so joins these to the word before them, as in "was$250". */
const OPENING_SIGN = /^[\p{S}\p{Ps}\p{Pi}\p{Pd}"¿¡#&@]/u;
/** More than one of a transducer's frames. */
const PAUSE_SECONDS = 0.1;

export const hasWord = (text: string): boolean => /[\p{L}\p{N}]/u.test(text);
export const spokenIn = (tokens: readonly ModelToken[]): ModelToken[] => tokens.filter(({ text }) => hasWord(text));
/** In scripts that have no spaces, each token is a word. */
export const startsWord = (text: string): boolean =>
  /^[\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u.test(text);
export const joinTokens = (tokens: readonly ModelToken[]): string => tokens.map(({ text }) => text).join('');

/**
 * sherpa-onnx's text is whole, but a token may be part of a character. This finds where in the text each token
 * begins, and joins one that begins inside a character to the token before. The tokens given spell the text.
 */
export function modelTokensOf({ text, tokens, timestamps, durations, ys_log_probs }: OfflineResult): ModelToken[] {
  const starts = startsIn(text, tokens);
  const perToken = (list: number[] | undefined): number[] => (list?.length === tokens.length ? list : []);
  const [times, lengths, logProbs] = [perToken(timestamps), perToken(durations), perToken(ys_log_probs)];
  const whole = starts.map(({ index, offset }, i): ModelToken => {
    const last = (starts[i + 1]?.index ?? tokens.length) - 1;
    const [lastStart, lastLength] = [times[last], lengths[last]];
    const lostSpace = offset > 0 && tokens[index]?.startsWith(' ') && OPENING_SIGN.test(text.slice(offset));
    return {
      // What is still broken here is a character that the model itself left unfinished.
      text: (lostSpace ? ' ' : '') + text.slice(offset, starts[i + 1]?.offset).replaceAll('\uFFFD', ''),
      start: times[index],
      end: lastStart === undefined || lastLength === undefined ? undefined : lastStart + lastLength,
      logProb: logProbs[index],
    };
  });
  return whole.filter((token) => token.text !== '').map(withSpaceAfterPause);
}

/** Parakeet's digits have no space of their own, and it sometimes omits one, as in "Hello39". It times the pause there. */
function withSpaceAfterPause(token: ModelToken, index: number, tokens: readonly ModelToken[]): ModelToken {
  const before = tokens[index - 1];
  const joined = /^\d/.test(token.text) && /\p{Ll}$/u.test(before?.text ?? '');
  const paused = (token.start ?? 0) - (before?.end ?? Number.POSITIVE_INFINITY) >= PAUSE_SECONDS;
  return joined && paused ? { ...token, text: ` ${token.text}` } : token;
}

function startsIn(text: string, tokens: readonly string[]): { index: number; offset: number }[] {
  const starts: { index: number; offset: number }[] = [];
  let cursor = 0;
  /** Loose bytes lie after the cursor, and only the next whole character tells how many characters they made. */
  let loose = false;
  for (const [index, token] of tokens.entries()) {
    if (!loose) starts.push({ index, offset: cursor });
    for (const [position, part] of token.split(LOOSE_BYTES).entries()) {
      if (position > 0) loose = true;
      // sherpa-onnx drops some spaces from the text: the first, and those between Chinese characters.
      const sought = loose || text.startsWith(part, cursor) ? part : part.trim();
      const at: number = sought ? text.indexOf(sought, cursor + Number(loose)) : -1;
      if (at < 0) continue;
      if (starts.at(-1)?.index !== index) starts.push({ index, offset: at });
      cursor = at + sought.length;
      loose = false;
    }
  }
  return starts;
}

/** The tokens of audio that follows other audio, `seconds` into it. */
export function continued(before: readonly ModelToken[], tokens: readonly ModelToken[], seconds: number): ModelToken[] {
  const later = (time: number | undefined): number | undefined => (time === undefined ? undefined : time + seconds);
  const needsSpace = before.length > 0 && !startsWord(tokens[0]?.text ?? '');
  const moved = tokens.map((token, i) => ({
    ...token,
    text: i === 0 && needsSpace ? ` ${token.text}` : token.text,
    start: later(token.start),
    end: later(token.end),
  }));
  return [...before, ...moved];
}

/** As the wire has it: a list for each property that every token has. */
export function resultOf({ tokens, language = '' }: ModelOutput): WireResult {
  const column = (read: (token: ModelToken) => number | undefined): number[] => {
    const values = tokens.map(read);
    return values.every((value) => value !== undefined) ? values.map((value) => Math.round(value * 1000) / 1000) : [];
  };
  return {
    text: joinTokens(tokens),
    tokens: tokens.map(({ text }) => text),
    timestamps: column(({ start }) => start),
    durations: column(({ start = 0, end }) => (end === undefined ? undefined : end - start)),
    ys_log_probs: column(({ logProb }) => logProb),
    lang: language,
  };
}
