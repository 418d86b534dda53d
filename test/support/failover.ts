import type { Gateway } from './gateway.js';
import { type Live, transcript } from './live.js';
import { until } from './processes.js';
import { clip, SAMPLE_RATE } from './speech.js';

export const NO_PAUSE = clip('no-pause');

/** What the gateway last logged about each backend of a pool, by address. */
export function healthOf(gateway: Gateway, pool: string) {
  const lines = gateway.logs.filter((line) => line.pool === pool && String(line.msg).startsWith('backend is'));
  return Object.fromEntries(lines.map(({ backend, msg }) => [backend, String(msg).split(' ').at(-1)]));
}

export function allHealthy(gateway: Gateway, pool: string, backends: { url: string }[]) {
  return until('healthy backends', () => backends.every(({ url }) => healthOf(gateway, pool)[url] === 'healthy'));
}

/**
 * Plays no-pause.wav on many streams, each ahead of the last, so that a fault finds each at another moment.
 * `strike` runs while all are in mid-speech. Gives the streams once they have closed cleanly.
 */
export async function speakThrough(
  gateway: Gateway,
  { model, streams, speed }: { model: string; streams: number; speed: number },
  strike: () => unknown,
) {
  const byteAt = (seconds: number) => 2 * Math.round(seconds * SAMPLE_RATE);
  const calls: Live[] = [];
  for (let index = 0; index < streams; index++) calls.push(await gateway.connect({ model, interim_results: true }));
  const startOf = (index: number) => 2 + (13.3 * index) / streams;
  for (const [index, live] of calls.entries()) live.send(NO_PAUSE.pcm.subarray(0, byteAt(startOf(index))));
  await until('first words', () => calls.every(({ results }) => results.some(transcript)));

  const playing = calls.map((live, index) => live.play(NO_PAUSE.pcm.subarray(byteAt(startOf(index))), speed));
  await strike();
  await Promise.all(calls.map((live, index) => playing[index]?.then(() => live.finish())));
  return calls;
}
