import { GATEWAY_AWAY } from './access.js';
import { element } from './dom.js';

/** The most that a gateway takes. */
const MAX_SAMPLE_RATE = 96_000;

const REFUSALS: Record<string, string> = {
  NotAllowedError: 'The microphone is blocked. Allow it in this site’s settings and try again, or open a file.',
  NotFoundError: 'No microphone was found. Connect one, or open a file.',
  NotReadableError: 'The microphone could not be started. Another program may be using it.',
};

export interface Microphone {
  readonly sampleRate: number;
  start(onAudio: (samples: Float32Array) => void, onUnplugged: () => void): void;
  close(): void;
}

/** Asks for it once `ready` has resolved. Throws an error whose message is meant for the visitor. */
export async function openMicrophone(ready: () => Promise<void>): Promise<Microphone> {
  if (!isSecureContext)
    throw new Error('Browsers share the microphone only over HTTPS or on localhost. Open a file instead.');
  // Made before the first await, while the click still counts as permission to run audio.
  const context = audioContext();
  let media: MediaStream;
  try {
    await ready();
    await context.audioWorklet.addModule(new URL('capture-worklet.js', import.meta.url)).catch(() => {
      throw new Error(GATEWAY_AWAY);
    });
    media = await askForMicrophone();
  } catch (error) {
    void context.close();
    throw error;
  }

  const capture = new AudioWorkletNode(context, 'capture', { channelCount: 1, channelCountMode: 'explicit' });
  return {
    sampleRate: context.sampleRate,
    start(onAudio, onUnplugged): void {
      capture.port.onmessage = ({ data }): void => onAudio(data);
      for (const track of media.getTracks()) track.onended = onUnplugged;
      // The worklet's output is silence. It is connected because some browsers run only what leads to a speaker.
      context.createMediaStreamSource(media).connect(capture).connect(context.destination);
    },
    close(): void {
      capture.port.onmessage = null;
      for (const track of media.getTracks()) track.stop();
      if (context.state !== 'closed') void context.close();
    },
  };
}

async function askForMicrophone(): Promise<MediaStream> {
  // Processing that is tuned for human ears takes away sound that a recognizer uses.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  try {
    return await navigator.mediaDevices.getUserMedia({ audio });
  } catch (error) {
    throw new Error(
      REFUSALS[(error as Error).name] ?? 'The microphone could not be started. Try again, or open a file.',
    );
  }
}

/** At the device's own rate where possible, since Firefox connects a microphone at no other. */
function audioContext(): AudioContext {
  const context = new AudioContext();
  if (context.sampleRate <= MAX_SAMPLE_RATE) return context;
  void context.close();
  return new AudioContext({ sampleRate: MAX_SAMPLE_RATE });
}

const BARS = 120;
const BLOCKS_PER_BAR = 3;
const FLOOR_DB = -55;

/** The last few seconds of the input's level, newest on the right. */
export class LevelMeter {
  readonly #root: HTMLElement;
  #peak = 0;
  #blocks = 0;

  constructor(root: HTMLElement) {
    this.#root = root;
    this.reset();
  }

  reset(): void {
    this.#root.replaceChildren(...Array.from({ length: BARS }, () => element('span')));
  }

  add(samples: Float32Array): void {
    const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
    this.#peak = Math.max(this.#peak, 1 - (10 * Math.log10(power)) / FLOOR_DB);
    if (++this.#blocks % BLOCKS_PER_BAR !== 0) return;
    const bar = element('span');
    if (this.#peak > 0) bar.style.setProperty('--level', Math.min(1, this.#peak ** 2 * 1.3).toFixed(2));
    this.#root.firstChild?.remove();
    this.#root.append(bar);
    this.#peak = 0;
  }
}
