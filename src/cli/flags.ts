import { InvalidArgumentError, Option } from 'commander';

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
