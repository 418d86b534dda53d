/** Takes one channel's samples, which are valid only during the call. Audio that is mixed is channel 0. */
export type ChannelSink = (samples: Int16Array, channel: number) => void;

/** Rounds and clips. */
export const toInt16 = (value: number): number =>
  value >= 32_767 ? 32_767 : value <= -32_768 ? -32_768 : ((value + 32_768.5) | 0) - 32_768;

/** One layout of a sample. */
export interface SampleType {
  readonly bytes: number;
  /** Reads `count` samples, scaled to the range of 16 bits. */
  unpack(from: DataView, into: Float32Array, count: number): void;
}

export interface PcmLayout {
  readonly type: SampleType;
  readonly sampleRate: number;
  readonly channels: number;
}

const fromFloat = (value: number): number => (Number.isFinite(value) ? Math.max(-1, Math.min(1, value)) * 32_768 : 0);

/** ITU-T G.711 packs a sign, three bits of exponent and four of mantissa, and inverts some of them. */
function g711(inverted: number, magnitude: (exponent: number, mantissa: number) => number): SampleType {
  const table = Int16Array.from({ length: 256 }, (_, byte) => {
    const code = byte ^ inverted;
    return (code >= 0x80 ? -1 : 1) * magnitude((code >> 4) & 7, code & 15);
  });
  return {
    bytes: 1,
    unpack: (from, into, count) => {
      for (let at = 0; at < count; at++) into[at] = table[from.getUint8(at)] as number;
    },
  };
}

const rare = (bytes: number, read: (from: DataView, offset: number) => number): SampleType => ({
  bytes,
  unpack: (from, into, count) => {
    for (let at = 0; at < count; at++) into[at] = read(from, bytes * at);
  },
});

/** Each common type has a loop of its own, since a function call for every sample costs more than the work. */
export const SAMPLE_TYPES = {
  int16: {
    bytes: 2,
    unpack: (from, into, count) => {
      for (let at = 0; at < count; at++) into[at] = from.getInt16(2 * at, true);
    },
  },
  float32: {
    bytes: 4,
    unpack: (from, into, count) => {
      for (let at = 0; at < count; at++) into[at] = fromFloat(from.getFloat32(4 * at, true));
    },
  },
  mulaw: g711(0xff, (exponent, mantissa) => ((mantissa * 8 + 132) << exponent) - 132),
  alaw: g711(0xd5, (exponent, mantissa) => (exponent === 0 ? mantissa * 16 + 8 : (mantissa * 8 + 132) << exponent)),
  uint8: rare(1, (from, at) => (from.getUint8(at) - 128) * 256),
  int24: rare(3, (from, at) => from.getInt16(at + 1, true) + from.getUint8(at) / 256),
  int32: rare(4, (from, at) => from.getInt32(at, true) / 65_536),
  float64: rare(8, (from, at) => fromFloat(from.getFloat64(at, true))),
} as const satisfies Record<string, SampleType>;
