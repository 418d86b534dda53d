import { AudioError, notLive, piped } from '../format.js';
import { type PcmLayout, SAMPLE_TYPES, type SampleType } from '../samples.js';
import { type Container, type ContainerReader, type Input, isPlaceholder, type Parse } from './reader.js';

const EXTENSIBLE = 0xfffe;
const EXTENSIBLE_FORMAT_BYTES = 40;
const MIN_RATE = 4000;
const MAX_RATE = 384_000;

/** By format tag and bytes to a sample. A depth such as 20 bits lies in the top of its bytes, and needs no entry. */
const TYPES: Record<string, SampleType> = {
  '1/1': SAMPLE_TYPES.uint8,
  '1/2': SAMPLE_TYPES.int16,
  '1/3': SAMPLE_TYPES.int24,
  '1/4': SAMPLE_TYPES.int32,
  '3/4': SAMPLE_TYPES.float32,
  '3/8': SAMPLE_TYPES.float64,
  '6/1': SAMPLE_TYPES.alaw,
  '7/1': SAMPLE_TYPES.mulaw,
};

const broken = (why: string): AudioError => new AudioError('undecodable', `the WAV header ${why}`);

function readFormat(chunk: Buffer, reader: ContainerReader): PcmLayout | undefined {
  if (chunk.length < 16) throw broken('has a format chunk that is too short');
  const extensible = chunk.readUInt16LE(0) === EXTENSIBLE && chunk.length === EXTENSIBLE_FORMAT_BYTES;
  const tag = chunk.readUInt16LE(extensible ? 24 : 0);
  const sampleRate = chunk.readUInt32LE(4);
  const bits = chunk.readUInt16LE(14);
  const type = TYPES[`${tag}/${Math.ceil(bits / 8)}`];
  if (sampleRate < MIN_RATE || sampleRate > MAX_RATE) {
    throw broken(`gives a rate of ${sampleRate} Hz, outside ${MIN_RATE} to ${MAX_RATE}`);
  }
  if (!type) reader.foreign(`WAV format 0x${tag.toString(16)} with ${bits} bits`);
  return type && { type, sampleRate, channels: chunk.readUInt16LE(2) };
}

/** Chunks of odd length should be followed by a zero, but not every writer adds it. */
function* readId(input: Input, afterOddChunk: boolean): Parse<Buffer> {
  const first = yield* input.byte();
  return afterOddChunk && first === 0 ? yield* input.read(4) : Buffer.of(first, ...(yield* input.read(3)));
}

/** Reads up to the first sample, and returns the length of the audio, which is infinite where it is unknown. */
function* readHeader(input: Input, reader: ContainerReader): Parse<number> {
  const kind = (yield* input.read(4)).toString('latin1');
  if (kind !== 'WAVE') throw notLive(kind === 'AVI ' ? 'AVI' : 'a RIFF file that is not WAV');
  let hasFormat = false;
  let longSize = 0;
  for (let size = 0; ; ) {
    const id = (yield* readId(input, size % 2 === 1)).toString('latin1');
    size = (yield* input.read(4)).readUInt32LE();
    if (id === 'data') {
      if (!hasFormat) throw broken('has no format chunk before its audio');
      return size === 0 || isPlaceholder(size) ? longSize || Number.POSITIVE_INFINITY : size;
    }
    if (!/^[ -~]{4}$/.test(id)) throw broken('is damaged: it has no data chunk');
    const start = yield* input.read(Math.min(size, EXTENSIBLE_FORMAT_BYTES));
    yield* input.skip(size - start.length);
    const stated = id === 'ds64' && start.length >= 16 ? Number(start.readBigInt64LE(8)) : 0;
    if (stated > 0 && stated < 2 ** 40) longSize = stated;
    if (id === 'fmt ') {
      const layout = readFormat(start, reader);
      if (layout) reader.openPcm(layout);
      hasFormat = true;
    }
  }
}

function* readAudio(input: Input, reader: ContainerReader, length: number): Parse {
  for (let left = length; left > 0; ) {
    const bytes = yield* input.some(left);
    left -= bytes.length;
    reader.pcm(bytes);
  }
}

/** Reads what follows the audio, and returns after the first four bytes of another WAV file. */
function* readTrailer(input: Input, reader: ContainerReader, dataSize: number, riffEnd: number): Parse {
  for (let size = dataSize; ; ) {
    const bytes = yield* readId(input, size % 2 === 1);
    const id = bytes.toString('latin1');
    if (WAV.magics.includes(id)) return;
    if (/^(LIST|id3 |ID3 )$/.test(id) || (input.position < riffEnd && /^[\w ]{4}$/.test(id))) {
      size = (yield* input.read(4)).readUInt32LE();
      yield* input.skip(size);
    } else if (/^(ID3|TAG|APET)/.test(id)) {
      yield* input.skip(Number.POSITIVE_INFINITY);
    } else {
      // Some live sources write the length of their first buffer, and then go on.
      reader.pcm(bytes);
      yield* readAudio(input, reader, Number.POSITIVE_INFINITY);
    }
  }
}

function* parse(input: Input, reader: ContainerReader): Parse {
  yield* input.skip(4);
  for (;;) {
    reader.state = 'header';
    const riffEnd = (yield* input.read(4)).readUInt32LE() + input.position;
    const size = yield* readHeader(input, reader);
    reader.state = Number.isFinite(size) ? 'partway' : 'whole';
    if (Number.isFinite(size)) reader.promised = { start: input.position, end: input.position + size };
    yield* readAudio(input, reader, size);
    reader.state = 'whole';
    yield* readTrailer(input, reader, size, riffEnd);
  }
}

/** RIFF and RF64. Files may follow one another, as from a recorder that wraps each piece in a header. */
export const WAV: Container = { ...piped('WAV', 'wav'), magics: ['RIFF', 'RF64', 'BW64'], parse };
