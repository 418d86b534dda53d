import { bytesOf, ReplayBuffer } from '../client/replay-buffer.js';

const SAMPLE_RATE = 16_000;
/** A browser decodes a file whole, in memory. */
const MAX_MEGABYTES = 50;

/** The float samples that have no final text yet. They outlive a stream that fails, so that another can take them up. */
export const newRecording = (sampleRate: number): ReplayBuffer =>
  new ReplayBuffer(sampleRate, Float32Array.BYTES_PER_ELEMENT);

/** Mixes it to mono. Throws an error whose message is meant for the visitor. */
export async function decodeRecording(file: File): Promise<ReplayBuffer> {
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
  const audio = newRecording(SAMPLE_RATE);
  audio.add(bytesOf(mono));
  return audio;
}
