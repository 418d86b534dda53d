import { GATEWAY_AWAY } from './access.js';
import { element, find } from './dom.js';

/** The most that a gateway takes. */
const MAX_SAMPLE_RATE = 96_000;

/** Processing that is tuned for human ears takes away sound that a recognizer uses. */
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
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
    media = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED }).catch(({ name }: Error) => {
      throw new Error(REFUSALS[name] ?? 'The microphone could not be started. Try again, or open a file.');
    });
  } catch (error) {
    void context.close();
    throw error;
  }

  const capture = new AudioWorkletNode(context, 'capture', { channelCount: 1, channelCountMode: 'explicit' });
  return {
    sampleRate: context.sampleRate,
    start(onAudio, onUnplugged): void {
      capture.port.onmessage = ({ data }): void => {
        onAudio(data);
        showLevel(data);
      };
      for (const track of media.getTracks()) track.onended = onUnplugged;
      // The worklet's output is silence. It is connected because some browsers run only what leads to a speaker.
      context.createMediaStreamSource(media).connect(capture).connect(context.destination);
    },
    close(): void {
      if (capture.port.onmessage) clearMeter();
      capture.port.onmessage = null;
      for (const track of media.getTracks()) track.stop();
      if (context.state !== 'closed') void context.close();
    },
  };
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

/** Shows the last few seconds of the input's level, newest on the right. */
const meter = find('#meter');
let [peak, blocks] = [0, 0];
clearMeter();

function clearMeter(): void {
  meter.replaceChildren(...Array.from({ length: BARS }, () => element('span')));
}

function showLevel(samples: Float32Array): void {
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
  peak = Math.max(peak, 1 - (10 * Math.log10(power)) / FLOOR_DB);
  if (++blocks % BLOCKS_PER_BAR !== 0) return;
  const bar = meter.appendChild(element('span'));
  if (peak > 0) bar.style.setProperty('--level', Math.min(1, peak ** 2 * 1.3).toFixed(2));
  meter.firstChild?.remove();
  peak = 0;
}
