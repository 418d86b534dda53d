import { readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LiveDecoder } from '../../src/audio/decoder.js';
import type { DeclaredFormat } from '../../src/audio/format.js';
import { Resampler } from '../../src/audio/resampler.js';

export const fixture = (name: string) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));

export const bytesOf = (samples: Int16Array | Float32Array | Float64Array) =>
  Buffer.from(samples.buffer, samples.byteOffset, samples.byteLength);

export const join = (blocks: Int16Array[]) =>
  new Int16Array(Uint8Array.from(Buffer.concat(blocks.map(bytesOf))).buffer);

/** Quicker than `toEqual` on long audio, and its failure does not print the samples. */
export const same = (a: Int16Array, b: Int16Array) => bytesOf(a).equals(bytesOf(b));

/** Cuts bytes into frames of these sizes, in turn. */
export function split(bytes: Uint8Array, sizes: number[]) {
  const frames: Uint8Array[] = [];
  for (let at = 0; at < bytes.length; at += frames.at(-1).length) {
    frames.push(bytes.subarray(at, at + sizes[frames.length % sizes.length]));
  }
  return frames;
}

/** Feeds a live decoder as the edge does: each frame's memory is reused once its turn is over. */
export async function decodeLive(frames: Uint8Array[], declared: DeclaredFormat = {}, rate = 16_000) {
  const blocks: Int16Array[] = [];
  const decoder = new LiveDecoder(declared, rate, (samples) => blocks.push(samples.slice()));
  try {
    for (const frame of frames) {
      for (let taken = 0; ; await nextTurn()) {
        const copy = Uint8Array.from(frame.subarray(taken, taken + 70_000));
        taken += decoder.push(copy);
        copy.fill(0xaa);
        if (taken === frame.length) break;
      }
    }
    decoder.end();
    return {
      samples: join(blocks),
      whole: !decoder.flaws.brokenOff && decoder.flaws.missingShare === 0,
      channels: decoder.channels,
      isContainer: decoder.isContainer,
    };
  } finally {
    decoder.close();
  }
}

export function resample(samples: Int16Array, from: number, to: number) {
  const blocks: Int16Array[] = [];
  const resampler = new Resampler(from, to, (block) => blocks.push(block.slice()));
  resampler.push(samples);
  resampler.flush();
  return join(blocks);
}

export const tone = (hz: number, rate: number, seconds: number, amplitude = 10_000) =>
  Int16Array.from({ length: rate * seconds }, (_, at) =>
    Math.round(amplitude * Math.sin((2 * Math.PI * hz * at) / rate)),
  );

/** 1 for the same wave at the same time, at any loudness. */
export function likeness(a: Int16Array, b: Int16Array) {
  let [ab, aa, bb] = [0, 0, 0];
  for (let at = 0; at < Math.min(a.length, b.length); at++) {
    ab += a[at] * b[at];
    aa += a[at] ** 2;
    bb += b[at] ** 2;
  }
  return ab / Math.sqrt(aa * bb);
}

export function chunk(id: string, body: Uint8Array, size = body.length) {
  const header = Buffer.alloc(8, id);
  header.writeUInt32LE(size, 4);
  return Buffer.concat([header, body, Buffer.alloc(body.length % 2)]);
}

export function formatChunk({ tag = 1, bits = 16, channels = 1, rate = 16_000, extensible = false } = {}) {
  const body = Buffer.alloc(extensible ? 40 : 16);
  body.writeUInt16LE(extensible ? 0xfffe : tag, 0);
  body.writeUInt16LE(channels, 2);
  body.writeUInt32LE(rate, 4);
  body.writeUInt32LE((rate * channels * bits) / 8, 8);
  body.writeUInt16LE((channels * bits) / 8, 12);
  body.writeUInt16LE(bits, 14);
  if (extensible) body.writeUInt16LE(tag, 24);
  return chunk('fmt ', body);
}

export const riff = (...chunks: Uint8Array[]) => chunk('RIFF', Buffer.concat([Buffer.from('WAVE'), ...chunks]));
