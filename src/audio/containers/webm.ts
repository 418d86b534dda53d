import { AudioError, MAX_OPUS_PACKET_BYTES, piped } from '../format.js';
import { type Container, type ContainerReader, type Input, isTrailer, type Parse } from './reader.js';

const ID = {
  segment: 0x1853_8067,
  info: 0x1549_a966,
  timestampScale: 0x2a_d7b1,
  tracks: 0x1654_ae6b,
  trackEntry: 0xae,
  trackNumber: 0xd7,
  trackType: 0x83,
  flagDefault: 0x88,
  codecId: 0x86,
  codecPrivate: 0x63a2,
  cluster: 0x1f43_b675,
  clusterTimestamp: 0xe7,
  blockGroup: 0xa0,
  block: 0xa1,
  simpleBlock: 0xa3,
} as const;
/** Their children are read as one flat sequence, so that a recorder's unknown sizes need no special care. */
const PARENTS = new Set<number>([ID.segment, ID.info, ID.tracks, ID.trackEntry, ID.cluster, ID.blockGroup]);
const AUDIO_TRACK = 2;
const MAX_FIELD_BYTES = 512;
const MAX_TRACKS = 128;
const TRAILER_STARTS = Buffer.from('\0TIAL');
const LACING = { none: 0, xiph: 1, fixed: 2 } as const;

/** A track's fields, by their ids. */
type Entry = Map<number, Buffer>;
const FIELDS = new Set<number>([ID.trackNumber, ID.trackType, ID.flagDefault, ID.codecId, ID.codecPrivate]);
const numberOf = (field: Buffer): number => field.reduce((sum, byte) => sum * 256 + byte, 0);
function numberIn(entry: Entry, id: number): number | undefined {
  const field = entry.get(id);
  return field && numberOf(field);
}

/** A fault in the container's structure, after which the next cluster can still be read. */
class BrokenWebm extends AudioError {}

const broken = (why: string): AudioError => new BrokenWebm('undecodable', `the WebM stream ${why}`);
const outOfPlace = (): AudioError => broken('is damaged: an element is out of place');

/** EBML's integer, whose leading zeros give its length. `marker` is the bit that ends them. All ones mean unknown. */
function* readVint(input: Input, first: number): Parse<{ value: number; marker: number; unknown: boolean }> {
  if (first === 0) throw outOfPlace();
  const more = Math.clz32(first) - 24;
  let value = first & (0x7f >> more);
  let unknown = value === 0x7f >> more;
  for (let index = 0; index < more; index++) {
    const byte = yield* input.byte();
    value = value * 256 + byte;
    unknown &&= byte === 0xff;
  }
  return { value, marker: 2 ** (7 * (more + 1)), unknown };
}

/** The length of each packet in a block, from the header that a muxer adds when it packs several together. */
function* readLacing(input: Input, lacing: number, blockEnd: number): Parse<number[]> {
  if (lacing === LACING.none) return [blockEnd - input.position];
  const count = (yield* input.byte()) + 1;
  if (lacing === LACING.fixed) return Array(count).fill((blockEnd - input.position) / count);
  const lengths: number[] = [];
  while (lengths.length < count - 1) {
    let length = 0;
    if (lacing === LACING.xiph) {
      for (let byte = 255; byte === 255; length += byte) byte = yield* input.byte();
    } else {
      const { value, marker } = yield* readVint(input, yield* input.byte());
      const previous = lengths.at(-1);
      length = previous === undefined ? value : previous + value - (marker / 2 - 1);
    }
    lengths.push(length);
  }
  return [...lengths, lengths.reduce((left, length) => left - length, blockEnd - input.position)];
}

const codecOf = (entry: Entry): string =>
  /^[\w/]{0,24}/.exec(entry.get(ID.codecId)?.toString('latin1') ?? '')?.[0] ?? '';

