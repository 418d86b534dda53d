import type { SherpaResult } from '../../src/protocol/sherpa.js';
import { RATE, type Scenario, type SpokenWord } from './scenario.js';

/** What the model writes for a word that it heard only the end of. */
const GARBLED = 'uh';
/** Beam search has second thoughts about a word this old, which has usually been delivered by then. */
const RESPELT_AFTER = 3 * RATE;
const SPLIT_AFTER = 20 * RATE;
export const RESPELLING = 'x';

interface Token {
  text: string;
  time: number;
  /** Until this has been decoded, beam search prefers another word. */
  doubtedUntil?: number;
}

/** One stream of a recognizer that has the real ones' habits. It writes a word only if it heard that word unbroken. */
export class Model {
  /** The client position of each sample that it has been given, or -1 for a zero. */
  readonly heard: number[] = [];
  readonly #scenario: Scenario;
  readonly #shift: number;
  readonly #tokens: Token[] = [];
  /** Where, on each clock, the unbroken run that it is hearing began. */
  #run = { client: -1, leg: 0 };
  #next = 0;

  constructor(scenario: Scenario) {
    this.#scenario = scenario;
    this.#shift = scenario.random.int(-scenario.model.jitter, scenario.model.jitter);
  }

  hear(samples: Iterable<number>) {
    const { words } = this.#scenario.speech;
    for (const value of samples) {
      const client = value - 1;
      const leg = this.heard.length;
      if (client < 0 || this.heard[leg - 1] !== client - 1 || client === 0) this.#run = { client, leg };
      this.heard.push(client);
      while (this.#next < words.length && words[this.#next].end <= client) this.#next++;
      const word = words[this.#next];
      if (word && client >= word.start) this.#listen(word, client, leg);
    }
  }

  /** The message for `decoded` samples, as this flavour of server would send it. */
  result(decoded: number): SherpaResult {
    const { model } = this.#scenario;
    const written = this.#tokens.filter(({ time }) => time < decoded);
    const revised = model.revises && !model.chinese ? revise(written, decoded) : written;
    const tokens = revised.map(({ text }) => (model.capitals && !text.startsWith('<') ? text.toUpperCase() : text));
    const text = (model.chinese ? Buffer.concat(tokens.map(bytesOf)).toString() : tokens.join('')).trim();
    if (model.flavour === 'python') return { text, segment: 0 };
    const timestamps = revised.map(({ time }) => time / RATE);
    // An unknown token is dropped from `tokens` alone.
    if (model.extraTimestamps) timestamps.unshift(0);
    const ys_probs = model.givesProbabilities ? tokens.map(() => -0.1) : undefined;
    return { text, tokens, timestamps, ys_probs, segment: 0, start_time: 0, is_final: false, is_eof: false };
  }

  #listen(word: SpokenWord, client: number, leg: number) {
    const { model } = this.#scenario;
    const whole = this.#run.client <= word.start && leg - (client - word.start) >= model.coldStart;
    const time = leg + word.lag + this.#shift;
    const split = word.spelling === 'pieces' || word.spelling === 'loneSpace';
    const head = word.spelling === 'pieces' ? word.text.slice(0, 3) : '';
    if (whole && split && client === word.start + Math.floor((word.end - word.start) * 0.4)) {
      this.#write({ text: ` ${head}`, time });
    }
    if (client !== word.end - 1) return;

    const doubtedUntil = leg + model.timing.tail;
    if (!whole) this.#write({ text: model.chinese ? '呃' : ` ${GARBLED}`, time });
    else if (split) this.#write({ text: word.text.slice(head.length), time, doubtedUntil });
    else if (word.spelling === 'whole') this.#write({ text: model.chinese ? word.text : ` ${word.text}`, time });
    else
      for (const byte of Buffer.from(word.text)) this.#write({ text: `<0x${byte.toString(16).toUpperCase()}>`, time });
    if (word.fullStop) this.#write({ text: model.chinese ? '。' : '.', time: time + model.timing.chunk });
  }

  #write(token: Token) {
    const last = this.#tokens.at(-1);
    // Punctuation that is still to come is written in time for the next word.
    if (last && /^[.。]$/.test(last.text))
      last.time = Math.max(Math.min(last.time, token.time), this.#tokens.at(-2)?.time ?? 0);
    this.#tokens.push({ ...token, time: Math.max(token.time, last?.time ?? 0) });
  }
}

/** Changes the newest word, the spelling of older ones, and in the end their number. */
function revise(tokens: Token[], decoded: number): Token[] {
  const revised = tokens.map((token, index) => {
    if (decoded < (token.doubtedUntil ?? 0)) return { ...token, text: 'q' };
    const respelt = index % 5 === 0 && /^ \w/.test(token.text) && decoded - token.time > RESPELT_AFTER;
    return respelt ? { ...token, text: ` ${RESPELLING}${token.text.slice(1)}` } : token;
  });
  const [first] = tokens;
  return first && decoded - first.time > SPLIT_AFTER ? [{ text: ' a', time: first.time }, ...revised] : revised;
}

function bytesOf(token: string) {
  return token.startsWith('<0x') ? Buffer.from(token.slice(3, 5), 'hex') : Buffer.from(token);
}
