import { ReplayBuffer } from '../client/replay-buffer.js';

const SAMPLE_RATE = 16_000;
/** A browser decodes a file whole, in memory. */
const MAX_MEGABYTES = 50;

/** The float samples that have no final text yet. They outlive a stream that fails, so that another can take them up. */
export class Recording extends ReplayBuffer {
  readonly sampleRate: number;

  constructor(sampleRate: number) {
    super();
    this.sampleRate = sampleRate;
  }

  /** Where the kept samples begin, in all that was recorded. */
  get startSeconds(): number {
    return this.start / Float32Array.BYTES_PER_ELEMENT / this.sampleRate;
  }

  get seconds(): number {
    return (this.end - this.start) / Float32Array.BYTES_PER_ELEMENT / this.sampleRate;
  }

  get blocks(): Uint8Array[] {
    return this.entries.filter((entry) => entry !== 'Finalize');
  }

  addSamples({ buffer, byteOffset, byteLength }: Float32Array): void {
    this.add(new Uint8Array(buffer as ArrayBuffer, byteOffset, byteLength));
  }

  releaseBefore(seconds: number): void {
    this.release(Math.round(seconds * this.sampleRate) * Float32Array.BYTES_PER_ELEMENT);
  }
}

/** Mixes it to mono. Throws an error whose message is meant for the visitor. */
export async function decodeRecording(file: File): Promise<Recording> {
  if (file.size > MAX_MEGABYTES * 1e6) {
    throw new Error(`This page takes files up to ${MAX_MEGABYTES} MB. Use “belay transcribe” for ${file.name}.`);
  }
  const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const decoding = file.arrayBuffer().then((bytes) => context.decodeAudioData(bytes));
  const decoded = await decoding.catch(() => {
    throw new Error(`This browser cannot read ${file.name} as audio. Try a WAV, MP3, FLAC or Ogg file.`);
  });
  const mono = decoded.getChannelData(0);
  for (let index = 1; index < decoded.numberOfChannels; index++) {
    decoded.getChannelData(index).forEach((sample, at) => {
      mono[at] = ((mono[at] ?? 0) * index + sample) / (index + 1);
    });
  }
  const audio = new Recording(SAMPLE_RATE);
  audio.addSamples(mono);
  return audio;
}
