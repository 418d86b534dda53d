// The same clips as they would come over different lines.
import { execFileSync } from 'node:child_process';
import type { Query } from '../../../test/support/live.js';
import { mix, noise, SAMPLE_RATE } from '../noise.js';

export interface Line {
  readonly name: string;
  /** Declares what `bytes` gives. */
  readonly query: Query;
  bytes(samples: Int16Array): Buffer;
  /** What a model alone is given, at 16 kHz. */
  heard(samples: Int16Array): Int16Array;
}

const PCM = ['-f', 's16le', '-ar', `${SAMPLE_RATE}`];
const MULAW = ['-f', 'mulaw', '-ar', '8000'];

const bytesOf = ({ buffer }: Int16Array): Buffer => Buffer.from(buffer);
const convert = (input: Buffer, from: string[], to: string[]): Buffer =>
  execFileSync('ffmpeg', ['-v', 'error', ...from, '-i', '-', ...to, '-'], { input });

export const WIDEBAND: Line = { name: '16 kHz', query: {}, bytes: bytesOf, heard: (samples) => samples };

export const TELEPHONE: Line = {
  name: '8 kHz mu-law',
  query: { encoding: 'mulaw', sample_rate: 8000 },
  bytes: (samples) => convert(bytesOf(samples), PCM, MULAW),
  heard: (samples) => new Int16Array(new Uint8Array(convert(TELEPHONE.bytes(samples), MULAW, PCM)).buffer),
};

/** A whole number of the hum's periods, so that one clip follows another with no click. */
const inWholePeriods = (length: number): number => Math.ceil(length / 800) * 800;

export const HUMMING: Line = {
  name: '16 kHz, 20 dB down, under hum at -50 dBFS',
  query: {},
  bytes: (samples) => bytesOf(HUMMING.heard(samples)),
  heard: (samples) => mix(samples, -20, noise('hum60', -50, inWholePeriods(samples.length), samples.length)),
};
