import { AudioError, MAX_OPUS_PACKET_BYTES, OPUS_CLOCK_RATE, piped } from '../format.js';
import { type Container, type ContainerReader, type Input, isTrailer, type Parse } from './reader.js';

const CAPTURE_PATTERN = Buffer.from('OggS');
const HEADER_BYTES = 27;
const CONTINUED = 1;
const FIRST_PAGE = 2;
const LAST_PAGE = 4;
/** A segment of this length means that its packet goes on. */
const FULL_SEGMENT = 255;
const VIDEO_HEADER = /^(.theora|OVP80)/s;

// Ogg's CRC-32 is the unreflected one, so zlib's will not do.
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = crc < 0 ? (crc << 1) ^ 0x04c1_1db7 : crc << 1;
  return crc;
});

function updateCrc(crc: number, bytes: Uint8Array): number {
  let value = crc;
  for (const byte of bytes) value = (value << 8) ^ (CRC_TABLE[(value >>> 24) ^ byte] as number);
  return value;
}

const broken = (why: string): AudioError => new AudioError('undecodable', `the Ogg stream ${why}`);

/** One Opus stream, whose segments are joined into packets. */
interface OpusStream {
  readonly serial: number;
  packets: number;
  /** Of the current packet. Undefined if it is of no use, and is being skipped. */
  segments: Buffer[] | undefined;
}

function* addSegment(opus: OpusStream, reader: ContainerReader, segment: Buffer, end: number | undefined): Parse {
  // The second packet holds tags, perhaps with megabytes of cover art.
  const segments = opus.packets === 1 ? undefined : opus.segments;
  if (segments && segments.push(segment) * FULL_SEGMENT > MAX_OPUS_PACKET_BYTES) {
    throw broken('has a packet that is too long');
  }
  if (segment.length === FULL_SEGMENT) return;
  opus.segments = [];
  if (opus.packets++ === 0) yield* reader.openOpus(Buffer.concat(segments ?? []));
  else if (segments) yield* reader.opus(Buffer.concat(segments), end);
}

function* parse(input: Input, reader: ContainerReader): Parse {
  let opus: OpusStream | undefined;
  // Streams that play together all open before any has a second page. One that opens later is the next in a chain.
  let opening = false;
  for (let flags = 0; ; ) {
    const start = yield* input.read(CAPTURE_PATTERN.length);
    // Tagging tools append tags to any file, though Ogg has no place for them.
    if (!start.equals(CAPTURE_PATTERN) && !(flags & LAST_PAGE) && !isTrailer(start)) {
      reader.damaged(broken('is damaged: a page is out of place'));
    }
    yield* input.find(CAPTURE_PATTERN.readUInt32BE(), start.readUInt32BE());
    if (reader.state === 'whole') reader.state = 'partway';
    const header = Buffer.concat([CAPTURE_PATTERN, yield* input.read(HEADER_BYTES - CAPTURE_PATTERN.length)]);
    flags = header.readUInt8(5);
    const serial = header.readUInt32LE(14);
    // Where the page's last whole packet ends, or -1 if it has none.
    const granule = Number(header.readBigInt64LE(6));
    const end = flags & LAST_PAGE && granule >= 0 ? granule : undefined;
    const checksum = header.readInt32LE(22);
    const lengths = yield* input.read(header.readUInt8(26));
    let crc = updateCrc(updateCrc(0, header.fill(0, 22, 26)), lengths);

    if (flags & FIRST_PAGE) {
      if (!opening) opus = undefined;
      opening = true;
    } else if (opening) {
      if (!opus) reader.foreign('Ogg without Opus');
      opening = false;
      reader.state = 'partway';
    } else if (reader.state === 'header') {
      throw broken('lacks its header: start a new recording for each connection');
    }

    if (serial === opus?.serial && !(flags & CONTINUED)) opus.segments = [];
    // A relay may join a listener in mid-stream, straight after the headers, and the packet's start is then lost.
    else if (serial === opus?.serial && opus.segments?.length === 0) opus.segments = undefined;
    for (const length of lengths) {
      const segment = yield* input.read(length);
      crc = updateCrc(crc, segment);
      const codec = opening ? segment.toString('latin1', 0, 8) : '';
      if (codec === 'OpusHead') opus ??= { serial, packets: 0, segments: [] };
      // Where the audio starts within a video depends on the video's own clock.
      if (VIDEO_HEADER.test(codec)) reader.foreign('Ogg with video');
      if (serial === opus?.serial) yield* addSegment(opus, reader, segment, end);
    }
    if (crc !== checksum) reader.damaged(broken('is damaged: a page fails its checksum'));
    else if (serial === opus?.serial && granule > 0) yield* reader.reach(granule / OPUS_CLOCK_RATE);
    // Many recorders never mark a last page, so any page may be the last.
    if (!opening) reader.state = 'whole';
  }
}

/** RFC 3533 and RFC 7845. A packet is decoded as soon as it is in, and does not wait for the rest of its page. */
export const OGG: Container = {
  ...piped('Ogg', 'ogg'),
  magics: ['OggS'],
  parse,
  // biome-ignore lint/suspicious/noControlCharactersInRegex: a header is bytes.
  opening: /OggS\0\x02\0{8}/,
};
