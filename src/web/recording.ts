import { KeptAudio } from './kept-audio.js';

const SAMPLE_RATE = 16_000;
/** A browser decodes a file whole, in memory. */
const MAX_MEGABYTES = 50;

/** Mixes it to mono. Throws an error whose message is meant for the visitor. */
export async function decodeRecording(file: File): Promise<KeptAudio> {
  if (file.size > MAX_MEGABYTES * 1e6) {
    throw new Error(`This page takes files up to ${MAX_MEGABYTES} MB. Use “belay transcribe” for ${file.name}.`);
  }
  try {
    return mixed(await new OfflineAudioContext(1, 1, SAMPLE_RATE).decodeAudioData(await file.arrayBuffer()));
  } catch {
    throw new Error(`This browser cannot read ${file.name} as audio. Try a WAV, MP3, FLAC or Ogg file.`);
  }
}

function mixed(decoded: AudioBuffer): KeptAudio {
  const mono = decoded.getChannelData(0);
  for (let index = 1; index < decoded.numberOfChannels; index++) {
    decoded.getChannelData(index).forEach((sample, at) => {
      mono[at] = ((mono[at] ?? 0) * index + sample) / (index + 1);
    });
  }
  const audio = new KeptAudio(SAMPLE_RATE);
  audio.add(mono);
  return audio;
}
