import type { JobWord } from '../../contract/job.js';
import type { OfflineResult } from '../../protocol/sherpa-offline.js';
import { decodedTokens, PARTIAL_CHARACTER, type SpellingOptions } from './leg-text.js';
import { lowerCase, SPOKEN, type SpeltWord, spell, type TextUnit } from './spelling.js';

/** How long a token is taken to last, when the model gives only its start. */
const TOKEN_SECONDS = 0.24;

interface TimedUnit extends TextUnit {
  readonly end: number;
}

/** The words of an offline result, for a job of this many samples. */
export function jobWords(result: OfflineResult, length: number, options: SpellingOptions): JobWord[] {
  const text = result.text.replaceAll(PARTIAL_CHARACTER, '').replace(/\s+/g, ' ').trim();
  const units = timedTokens(result, text, length, options.sampleRate) ?? spreadCharacters(text, length);
  const lowering = options.capitalsOnly(text);
  const spelt: SpeltWord[] = [];
  spell(units, 0, spelt, (word) => (lowering ? lowerCase(word, options.language) : word));

  return spelt.map(({ text, firstToken: start, firstUnit, confidence, joined }, index) => {
    const next = spelt[index + 1];
    // The time of punctuation runs on into the silence after it.
    const last = units.slice(firstUnit, next?.firstUnit).findLast((unit) => SPOKEN.test(unit.text));
    const end = Math.max(start, Math.min(last?.end ?? start, next?.firstToken ?? length));
    return { text, start, end, confidence, joined };
  });
}

/** The language that the model found. SenseVoice writes it as `<|en|>`. */
export function foundLanguage({ lang }: OfflineResult): string | undefined {
  return /^(?:<\|)?([a-z]{2,3}(?:-\w+)?)(?:\|>)?$/i.exec(lang ?? '')?.[1];
}

function timedTokens(result: OfflineResult, text: string, length: number, sampleRate: number): TimedUnit[] | undefined {
  const { timestamps = [], durations = [], ys_log_probs: probabilities = [] } = result;
  const tokens = decodedTokens(result, text);
  if (!tokens || tokens.length !== timestamps.length) return undefined;
  let at = 0;
  return tokens.map((token, index) => {
    at = Math.max(at, Math.min(Math.round((timestamps[index] ?? 0) * sampleRate), length - 1));
    const end = at + Math.round((durations[index] || TOKEN_SECONDS) * sampleRate);
    return { text: token, at, end, logProbability: Math.min(0, probabilities[index] ?? 0) };
  });
}

/** With no times to go by, each character gets an equal part of the job. */
function spreadCharacters(text: string, length: number): TimedUnit[] {
  const characters = [...text];
  const position = (index: number): number => Math.floor((index * length) / characters.length);
  const spread = characters.map((text, index) => ({
    text,
    at: position(index),
    end: position(index + 1),
    logProbability: 0,
  }));
  return [{ text: ' ', at: 0, end: 0, logProbability: 0 }, ...spread];
}
