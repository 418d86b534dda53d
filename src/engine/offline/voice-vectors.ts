// Turns windows of speech into voice vectors. sherpa-onnx does that only synchronously, and the decoding process's main
// thread must stay free to pass on other jobs' results. So this file is also the script of the threads that do it.
import { once } from 'node:events';
import { type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads';
import sherpa from 'sherpa-onnx-node';
import { noteStreamReleased } from '../native-memory.js';
import type { FloatAudio } from './recognizer.js';

/** sherpa-onnx's runtime pools CAM++'s last stretch wrongly unless the audio lasts a multiple of this. */
const HEARD_SECONDS = 2;

type SpeakerModelConfig = ConstructorParameters<typeof sherpa.SpeakerEmbeddingExtractor>[0];

/**
 * Loads a speaker model. The function that it gives turns a short window of one voice into a vector. Each thread has
 * its own copy of the model, so another starts only when all are busy. The scheduler's limit on jobs bounds their number.
 */
export async function loadSpeakerModel(config: SpeakerModelConfig): Promise<(audio: FloatAudio) => Promise<number[]>> {
  const startThread = async (): Promise<Worker> => {
    const thread = new Worker(new URL(import.meta.url), { workerData: { speakerModel: config } });
    await once(thread, 'message');
    return thread;
  };
  const idle = [await startThread()];
  return async (audio) => {
    const thread = idle.pop() ?? (await startThread());
    thread.postMessage(audio);
    // A thread that throws has ended. This then rejects, and the thread is not put back.
    const [vector] = await once(thread, 'message');
    idle.push(thread);
    return vector;
  };
}

function serveVectors(port: MessagePort, config: SpeakerModelConfig): void {
  const extractor = new sherpa.SpeakerEmbeddingExtractor(config);
  port.on('message', ({ samples, sampleRate }: FloatAudio) => {
    const heard = new Float32Array(HEARD_SECONDS * sampleRate);
    // A longer window gives its middle, and a shorter one is repeated.
    const from = Math.max(0, (samples.length - heard.length) >> 1);
    for (let at = 0; at < heard.length; at++) heard[at] = samples[(from + at) % samples.length] as number;
    const stream = extractor.createStream();
    stream.acceptWaveform({ samples: heard, sampleRate });
    stream.inputFinished();
    port.postMessage(Array.from(extractor.compute(stream, false), (value) => Number(value.toPrecision(4))));
    noteStreamReleased();
  });
  port.postMessage('loaded');
}

if (parentPort && workerData?.speakerModel) serveVectors(parentPort, workerData.speakerModel);
