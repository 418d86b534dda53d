// Parsers for the values of flags.
import { InvalidArgumentError, Option } from 'commander';

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800, y: 31_536_000 };

/** Past this, no date can name the expiry. */
const MAX_TTL_SECONDS = 8e12;

export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

/** As `repeated`, but one value may also hold several, between commas or spaces. */
export const list = (text: string, earlier: string[] = []): string[] => [...earlier, ...text.trim().split(/[\s,]+/)];

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

/** It takes a pod's CPU request as Kubernetes writes it. */
export function coresOption(): Option {
  const about = 'cores that the engine may keep busy, such as 2, 1.5 or 500m (default: its share of the machine)';
  return new Option('--cores <count>', about).argParser((text) => {
    const cores = Number.parseFloat(text) / (text.endsWith('m') ? 1000 : 1);
    if (/^\d*\.?\d+m?$/.test(text) && cores > 0) return cores;
    throw new InvalidArgumentError('Give a number above 0, such as 2, 1.5 or 500m.');
  });
}

export function sampleRate(text: string): number {
  if (/^\d+00$/.test(text) && Number(text) >= 8000 && Number(text) <= 48_000) return Number(text);
  throw new InvalidArgumentError('Give a rate in Hz from 8000 to 48000, such as 16000.');
}

export function parseTtl(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?) ?([a-z])?$/.exec(text) ?? [];
  const seconds = Math.round(Number(amount) * (UNIT_SECONDS[unit] ?? Number.NaN));
  if (seconds > 0 && seconds <= MAX_TTL_SECONDS) return seconds;
  throw new InvalidArgumentError('Write a duration such as 90s, 15m, 12h, 30d or 1y.');
}