/** One recording: a header, and then clusters of blocks. */
function* parse(input: Input, reader: ContainerReader): Parse {
  const entries: Entry[] = [];
  let chosen: Entry | undefined;
  let opusTrack: number | undefined;
  let [tracksEnd, segmentEnd, clusterEnd] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY, 0];
  let tickSeconds = 0.001;
  let clusterTicks = 0;
  let opened = false;
  let hasBlock = false;

  while (input.position < segmentEnd) {
    try {
      yield* readElement(yield* readId());
    } catch (error) {
      if (!(error instanceof BrokenWebm) || !opened) throw error;
      reader.damaged(error);
      yield* input.find(ID.cluster);
      yield* readVint(input, (yield* input.byte()) || 0xff);
    }
    if (opened && input.position >= clusterEnd) reader.state = 'whole';
  }
  yield* input.skip(Number.POSITIVE_INFINITY);

  function* readId(): Parse<number> {
    const first = yield* input.byte();
    // No element that follows a block starts as a tag or padding does.
    if (reader.state === 'whole' && TRAILER_STARTS.includes(first)) {
      if (!isTrailer(Buffer.of(first, ...(yield* input.read(3))))) throw outOfPlace();
      yield* input.find(ID.cluster);
      reader.damaged(broken('is damaged: a part of it is blank'));
      return ID.cluster;
    }
    if (opened) reader.state = 'partway';
    const { marker, value } = yield* readVint(input, first);
    return marker + value;
  }

  function* readElement(id: number): Parse {
    const { value: size, unknown } = yield* readVint(input, yield* input.byte());
    if (PARENTS.has(id)) {
      yield* enter(id, unknown ? undefined : input.position + size);
    } else if (unknown) {
      throw broken('is damaged: an element has no size');
    } else if (input.position < clusterEnd && input.position + size > clusterEnd) {
      throw broken('is damaged: an element is longer than its cluster');
    } else if (id === ID.simpleBlock || id === ID.block) {
      if (!opened) throw broken('is damaged: a block comes before any cluster');
      yield* readBlock(input.position + size);
    } else if (id === ID.timestampScale && size <= MAX_FIELD_BYTES) {
      tickSeconds = numberOf(yield* input.read(size)) / 1e9;
    } else if (id === ID.clusterTimestamp && size <= MAX_FIELD_BYTES) {
      clusterTicks = numberOf(yield* input.read(size));
    } else if (FIELDS.has(id) && size <= MAX_FIELD_BYTES) {
      const field = yield* input.read(size);
      entries.at(-1)?.set(id, field);
    } else {
      yield* input.skip(size);
    }
    // As early as can be, since megabytes of cover art may stand between the tracks and the first cluster.
    if (input.position >= tracksEnd) chosen ??= chooseAudio();
  }

  function* readBlock(end: number): Parse {
    const isOpus = (yield* readVint(input, yield* input.byte())).value === opusTrack;
    const header = yield* input.read(3);
    // A player begins at the first block of any track.
    if (isOpus || !hasBlock) yield* reader.reach((clusterTicks + header.readInt16BE()) * tickSeconds);
    hasBlock = true;
    if (!isOpus) return yield* input.skip(end - input.position);
    for (const length of yield* readLacing(input, (header.readUInt8(2) >> 1) & 3, end)) {
      if (!Number.isInteger(length) || length < 0 || length > MAX_OPUS_PACKET_BYTES) {
        throw broken('is damaged: a block has an impossible length');
      }
      yield* reader.opus(yield* input.read(length));
    }
  }

  function* enter(id: number, end: number | undefined): Parse {
    if (id === ID.segment) {
      // A muxer that was stopped early may leave a size of zero.
      if (end !== undefined && end > input.position) segmentEnd = end;
    } else if (id === ID.tracks) {
      tracksEnd = end ?? Number.POSITIVE_INFINITY;
    } else if (id === ID.trackEntry) {
      if (entries.push(new Map()) > MAX_TRACKS) throw broken(`has more than ${MAX_TRACKS} tracks`);
    } else if (id === ID.cluster) {
      clusterEnd = end ?? 0;
      if (!opened) yield* open();
    }
  }

  /** The track that a player would choose. One that does not say otherwise is a default track. */
  function chooseAudio(): Entry {
    const all = entries.filter((entry) => numberIn(entry, ID.trackType) === AUDIO_TRACK);
    const audio = all.find((entry) => numberIn(entry, ID.flagDefault) !== 0) ?? all[0];
    if (!audio) throw broken('has no audio track in its header');
    reader.audioTracks = all.length;
    if (codecOf(audio) !== 'A_OPUS') reader.foreign(`WebM with ${codecOf(audio)}`);
    return audio;
  }

  function* open(): Parse {
    chosen ??= chooseAudio();
    opened = true;
    reader.state = 'partway';
    if (Number.isFinite(segmentEnd)) reader.promised = { start: input.position, end: segmentEnd };
    if (codecOf(chosen) !== 'A_OPUS') return;
    opusTrack = numberIn(chosen, ID.trackNumber);
    yield* reader.openOpus(chosen.get(ID.codecPrivate) ?? Buffer.alloc(0));
  }
}

/** WebM and Matroska (RFC 9559). A recording opens with the EBML element, its size, and a first child that is a version. */
export const WEBM: Container = {
  ...piped('WebM', 'matroska'),
  magics: ['\x1aE\xdf\xa3'],
  parse,
  // biome-ignore lint/suspicious/noControlCharactersInRegex: a header is bytes.
  opening: /\x1aE\xdf\xa3.{1,8}?B[\x86\xf7]\x81\x01/s,
};
